/*
 * The base of a copy-on-write mount. Its lower is the host's live folder, so only this file knows
 * what was there when the computer was made. No content is read: a file whose inode, times, size
 * and mode are as recorded has not changed.
 */
#include "changes.h"
#include "lib/file.h"
#include "lib/tree/scan.h"

#define MANIFEST_MAX SBX_MIB(512)

struct writer {
	struct sbx_records out;
	size_t count, path_bytes;
};

static int note(struct sbx_scan *scan, int dir_fd, const char *name, const struct stat *st)
{
	struct writer *writer = scan->data;

	if (sbx_path_has_git(name))
		return 0;
	if (S_ISDIR(st->st_mode))
		return sbx_scan_can_enter(scan) ? sbx_scan_folder(scan, dir_fd, name) : 0;
	if (!S_ISREG(st->st_mode) && !S_ISLNK(st->st_mode))
		return 0;
	writer->path_bytes += strlen(scan->path);
	if (++writer->count > SBX_RECORDS_MAX || writer->path_bytes > MANIFEST_MAX / 2)
		return sbx_fail(scan->err, SBX_LIMIT_EXCEEDED,
				"a copy-on-write folder may hold %d files, with %d MiB of paths; "
				"mount a part of it, or mount it with :ro",
				SBX_RECORDS_MAX, (int)(MANIFEST_MAX / 2 / SBX_MIB(1)));
	return sbx_records_put(
		&writer->out, &(struct sbx_record){ SBX_RECORD_BASE, scan->path, sbx_facts_of(st) },
		scan->err);
}

int manifest_write(int source_fd, int out_fd, struct sbx_error *err)
{
	struct writer writer = { { out_fd } };
	struct sbx_scan scan = { note, &writer, err, .lenient = true };
	int status = sbx_scan_folder(&scan, source_fd, ".");

	if (status == 0)
		status = sbx_records_flush(&writer.out, err);
	sbx_records_free(&writer.out);
	return status;
}

static int compare_entries(const void *a, const void *b)
{
	const struct manifest_entry *left = a, *right = b;

	return strcmp(left->path, right->path) ?: left->record < right->record ? -1 : 1;
}

struct sbx_record manifest_record(const struct manifest *manifest,
				  const struct manifest_entry *entry)
{
	struct sbx_record record;

	sbx_record_parse(entry->record,
			 manifest->bytes.size - (size_t)(entry->record - manifest->bytes.data),
			 &record);
	return record;
}

static int index_entries(struct manifest *manifest, struct sbx_error *err)
{
	const struct sbx_buf *bytes = &manifest->bytes;
	struct manifest_entry *entries;
	size_t count = 0, capacity = 1024;
	struct sbx_record record;
	ssize_t size = 1;

	entries = sbx_realloc(manifest->entries, capacity * sizeof(*entries));
	for (size_t at = 0; at < bytes->size; at += (size_t)size) {
		size = sbx_record_parse(bytes->data + at, bytes->size - at, &record);
		if (size <= 0 ||
		    (record.kind != SBX_RECORD_BASE && record.kind != SBX_RECORD_APPLIED)) {
			manifest->entries = entries;
			return sbx_fail(err, SBX_INTERNAL, "the mount's manifest is damaged");
		}
		if (count == capacity)
			entries = sbx_realloc(entries, (capacity *= 2) * sizeof(*entries));
		entries[count++] = (struct manifest_entry){ record.text, bytes->data + at };
	}
	qsort(entries, count, sizeof(*entries), compare_entries);
	manifest->entries = entries;
	manifest->count = 0;
	for (size_t i = 0; i < count; i++)
		if (i + 1 == count || !sbx_equal(entries[i].path, entries[i + 1].path))
			entries[manifest->count++] = entries[i];
	return 0;
}

int manifest_load(struct manifest *manifest, int dir_fd, const char *name, struct sbx_error *err)
{
	if (sbx_file_read(dir_fd, name, &manifest->bytes, MANIFEST_MAX) < 0)
		return sbx_fail_errno(err, "read the mount's manifest");
	return index_entries(manifest, err);
}

struct manifest_entry *manifest_seek(const struct manifest *manifest, const char *path)
{
	size_t low = 0, high = manifest->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strcmp(manifest->entries[middle].path, path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return manifest->entries + low;
}

int manifest_add(struct manifest *manifest, const struct sbx_record *record, struct sbx_error *err)
{
	sbx_record_add(&manifest->bytes, record);
	if (manifest->bytes.size > MANIFEST_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "the mount's manifest is full");
	return 0;
}

int manifest_save(struct manifest *manifest, int dir_fd, const char *name, struct sbx_error *err)
{
	SBX_AUTO(sbx_records_free) struct sbx_records out = { 0 };
	SBX_DRAFT draft = SBX_DRAFT_INIT;

	if (index_entries(manifest, err) < 0)
		return -1;
	if (sbx_draft_open(&draft, dir_fd, name, 0600) < 0)
		return sbx_fail_errno(err, "write the mount's manifest");
	out.fd = draft.fd;
	for (size_t i = 0; i < manifest->count; i++) {
		struct sbx_record record = manifest_record(manifest, &manifest->entries[i]);

		if (record.facts.mode && sbx_records_put(&out, &record, err) < 0)
			return -1;
	}
	if (sbx_records_flush(&out, err) < 0)
		return -1;
	if (fsync(draft.fd) < 0 || sbx_draft_commit(&draft) < 0)
		return sbx_fail_errno(err, "write the mount's manifest");
	return 0;
}

void manifest_free(struct manifest *manifest)
{
	sbx_buf_free(&manifest->bytes);
	free(manifest->entries);
}

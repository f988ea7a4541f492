/* Writes and reads the records that describe changed files. What it reads is hostile. */
#include "lib/tree/record.h"

#include <endian.h>
#include <limits.h>
#include <strings.h>

#include "lib/file.h"

#define FLUSH_SIZE SBX_KIB(64)

/* Big-endian. `text_size` bytes follow. */
struct __attribute__((packed)) header {
	uint8_t kind;
	uint32_t text_size, mode;
	uint64_t size, inode, ctime_ns, mtime_ns;
	unsigned char hash[SBX_RECORD_HASH_SIZE];
};

static uint64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

struct sbx_facts sbx_facts_of(const struct stat *st)
{
	return (struct sbx_facts){ st->st_mode, (uint64_t)st->st_size, st->st_ino,
				   nanoseconds(st->st_ctim), nanoseconds(st->st_mtim) };
}

bool sbx_facts_same(const struct sbx_facts *a, const struct sbx_facts *b)
{
	return a->mode == b->mode && a->size == b->size && a->inode == b->inode &&
	       a->ctime_ns == b->ctime_ns && a->mtime_ns == b->mtime_ns;
}

bool sbx_path_has_git(const char *path)
{
	for (const char *at = path;; at++) {
		size_t stem = !strncasecmp(at, ".git", 4)    ? 4
			      : !strncasecmp(at, "git~1", 5) ? 5
							     : 0;

		if (stem && !strcspn(at + stem + strspn(at + stem, ". "), "/\\:"))
			return true;
		at = strpbrk(at, "/\\");
		if (!at)
			return false;
	}
}

static bool has_path(enum sbx_record_kind kind)
{
	return kind != SBX_RECORD_DATA && kind != SBX_RECORD_GIT && kind != SBX_RECORD_END;
}

void sbx_record_add(struct sbx_buf *out, const struct sbx_record *record)
{
	const struct sbx_facts *facts = &record->facts;
	size_t size = has_path(record->kind) ? strlen(record->text) + 1 : record->size;
	struct header header = { record->kind,
				 htobe32(size),
				 htobe32(facts->mode),
				 htobe64(facts->size),
				 htobe64(facts->inode),
				 htobe64(facts->ctime_ns),
				 htobe64(facts->mtime_ns) };

	memcpy(header.hash, facts->hash, sizeof(header.hash));
	sbx_buf_add(out, &header, sizeof(header));
	sbx_buf_add(out, record->text, size);
}

static bool path_valid(const char *path, size_t size)
{
	if (size > PATH_MAX || strnlen(path, size) + 1 != size)
		return false;
	for (;; path++) {
		size_t length = strcspn(path, "/");

		if (length > NAME_MAX || (length <= 2 && strspn(path, ".") == length))
			return false;
		path += length;
		if (!*path)
			return true;
	}
}

ssize_t sbx_record_parse(const char *bytes, size_t size, struct sbx_record *record)
{
	struct header header;

	if (size < sizeof(header))
		return 0;
	memcpy(&header, bytes, sizeof(header));
	*record = (struct sbx_record){
		header.kind,
		bytes + sizeof(header),
		{ be32toh(header.mode), be64toh(header.size), be64toh(header.inode),
		  be64toh(header.ctime_ns), be64toh(header.mtime_ns) },
		be32toh(header.text_size),
	};
	memcpy(record->facts.hash, header.hash, sizeof(header.hash));
	if (record->size > SBX_RECORD_DATA_MAX)
		return -1;
	if (size - sizeof(header) < record->size)
		return 0;
	if (has_path(record->kind) && !path_valid(record->text, record->size))
		return -1;
	return (ssize_t)(sizeof(header) + record->size);
}

static int cut_short(struct sbx_error *err)
{
	return sbx_fail(err, SBX_OUTCOME_UNKNOWN, "the stream of changes was cut short");
}

int sbx_records_flush(struct sbx_records *records, struct sbx_error *err)
{
	if (sbx_fd_write(records->fd, records->out.data, records->out.size) < 0)
		return errno == EPIPE || errno == ECONNRESET
			       ? cut_short(err)
			       : sbx_fail_errno(err, "write the list of files");
	records->out.size = 0;
	return 0;
}

int sbx_records_put(struct sbx_records *records, const struct sbx_record *record,
		    struct sbx_error *err)
{
	sbx_record_add(&records->out, record);
	return records->out.size < FLUSH_SIZE ? 0 : sbx_records_flush(records, err);
}

int sbx_records_get(struct sbx_records *records, struct sbx_record *record, struct sbx_error *err)
{
	struct sbx_buf *in = &records->in;
	ssize_t size;

	sbx_buf_drop(in, records->taken);
	records->taken = 0;
	while (!(size = sbx_record_parse(in->data, in->size, record))) {
		if (sbx_records_flush(records, err) < 0)
			return -1;
		size = read(records->fd, sbx_buf_reserve(in, SBX_RECORD_DATA_MAX),
			    SBX_RECORD_DATA_MAX);
		if (size <= 0)
			return cut_short(err);
		in->size += (size_t)size;
	}
	if (size < 0)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"the stream of changes holds a malformed record");
	records->taken = (size_t)size;
	return 0;
}

void sbx_records_free(struct sbx_records *records)
{
	sbx_buf_free(&records->in);
	sbx_buf_free(&records->out);
}

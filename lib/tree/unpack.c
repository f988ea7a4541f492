/*
 * Makes files from a byte stream, which is hostile. An entry names one thing in the folder that is
 * open, never a path, and no link is followed beneath the destination: so nothing lands outside.
 */
#include <limits.h>

#include "lib/file.h"
#include "lib/tree/format.h"
#include "lib/tree/tree.h"

struct unpacker {
	int fd;
	struct sbx_error *err;
	mode_t umask;
	struct entry entry;
	char name[NAME_MAX + 1];
	size_t at, size;
	char buffer[SBX_KIB(256)];
};

/* Some of the next `wanted` bytes, or 0 with the error set. */
static size_t take(struct unpacker *in, size_t wanted, const char **bytes)
{
	if (in->at == in->size) {
		ssize_t got = read(in->fd, in->buffer, sizeof(in->buffer));

		in->at = 0;
		in->size = (size_t)SBX_MAX(got, 0);
	}
	if (!in->size)
		sbx_error_set(in->err, SBX_OUTCOME_UNKNOWN, "the copy was cut short");
	*bytes = in->buffer + in->at;
	wanted = SBX_MIN(wanted, in->size - in->at);
	in->at += wanted;
	return wanted;
}

static int take_exactly(struct unpacker *in, void *into, size_t size)
{
	for (size_t done = 0, got; done < size; done += got) {
		const char *bytes;

		got = take(in, size - done, &bytes);
		if (!got)
			return -1;
		memcpy((char *)into + done, bytes, got);
	}
	return 0;
}

static int refuse(struct unpacker *in, const char *what)
{
	return sbx_fail(in->err, SBX_INVALID_REQUEST, "the copy holds %s", what);
}

static int next_entry(struct unpacker *in)
{
	struct entry *entry = &in->entry;

	if (take_exactly(in, entry, sizeof(*entry)) < 0 ||
	    take_exactly(in, in->name, entry->name_size) < 0)
		return -1;
	entry->mode = be16toh(entry->mode) & 0777;
	entry->size = be32toh(entry->size);
	in->name[entry->name_size] = '\0';
	if (strcspn(in->name, "/") != entry->name_size || sbx_equal(in->name, ".") ||
	    sbx_equal(in->name, ".."))
		return refuse(in, "a name that leads out of its folder");
	return 0;
}

static int unpack_file(struct unpacker *in, int dir_fd, const char *path)
{
	SBX_DRAFT draft = SBX_DRAFT_INIT;

	if (sbx_draft_open(&draft, dir_fd, path, in->entry.mode) < 0)
		return sbx_draft_fail(path, in->err);
	while (next_entry(in) == 0) {
		if (in->entry.kind == ENTRY_END)
			return sbx_draft_commit(&draft) < 0 ? sbx_fail_errno(in->err, "%s", path)
							    : 0;
		if (in->entry.kind != ENTRY_DATA || in->entry.size > DATA_MAX)
			return refuse(in, "a malformed file");
		for (size_t left = in->entry.size, got; left; left -= got) {
			const char *bytes;

			got = take(in, left, &bytes);
			if (!got)
				return -1;
			if (sbx_fd_write(draft.fd, bytes, got) < 0)
				return sbx_fail_errno(in->err, "%s", path);
		}
	}
	return -1;
}

static int unpack_link(struct unpacker *in, int dir_fd, const char *name)
{
	char target[PATH_MAX] = "";

	if (in->entry.size >= sizeof(target))
		return refuse(in, "a malformed link");
	if (take_exactly(in, target, in->entry.size) < 0)
		return -1;
	if ((unlinkat(dir_fd, name, 0) < 0 && errno != ENOENT) ||
	    symlinkat(target, dir_fd, name) < 0)
		return sbx_fail_errno(in->err, "%s", name);
	return 0;
}

static int unpack_folder(struct unpacker *in, int dir_fd, const char *path, int depth);

static int unpack_entry(struct unpacker *in, int dir_fd, const char *path, int depth)
{
	if (in->entry.kind == ENTRY_FILE)
		return unpack_file(in, dir_fd, path);
	if (in->entry.kind == ENTRY_FOLDER && depth < SBX_TREE_DEPTH_MAX)
		return unpack_folder(in, dir_fd, path, depth);
	if (in->entry.kind == ENTRY_LINK)
		return unpack_link(in, dir_fd, path);
	return refuse(in, "an entry that was not asked for");
}

static int unpack_folder(struct unpacker *in, int dir_fd, const char *path, int depth)
{
	mode_t mode = in->entry.mode;
	/* Its own permissions come last: they may not let us write. */
	bool made = mkdirat(dir_fd, path, 0700) == 0;
	SBX_FD int fd =
		!made && errno != EEXIST
			? -1
			: openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return sbx_fail_errno(in->err, "%s", path);
	while (next_entry(in) == 0) {
		SBX_FREE char *name = sbx_strdup(in->name);

		if (in->entry.kind == ENTRY_END && made && fchmod(fd, mode & ~in->umask) < 0)
			return sbx_fail_errno(in->err, "%s", path);
		if (in->entry.kind == ENTRY_END)
			return 0;
		if (unpack_entry(in, fd, name, depth + 1) < 0)
			return sbx_wrap(in->err, "%s", path);
	}
	return -1;
}

int sbx_tree_unpack(int in_fd, const char *path, const char *name, bool recursive,
		    struct sbx_error *err)
{
	SBX_FREE struct unpacker *in = SBX_NEW(struct unpacker);
	SBX_FD int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int depth = recursive ? 0 : SBX_TREE_DEPTH_MAX;

	in->fd = in_fd;
	in->err = err;
	in->umask = umask(0);
	umask(in->umask);
	if (strchr(name, '/') || sbx_equal(name, ".."))
		return sbx_fail(err, SBX_INVALID_REQUEST, "name must not be a path");
	if (next_entry(in) < 0)
		return -1;
	if (in->entry.kind == ENTRY_LINK)
		return refuse(in, "a bare link");
	if (folder >= 0)
		return unpack_entry(in, folder, name, depth);

	/* The caller chose this path, so a link there is the caller's to follow. */
	SBX_FREE char *target = sbx_path_follow(path);

	return target ? unpack_entry(in, AT_FDCWD, target, depth) : sbx_fail_errno(err, "%s", path);
}

/*
 * Writes a hostile tar as a lower folder of an overlay. The kernel resolves each entry's folder as
 * if the layer were the root, and the last part of a path is never followed.
 */
#include <archive.h>
#include <archive_entry.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "lib/tree/tree.h"
#include "work.h"

#define FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define READ_SIZE SBX_KIB(256)
/* The disk is given so much of a file at a time, to write while we go on. */
#define WRITE_BEHIND SBX_MIB(4)
#define WRITE_BEHIND_LAST SBX_KIB(256)
#define TAR_BLOCK 512

struct unpacker {
	const struct work *work;
	struct archive *tar;
	int root_fd;
	/* The last entry's folder, which most entries share. */
	int parent_fd;
	char parent[PATH_MAX];
	/* A struct timespec and a path for each folder: filling a folder changes its time. */
	struct sbx_buf folder_times;
	int64_t bytes;
};

int open_within(int root_fd, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV };
	int fd, tries = 0;

	/* A rename anywhere on the machine makes the kernel doubt a "..". */
	do
		fd = (int)syscall(SYS_openat2, root_fd, *path ? path : ".", &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN && ++tries < 1000);
	return fd;
}

static int tar_fail(struct archive *tar, struct sbx_error *err)
{
	const char *cause = archive_error_string(tar) ?: "no cause is given";

	if (strcasestr(cause, "truncated"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "the archive is cut short");
	return sbx_fail(err, SBX_INVALID_REQUEST, "it is not a sound tar archive: %s", cause);
}

/* Without empty parts, "." or a slash at either end. The root is "". */
static int clean_path(const char *given, char path[PATH_MAX], struct sbx_error *err)
{
	char *end = path;
	int depth = 0;

	if (strlen(given) >= PATH_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "a path has at most 4095 bytes");
	for (size_t size; *given; given += size + (given[size] == '/')) {
		size = strcspn(given, "/");
		if (size == 2 && sbx_after(given, ".."))
			return sbx_fail(err, SBX_INVALID_REQUEST,
					"it points outside the root, by \"..\"");
		if (size == 0 || (size == 1 && *given == '.'))
			continue;
		if (depth++)
			*end++ = '/';
		end = mempcpy(end, given, size);
	}
	*end = '\0';
	if (depth > SBX_TREE_DEPTH_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "a path has at most %d parts",
				SBX_TREE_DEPTH_MAX);
	return 0;
}

/* Before anything is written, so that a size that is only claimed is refused at once. */
static int charge(struct unpacker *unpacker, int64_t size, struct sbx_error *err)
{
	struct tally *tally = unpacker->work->tally;
	int64_t blocks = (SBX_MIN(SBX_MAX(size, 1), 2 * IMAGE_BYTES_MAX) - 1) / BLOCK_BYTES + 1;

	if (++tally->entries > IMAGE_ENTRIES_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "an image may have at most %d entries",
				IMAGE_ENTRIES_MAX);
	unpacker->bytes += blocks * BLOCK_BYTES;
	tally->bytes += blocks * BLOCK_BYTES;
	return work_afford(unpacker->work, tally->bytes, err);
}

static bool is_whiteout(const struct stat *st)
{
	return S_ISCHR(st->st_mode);
}

static int make_opaque(int fd)
{
	return fsetxattr(fd, XATTR_OPAQUE, "y", 1, 0);
}

/* Opens a folder, making it if need be. One in place of a whiteout hides what was below. */
static int make_folder(int parent_fd, const char *name, bool listed)
{
	struct stat st = { 0 };

	if (mkdirat(parent_fd, name, 0755) < 0) {
		if (errno != EEXIST || fstatat(parent_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
			return -1;
		if (!S_ISDIR(st.st_mode) && (listed || is_whiteout(&st)) &&
		    (unlinkat(parent_fd, name, 0) < 0 || mkdirat(parent_fd, name, 0755) < 0))
			return -1;
	}

	SBX_FD int fd = openat(parent_fd, name, FOLDER);

	if (fd >= 0 && S_ISDIR(st.st_mode))
		fremovexattr(fd, XATTR_IMPLIED);
	else if (fd < 0 || (st.st_mode && make_opaque(fd) < 0))
		return -1;
	return sbx_fd_take(&fd);
}

/* Opens a folder that the archive need not have listed; see mend.c. */
static int imply_folder(struct unpacker *unpacker, const char *path, struct sbx_error *err)
{
	SBX_FD int fd = open_within(unpacker->root_fd, path, O_RDONLY | O_DIRECTORY);

	if (fd >= 0)
		return sbx_fd_take(&fd);
	if (!*path || (errno != ENOENT && errno != ENOTDIR))
		return sbx_fail_errno(err, "%s", path);

	const char *slash = strrchr(path, '/');
	SBX_FREE char *above = sbx_format("%.*s", slash ? (int)(slash - path) : 0, path);
	SBX_FD int parent_fd = imply_folder(unpacker, above, err);

	if (parent_fd < 0 || charge(unpacker, 0, err) < 0)
		return -1;
	fd = make_folder(parent_fd, slash ? slash + 1 : path, false);
	if (fd < 0 && errno == ENOTDIR)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"%s is not a folder, or points outside the layer", path);
	if (fd < 0 || attributes_plain(fd) < 0 || fsetxattr(fd, XATTR_IMPLIED, "y", 1, 0) < 0 ||
	    fsetxattr(unpacker->root_fd, XATTR_IMPLIED, "y", 1, 0) < 0)
		return sbx_fail_errno(err, "make %s", path);
	return sbx_fd_take(&fd);
}

/* Returns the last part of the path, with its folder in parent_fd. */
static const char *enter_parent(struct unpacker *unpacker, const char *path, struct sbx_error *err)
{
	const char *slash = strrchr(path, '/');
	size_t size = slash ? (size_t)(slash - path) : 0;

	if (unpacker->parent_fd < 0 || strncmp(unpacker->parent, path, size) != 0 ||
	    unpacker->parent[size]) {
		*(char *)mempcpy(unpacker->parent, path, size) = '\0';
		sbx_fd_close(&unpacker->parent_fd);
		unpacker->parent_fd = imply_folder(unpacker, unpacker->parent, err);
	}
	return unpacker->parent_fd < 0 ? NULL : slash ? slash + 1 : path;
}

/* A whiteout is about the layers below, and never hides what its own layer has. */
static int put_whiteout(int parent_fd, const char *name)
{
	const char *hidden = sbx_after(name, WHITEOUT);

	if (sbx_equal(name, WHITEOUT_OPAQUE))
		return make_opaque(parent_fd);
	if (!*hidden || sbx_equal(hidden, ".") || sbx_equal(hidden, "..")) {
		errno = EINVAL;
		return -1;
	}
	if (mknodat(parent_fd, hidden, S_IFCHR, 0) == 0) {
		ENTRY(roots);

		return attributes_restore(parent_fd, hidden, roots);
	}
	if (errno != EEXIST)
		return -1;

	SBX_FD int fd = openat(parent_fd, hidden, FOLDER);

	return fd < 0 ? 0 : make_opaque(fd);
}

static int put_folder(struct unpacker *unpacker, const char *path, const char *name,
		      struct archive_entry *entry)
{
	struct timespec time = { archive_entry_mtime(entry), archive_entry_mtime_nsec(entry) };
	SBX_FD int fd = *name ? make_folder(unpacker->parent_fd, name, true) : -1;

	sbx_buf_add(&unpacker->folder_times, &time, sizeof(time));
	sbx_buf_add(&unpacker->folder_times, path, strlen(path) + 1);
	return *name && fd < 0 ? -1
			       : attributes_restore(*name ? fd : unpacker->root_fd, NULL, entry);
}

static int put_content(struct unpacker *unpacker, int fd, int64_t size, struct sbx_error *err)
{
	int64_t at = 0, flushed = 0, offset;
	const void *bytes;
	size_t count;
	int status;

	while ((status = archive_read_data_block(unpacker->tar, &bytes, &count, &offset)) ==
	       ARCHIVE_OK) {
		if (offset < at || offset > size || (int64_t)count > size - offset)
			return sbx_fail(err, SBX_INVALID_REQUEST, "its content exceeds its size");
		/* For what libarchive itself inflates. */
		if (inflation_check(archive_filter_bytes(unpacker->tar, -1),
				    archive_filter_bytes(unpacker->tar, 0), err) < 0)
			return -1;
		if ((offset > at && lseek(fd, offset, SEEK_SET) < 0) ||
		    sbx_fd_write(fd, bytes, count) < 0)
			return sbx_fail_errno(err, "write it");
		at = offset + (int64_t)count;
		if (at - flushed >= (at == size ? WRITE_BEHIND_LAST : WRITE_BEHIND)) {
			sync_file_range(fd, flushed, at - flushed, SYNC_FILE_RANGE_WRITE);
			flushed = at;
		}
	}
	if (status != ARCHIVE_EOF)
		return tar_fail(unpacker->tar, err);
	return at < size && ftruncate(fd, size) < 0 ? sbx_fail_errno(err, "write it") : 0;
}

static int put_link(struct unpacker *unpacker, const char *name, const char *given,
		    struct sbx_error *err)
{
	char target[PATH_MAX];

	if (clean_path(given, target, err) < 0)
		return sbx_wrap(err, "its link");

	char *slash = strrchr(target, '/');

	if (slash)
		*slash = '\0';

	SBX_FD int fd = open_within(unpacker->root_fd, slash ? target : "", O_PATH | O_DIRECTORY);

	if (fd >= 0 && linkat(fd, slash ? slash + 1 : target, unpacker->parent_fd, name, 0) == 0)
		return 0;
	if (errno == ENOENT || errno == EPERM)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"it is a link to %s, which is no file in its layer", given);
	return errno == EEXIST ? 1 : sbx_fail_errno(err, "link it");
}

/* Anything but a folder. Returns 1 if something is in the way. */
static int put_leaf(struct unpacker *unpacker, const char *name, struct archive_entry *entry,
		    struct sbx_error *err)
{
	mode_t type = archive_entry_filetype(entry), mode = archive_entry_perm(entry) & ACCESSPERMS;
	int parent_fd = unpacker->parent_fd, made;
	SBX_FD int fd = -1;

	if (archive_entry_hardlink(entry))
		return put_link(unpacker, name, archive_entry_hardlink(entry), err);
	if (type == AE_IFREG)
		made = fd = openat(parent_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	else if (type == AE_IFLNK)
		made = symlinkat(archive_entry_symlink(entry) ?: "", parent_fd, name);
	else if (type == AE_IFIFO)
		made = mkfifoat(parent_fd, name, mode);
	else
		return 0;
	if (made < 0)
		return errno == EEXIST ? 1 : sbx_fail_errno(err, "make it");
	if (fd >= 0 && put_content(unpacker, fd, archive_entry_size(entry), err) < 0)
		return -1;
	if (attributes_restore(fd >= 0 ? fd : parent_fd, fd >= 0 ? NULL : name, entry) < 0)
		return sbx_fail_errno(err, "set its attributes");
	return 0;
}

static int put_entry(struct unpacker *unpacker, struct archive_entry *entry, struct sbx_error *err)
{
	const char *target = archive_entry_hardlink(entry), *name;
	char path[PATH_MAX];
	int status;

	if (clean_path(archive_entry_pathname(entry) ?: "", path, err) < 0 ||
	    charge(unpacker, archive_entry_size(entry), err) < 0)
		return -1;
	/* AUFS's own files; and a file that GNU tar was given twice. */
	if ((sbx_after(path, WHITEOUT WHITEOUT) && !sbx_equal(path, WHITEOUT_OPAQUE)) ||
	    (target && sbx_equal(target, archive_entry_pathname(entry))))
		return 0;
	name = enter_parent(unpacker, path, err);
	if (!name)
		return -1;
	if (sbx_after(name, WHITEOUT))
		return put_whiteout(unpacker->parent_fd, name) < 0 ? sbx_fail_errno(err, "hide it")
								   : 0;
	if (archive_entry_filetype(entry) == AE_IFDIR)
		return put_folder(unpacker, path, name, entry) < 0 ? sbx_fail_errno(err, "make it")
								   : 0;
	if (!*name)
		return sbx_fail(err, SBX_INVALID_REQUEST, "the root must be a folder");
	status = put_leaf(unpacker, name, entry, err);
	/* The later of two entries counts. */
	if (status > 0 && sbx_tree_remove(unpacker->parent_fd, name) == 0)
		status = put_leaf(unpacker, name, entry, err);
	return status > 0 ? sbx_fail_errno(err, "replace it") : status;
}

static void restore_folder_times(struct unpacker *unpacker)
{
	for (struct sbx_buf *list = &unpacker->folder_times; list->size;) {
		const char *path = list->data + sizeof(struct timespec);
		SBX_FD int fd = open_within(unpacker->root_fd, path, FOLDER);
		struct timespec time;

		memcpy(&time, list->data, sizeof(time));
		/* A later entry may have taken its place. */
		if (fd >= 0)
			futimens(fd, (struct timespec[]){ time, time });
		sbx_buf_drop(list, sizeof(time) + strlen(path) + 1);
	}
}

static int put_all(struct unpacker *unpacker, bool vouched, struct sbx_error *err)
{
	struct archive *tar = unpacker->tar;
	struct archive_entry *entry;
	int status;

	if (attributes_plain(unpacker->root_fd) < 0)
		return sbx_fail_errno(err, "give a layer its owner");
	/* A name that is not ASCII brings a warning, and is kept byte for byte. */
	while ((status = archive_read_next_header(tar, &entry)) == ARCHIVE_OK ||
	       status == ARCHIVE_WARN)
		if (put_entry(unpacker, entry, err) < 0)
			return sbx_wrap(err, "%.200s", archive_entry_pathname(entry) ?: "");
	if (status != ARCHIVE_EOF)
		return tar_fail(tar, err);
	/* Without a digest, only the closing block tells a whole archive from a part. */
	if (!vouched &&
	    archive_filter_bytes(tar, 0) - archive_read_header_position(tar) < TAR_BLOCK)
		return sbx_fail(err, SBX_INVALID_REQUEST, "the archive is cut short");
	restore_folder_times(unpacker);
	return 0;
}

int unpack(const struct work *work, const struct layer *layer, int in_fd, int root_fd,
	   int64_t *bytes, struct sbx_error *err)
{
	static char rest[READ_SIZE];
	struct unpacker unpacker = { work, archive_read_new(), root_fd, -1 };
	int status;

	archive_read_support_format_tar(unpacker.tar);
	if (!layer->diff_id) {
		archive_read_support_filter_xz(unpacker.tar);
		archive_read_support_filter_bzip2(unpacker.tar);
	}
	status = archive_read_open_fd(unpacker.tar, in_fd, READ_SIZE) == ARCHIVE_OK
			 ? put_all(&unpacker, layer->diff_id, err)
			 : tar_fail(unpacker.tar, err);
	/* The padding is part of the digest. */
	while (status == 0 && read(in_fd, rest, sizeof(rest)) > 0)
		;
	*bytes = unpacker.bytes;
	archive_read_free(unpacker.tar);
	sbx_fd_close(&unpacker.parent_fd);
	sbx_buf_free(&unpacker.folder_times);
	return status;
}

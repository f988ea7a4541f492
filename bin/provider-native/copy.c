/*
 * Copies an overlay's upper folder, with its whiteouts, into other ids. Hostile code has built it,
 * but is frozen now. No link is followed, and nothing but a regular file or a folder is opened.
 */
#include <dirent.h>
#include <limits.h>
#include <search.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "lib/tree/tree.h"
#include "native.h"

struct copy {
	const struct sbx_ids *from, *to;
	int root_fd, depth;
	/* Of the entry at hand, from the root. */
	struct sbx_buf path;
	/* Files that have other names. */
	void *linked;
};

struct linked {
	ino_t inode;
	char path[];
};

static int compare_inodes(const void *a, const void *b)
{
	ino_t x = ((const struct linked *)a)->inode, y = ((const struct linked *)b)->inode;

	return (x > y) - (x < y);
}

/* Whether another name of this file has been copied, and this one is now linked to that. */
static bool link_again(struct copy *copy, const struct stat *st, int to_fd, const char *name)
{
	struct linked *ours = sbx_alloc(sizeof(*ours) + copy->path.size + 1), *first;

	ours->inode = st->st_ino;
	memcpy(ours->path, sbx_buf_text(&copy->path), copy->path.size);
	first = *(struct linked **)tsearch(ours, &copy->linked, compare_inodes);
	if (first == ours)
		return false;
	free(ours);
	return linkat(copy->root_fd, first->path + 1, to_fd, name, 0) == 0;
}

/* The first shares blocks where the file system can, but stays within one. */
static int copy_range(int in, int out, off_t start, off_t end)
{
	while (start < end) {
		ssize_t size = copy_file_range(in, &(off_t){ start }, out, &(off_t){ start },
					       (size_t)(end - start), 0);

		if (size < 0 && errno == EXDEV && lseek(out, start, SEEK_SET) == start)
			size = sendfile(out, in, &(off_t){ start }, (size_t)(end - start));
		if (size <= 0)
			return (int)size;
		start += size;
	}
	return 0;
}

static int copy_content(int in, int out, const struct stat *st)
{
	if (st->st_blocks * 512 >= st->st_size)
		return copy_range(in, out, 0, st->st_size);
	for (off_t start, end = 0; (start = lseek(in, end, SEEK_DATA)) >= 0;) {
		end = lseek(in, start, SEEK_HOLE);
		if (end < 0 || copy_range(in, out, start, end) < 0)
			return -1;
	}
	return errno == ENXIO ? ftruncate(out, st->st_size) : -1;
}

/* What the overlay knows of its old lower folders stays behind, as do those that hold ids. */
static int copy_attributes(int in, int out)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	ssize_t total = flistxattr(in, names, sizeof(names));

	for (const char *name = names; name < names + total; name += strlen(name) + 1) {
		ssize_t size;

		if (!sbx_after(name, "user.") ||
		    (sbx_after(name, "user.overlay.") && !sbx_equal(name, "user.overlay.opaque")))
			continue;
		size = fgetxattr(in, name, value, sizeof(value));
		if (size < 0 || fsetxattr(out, name, value, (size_t)size, 0) < 0)
			return -1;
	}
	return total < 0 ? -1 : 0;
}

static uid_t shifted(const struct copy *copy, uid_t id)
{
	id -= copy->from->first;
	return copy->to->first + (id < copy->from->count && id < copy->to->count ? id : 0);
}

static int copy_entry(struct copy *copy, int from_fd, const char *name, int to_fd,
		      const char *new_name);

static int copy_children(struct copy *copy, int in, int out)
{
	DIR *folder = fdopendir(fcntl(in, F_DUPFD_CLOEXEC, 0));
	size_t size = copy->path.size;
	int status = 0, cause;

	if (!folder)
		return -1;
	for (const struct dirent *entry; status == 0 && (entry = readdir(folder));) {
		if (sbx_equal(entry->d_name, ".") || sbx_equal(entry->d_name, ".."))
			continue;
		copy->path.size = size;
		sbx_buf_add_text(&copy->path, "/");
		sbx_buf_add_text(&copy->path, entry->d_name);
		copy->depth++;
		status = copy_entry(copy, in, entry->d_name, out, entry->d_name);
		copy->depth--;
	}
	cause = errno;
	closedir(folder);
	errno = cause;
	return status;
}

static int copy_opened(struct copy *copy, const struct stat *st, int in, int to_fd,
		       const char *name)
{
	bool folder = S_ISDIR(st->st_mode);

	if (in < 0 || (folder && mkdirat(to_fd, name, 0700) < 0))
		return -1;

	SBX_FD int out = openat(
		to_fd, name,
		(folder ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL) | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (!copy->depth)
		copy->root_fd = out;
	if (out < 0 || (folder ? copy_children(copy, in, out) : copy_content(in, out, st)) < 0 ||
	    copy_attributes(in, out) < 0 ||
	    fchown(out, shifted(copy, st->st_uid), shifted(copy, st->st_gid)) < 0 ||
	    fchmod(out, st->st_mode) < 0)
		return -1;
	return futimens(out, (struct timespec[]){ st->st_atim, st->st_mtim });
}

/* A link, a FIFO, a socket or a whiteout. */
static int copy_unopened(struct copy *copy, const struct stat *st, int from_fd, int to_fd,
			 const char *name)
{
	char target[PATH_MAX] = "";

	if (S_ISLNK(st->st_mode) ? readlinkat(from_fd, name, target, sizeof(target) - 1) < 0 ||
					   symlinkat(target, to_fd, name) < 0
				 : mknodat(to_fd, name, st->st_mode, 0) < 0 ||
					   fchmodat(to_fd, name, st->st_mode, 0) < 0)
		return -1;
	if (fchownat(to_fd, name, shifted(copy, st->st_uid), shifted(copy, st->st_gid),
		     AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	return utimensat(to_fd, name, (struct timespec[]){ st->st_atim, st->st_mtim },
			 AT_SYMLINK_NOFOLLOW);
}

static int copy_entry(struct copy *copy, int from_fd, const char *name, int to_fd,
		      const char *new_name)
{
	struct stat st;

	errno = ENAMETOOLONG;
	if (copy->depth > SBX_TREE_DEPTH_MAX ||
	    fstatat(from_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	if (!S_ISDIR(st.st_mode) && !S_ISREG(st.st_mode))
		return copy_unopened(copy, &st, from_fd, to_fd, name);
	if (S_ISREG(st.st_mode) && st.st_nlink > 1 && link_again(copy, &st, to_fd, name))
		return 0;

	SBX_FD int in = openat(from_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return copy_opened(copy, &st, in, to_fd, new_name);
}

int copy_tree(const char *from, const struct sbx_ids *from_ids, int to_fd, const char *to,
	      const struct sbx_ids *to_ids, struct sbx_error *err)
{
	struct copy copy = { from_ids, to_ids };
	int status = copy_entry(&copy, AT_FDCWD, from, to_fd, to);

	if (status < 0 && errno == ENAMETOOLONG)
		sbx_error_set(err, SBX_LIMIT_EXCEEDED, "its folders are more than %d deep",
			      SBX_TREE_DEPTH_MAX);
	else if (status < 0)
		sbx_error_set_errno(err, "copy the computer's files");
	tdestroy(copy.linked, free);
	sbx_buf_free(&copy.path);
	return status;
}

/*
 * Removes and measures trees that hostile code has built: of any depth, with any permissions, and
 * perhaps still changing. One folder is open at a time, and the way back up is checked.
 */
#include <dirent.h>

#include "lib/file.h"
#include "lib/tree/tree.h"

struct walk {
	bool removing;
	int64_t bytes;
	/* The folder that we are in. */
	int fd;
	dev_t device;
	struct level {
		ino_t inode;
		/* The folders in it that are yet to be entered, each with its NUL. */
		struct sbx_buf folders;
	} * levels;
	size_t depth, capacity;
};

static int visit(struct walk *walk, const char *name)
{
	struct stat st;

	if (fstatat(walk->fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -1;
	/* Each link of a file bears its share. */
	walk->bytes +=
		st.st_blocks * 512 / (S_ISDIR(st.st_mode) ? 1 : (long)SBX_MAX(st.st_nlink, 1));
	if (S_ISDIR(st.st_mode))
		sbx_buf_add(&walk->levels[walk->depth - 1].folders, name, strlen(name) + 1);
	else if (walk->removing && unlinkat(walk->fd, name, 0) < 0 && errno != ENOENT)
		return -1;
	return 0;
}

static int visit_all(struct walk *walk)
{
	DIR *folder = fdopendir(fcntl(walk->fd, F_DUPFD_CLOEXEC, 0));
	int status = 0, saved;

	if (!folder)
		return -1;
	for (const struct dirent *entry; !status && (entry = readdir(folder));)
		if (!sbx_equal(entry->d_name, ".") && !sbx_equal(entry->d_name, ".."))
			status = visit(walk, entry->d_name);
	saved = errno;
	closedir(folder);
	errno = saved;
	return status;
}

/* Owns fd. */
static int enter(struct walk *walk, int fd)
{
	struct stat st;

	sbx_fd_close(&walk->fd);
	walk->fd = fd;
	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	if (walk->depth == walk->capacity) {
		walk->capacity = 2 * walk->capacity + 16;
		walk->levels = sbx_realloc(walk->levels, walk->capacity * sizeof(*walk->levels));
	}
	walk->levels[walk->depth++] = (struct level){ .inode = st.st_ino };
	if (walk->depth <= 2)
		walk->device = st.st_dev;
	return walk->depth == 1 || st.st_dev != walk->device ? 0 : visit_all(walk);
}

static void drop_folder(struct walk *walk)
{
	struct sbx_buf *folders = &walk->levels[walk->depth - 1].folders;

	sbx_buf_drop(folders, strlen(folders->data) + 1);
}

static int leave(struct walk *walk)
{
	int parent = openat(walk->fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat st;

	sbx_buf_free(&walk->levels[--walk->depth].folders);
	sbx_fd_close(&walk->fd);
	walk->fd = parent;
	if (parent < 0 || fstat(parent, &st) < 0)
		return -1;
	if (st.st_ino != walk->levels[walk->depth - 1].inode) {
		errno = EBUSY;
		return -1;
	}
	if (walk->removing &&
	    unlinkat(parent, walk->levels[walk->depth - 1].folders.data, AT_REMOVEDIR) < 0)
		return -1;
	drop_folder(walk);
	return 0;
}

static int step(struct walk *walk)
{
	const struct sbx_buf *folders = &walk->levels[walk->depth - 1].folders;
	int fd;

	if (!folders->size)
		return leave(walk);
	fd = openat(walk->fd, folders->data, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0)
		return enter(walk, fd);
	if (errno != ENOENT && walk->removing)
		return -1;
	drop_folder(walk);
	return 0;
}

static int run(struct walk *walk, int dir_fd, const char *name)
{
	int status = enter(walk, openat(dir_fd, ".", O_PATH | O_DIRECTORY | O_CLOEXEC));

	if (status == 0)
		status = visit(walk, name);
	while (status == 0 && (walk->depth > 1 || walk->levels[0].folders.size))
		status = step(walk);
	while (walk->depth)
		sbx_buf_free(&walk->levels[--walk->depth].folders);
	sbx_pointer_free(&walk->levels);
	sbx_fd_close(&walk->fd);
	return status;
}

int sbx_tree_remove(int dir_fd, const char *name)
{
	return run(&(struct walk){ .removing = true, .fd = -1 }, dir_fd, name);
}

/* A tree that changes under the walk gives what was counted until then. */
int64_t sbx_tree_bytes(int dir_fd, const char *name)
{
	struct walk walk = { .fd = -1 };

	run(&walk, dir_fd, name);
	return walk.bytes;
}

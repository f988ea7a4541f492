/* Reads and replaces single files in folders that others may be changing. */
#include <linux/magic.h>
#include <sys/statfs.h>

#include "lib/file.h"
#include "lib/id.h"
#include "lib/text.h"
#include "lib/tree/tree.h"

/* The kernel lets a process read its own memory, and a link could lead us to ours. */
static bool is_our_own(int fd, const char *link)
{
	char path[64] = "", own[32];
	struct statfs fs;

	if (fstatfs(fd, &fs) == 0 && fs.f_type != PROC_SUPER_MAGIC)
		return false;
	snprintf(own, sizeof(own), "/proc/%d/", getpid());
	return readlink(link, path, sizeof(path) - 1) < 0 || sbx_after(path, own) ||
	       sbx_after(path, "/proc/1/");
}

int sbx_regular_open(int dir_fd, const char *path, struct stat *st, struct sbx_error *err)
{
	SBX_FD int found = sbx_path_open(dir_fd, path, O_PATH);
	char link[32];
	int fd;

	if (found < 0 || fstat(found, st) < 0)
		return sbx_fail_errno(err, "%s", path);
	if (!S_ISREG(st->st_mode))
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s is %s", path,
				S_ISDIR(st->st_mode) ? "a folder" : "not a regular file");
	snprintf(link, sizeof(link), "/proc/self/fd/%d", found);
	if (is_our_own(found, link))
		return sbx_fail(err, SBX_PERMISSION_DENIED, "%s belongs to sbx itself", path);
	fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? sbx_fail_errno(err, "%s", path) : fd;
}

int sbx_draft_open(struct sbx_draft *draft, int dir_fd, const char *path, mode_t mode)
{
	const char *name;
	SBX_FREE char *folder = sbx_path_parent(path, &name);
	uint64_t nonce;
	struct stat old;

	draft->dir_fd = sbx_path_open(dir_fd, folder, O_PATH | O_DIRECTORY);
	if (draft->dir_fd < 0)
		return -1;
	if (fstatat(draft->dir_fd, *name ? name : ".", &old, AT_SYMLINK_NOFOLLOW) < 0)
		old.st_mode = 0;
	if (old.st_mode && !S_ISREG(old.st_mode) && !S_ISLNK(old.st_mode)) {
		errno = S_ISDIR(old.st_mode) ? EISDIR : ESPIPE;
		return -1;
	}
	if (S_ISREG(old.st_mode) && faccessat(draft->dir_fd, name, W_OK, AT_EACCESS) < 0)
		return -1;
	sbx_random(&nonce, sizeof(nonce));
	sbx_hex_encode(stpcpy(draft->name, ".sbx-"), &nonce, sizeof(nonce));
	draft->fd = openat(draft->dir_fd, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			   S_ISREG(old.st_mode) ? 0600 : mode);
	if (draft->fd < 0)
		return -1;
	draft->target = sbx_strdup(name);
	if (!S_ISREG(old.st_mode))
		return 0;
	/* Only root may give a file away. Anyone else's draft stays their own. */
	if (fchown(draft->fd, old.st_uid, old.st_gid) < 0 && errno != EPERM && errno != EINVAL)
		return -1;
	return fchmod(draft->fd, old.st_mode & 0777);
}

int sbx_draft_commit(struct sbx_draft *draft)
{
	if (close(sbx_fd_take(&draft->fd)) < 0 ||
	    renameat(draft->dir_fd, draft->name, draft->dir_fd, draft->target) < 0)
		return -1;
	free(draft->target);
	draft->target = NULL;
	return 0;
}

int sbx_draft_fail(const char *path, struct sbx_error *err)
{
	if (errno == ESPIPE)
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s is not a regular file", path);
	return sbx_fail_errno(err, "%s", path);
}

void sbx_draft_abandon(struct sbx_draft *draft)
{
	int saved = errno;

	if (draft->target)
		unlinkat(draft->dir_fd, draft->name, 0);
	free(draft->target);
	sbx_fd_close(&draft->fd);
	sbx_fd_close(&draft->dir_fd);
	errno = saved;
}

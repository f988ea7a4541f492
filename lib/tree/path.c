/*
 * Resolves paths that hostile code has chosen, or has laid links in. The links in /proc are never
 * followed: they lead to whatever a process holds open, and sbx-devd holds things of the host's.
 */
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "lib/file.h"
#include "lib/tree/tree.h"

#define LINKS_MAX 40

static int resolve(int dir_fd, const char *path, int flags, uint64_t rules)
{
	struct open_how how = { .flags = flags | O_CLOEXEC, .resolve = rules };

	return (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
}

int sbx_path_open(int dir_fd, const char *path, int flags)
{
	return resolve(dir_fd, path, flags, RESOLVE_NO_MAGICLINKS);
}

int sbx_path_open_plain(int dir_fd, const char *path, int flags)
{
	return resolve(dir_fd, path, flags, RESOLVE_NO_SYMLINKS);
}

int sbx_path_open_beneath(int dir_fd, const char *path, int flags)
{
	return resolve(dir_fd, path, flags,
		       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

/* Allocates. Unlike sbx_path_parent(), leaves slashes at the end with the name. */
static char *split(const char *path, const char **name)
{
	size_t start = strlen(path);

	while (start && path[start - 1] == '/')
		start--;
	while (start && path[start - 1] != '/')
		start--;
	*name = path + start;
	return start ? sbx_format("%.*s", (int)start, path) : sbx_strdup(".");
}

int sbx_path_open_parent(const char *path, const char **name)
{
	SBX_FREE char *parent = split(path, name);

	return sbx_path_open(AT_FDCWD, parent, O_PATH | O_DIRECTORY);
}

int sbx_path_make(const char *path)
{
	const char *name;
	SBX_FREE char *parent = split(path, &name);
	SBX_FD int found = sbx_path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	if (found >= 0 || errno == ELOOP)
		return found < 0 ? -1 : 0;
	if (errno == ENOENT && name != path && sbx_path_make(parent) < 0)
		return -1;

	SBX_FD int parent_fd = sbx_path_open(AT_FDCWD, parent, O_PATH | O_DIRECTORY);

	if (parent_fd < 0)
		return -1;
	if (mkdirat(parent_fd, name, 0777) == 0)
		return 0;
	if (errno != EEXIST)
		return -1;
	found = sbx_path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	errno = EEXIST;
	return found < 0 ? -1 : 0;
}

char *sbx_path_follow(const char *path)
{
	char *at = sbx_strdup(path), target[PATH_MAX];

	for (int links = 0; links < LINKS_MAX; links++) {
		SBX_FD int fd = sbx_path_open(AT_FDCWD, at, O_PATH | O_NOFOLLOW);
		ssize_t size = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof(target) - 1);

		if (size < 0)
			return at;

		SBX_FREE char *folder = sbx_path_parent(at, NULL);

		target[size] = '\0';
		free(at);
		at = target[0] == '/' ? sbx_strdup(target) : sbx_format("%s/%s", folder, target);
	}
	free(at);
	errno = ELOOP;
	return NULL;
}

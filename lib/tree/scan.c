/* Walks a tree within limits, following no link. Entries may come and go as it does. */
#include "lib/tree/scan.h"

#include <dirent.h>

#include "lib/file.h"

bool sbx_scan_can_enter(const struct sbx_scan *scan)
{
	return scan->depth < SBX_TREE_DEPTH_MAX && strlen(scan->path) + NAME_MAX + 1 < PATH_MAX;
}

static int pass_over(const struct sbx_scan *scan)
{
	if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EXDEV ||
	    (errno == EACCES && scan->lenient))
		return 0;
	return sbx_fail_errno(scan->err, "read %s", *scan->path ? scan->path : "the folder");
}

static int visit_all(struct sbx_scan *scan, DIR *folder, char *name)
{
	const struct dirent *entry;
	struct stat st;

	while ((errno = 0, entry = readdir(folder))) {
		if (sbx_equal(entry->d_name, ".") || sbx_equal(entry->d_name, ".."))
			continue;
		memcpy(name, entry->d_name, strlen(entry->d_name) + 1);
		if ((fstatat(dirfd(folder), name, &st, AT_SYMLINK_NOFOLLOW) < 0
			     ? pass_over(scan)
			     : scan->visit(scan, dirfd(folder), name, &st)) < 0)
			return -1;
	}
	return errno ? pass_over(scan) : 0;
}

int sbx_scan_folder(struct sbx_scan *scan, int dir_fd, const char *name)
{
	size_t size = strlen(scan->path);
	DIR *folder;
	int status;

	if (!sbx_scan_can_enter(scan))
		return sbx_fail(scan->err, SBX_LIMIT_EXCEEDED, "%s lies too deep", scan->path);

	SBX_FD int fd = sbx_path_open_beneath(dir_fd, name, O_RDONLY | O_DIRECTORY);

	folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return pass_over(scan);
	sbx_fd_take(&fd);
	scan->depth++;
	status = visit_all(scan, folder, stpcpy(scan->path + size, size ? "/" : ""));
	scan->depth--;
	scan->path[size] = '\0';
	closedir(folder);
	return status;
}

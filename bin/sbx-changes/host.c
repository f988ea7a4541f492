/* Looks at the host's files with the caller's rights. Any of them may be a link that was planted.
 */
#include "changes.h"
#include "lib/tree/scan.h"

int host_open_parent(const struct review *review, const char *path, const char **name)
{
	SBX_FREE char *folder = sbx_path_parent(path, name);

	return sbx_path_open_beneath(review->source_fd, folder, O_PATH | O_DIRECTORY);
}

/* The size of the first part of the path that is there, and is no folder of this file system. */
static size_t find_obstacle(const struct review *review, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		SBX_FREE char *folder = sbx_format("%.*s", (int)(slash - path), path);
		SBX_FD int fd =
			sbx_path_open_beneath(review->source_fd, folder, O_PATH | O_DIRECTORY);

		if (fd < 0)
			return errno == ENOENT ? 0 : strlen(folder);
	}
	return 0;
}

int host_look(const struct review *review, struct change *change)
{
	const char *name;
	SBX_FD int dir_fd = host_open_parent(review, change->path, &name);
	struct stat st;

	if (dir_fd >= 0 && fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
		change->host_folder = S_ISDIR(st.st_mode);
		if (!change->host_folder)
			change->host.facts = sbx_facts_of(&st);
	} else if (errno == ENOTDIR || errno == ELOOP || errno == EXDEV) {
		change->blocked_at = find_obstacle(review, change->path);
	} else if (errno != ENOENT) {
		return sbx_fail_errno(review->err, "%s%s", review->source, change->path);
	}
	return 0;
}

/* Not by its ctime, which moves when we replace another link of the same file. */
int host_confirm(const struct review *review, const struct change *change, int dir_fd,
		 const char *name)
{
	const struct sbx_facts *seen = &change->host.facts;
	struct sbx_facts found = { 0 };
	struct stat st;

	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0)
		found = sbx_facts_of(&st);
	if (found.mode == seen->mode && found.inode == seen->inode && found.size == seen->size &&
	    found.mtime_ns == seen->mtime_ns)
		return 0;
	return sbx_fail(review->err, SBX_CONFLICT, "%s%s has just been changed", review->source,
			change->path);
}

int host_read(const struct review *review, const struct change *change, struct sbx_buf *content)
{
	const char *name;
	SBX_FD int dir_fd = host_open_parent(review, change->path, &name);
	ssize_t status;

	if (S_ISLNK(change->host.facts.mode)) {
		status = readlinkat(dir_fd, name, sbx_buf_reserve(content, PATH_MAX), PATH_MAX);
		content->size = (size_t)SBX_MAX(status, 0);
	} else {
		SBX_FD int fd =
			sbx_path_open_beneath(dir_fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);

		status = fd < 0 ? -1 : sbx_fd_read(fd, content, FILE_MAX);
	}
	if (status < 0)
		return sbx_fail_errno(review->err, "read %s%s", review->source, change->path);
	return host_confirm(review, change, dir_fd, name);
}

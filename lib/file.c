/* Small blocking file operations. Trusts the paths that it is given. */
#include "lib/file.h"

#include <poll.h>

#define ARRANGE_MAX 16

int sbx_fd_read(int fd, struct sbx_buf *out, size_t limit)
{
	for (size_t total = 0;;) {
		size_t room = SBX_MIN(SBX_MAX(total, 4096), limit - total + 1);
		ssize_t got = read(fd, sbx_buf_reserve(out, room), room);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return (int)got;
		out->size += (size_t)got;
		total += (size_t)got;
		if (total > limit) {
			errno = EFBIG;
			return -1;
		}
	}
}

int sbx_fd_write(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, size - done);

		if (wrote >= 0)
			done += (size_t)wrote;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -1;
	}
	return 0;
}

int sbx_file_read(int dir_fd, const char *path, struct sbx_buf *out, size_t limit)
{
	SBX_FD int fd = openat(dir_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? -1 : sbx_fd_read(fd, out, limit);
}

int sbx_file_write(int dir_fd, const char *path, int flags, const char *text)
{
	SBX_FD int fd = openat(dir_fd, path, flags | O_WRONLY | O_CLOEXEC, 0666);

	return fd < 0 ? -1 : sbx_fd_write(fd, text, strlen(text));
}

char *sbx_path_parent(const char *path, const char **name)
{
	const char *slash = strrchr(path, '/');

	if (name)
		*name = slash ? slash + 1 : path;
	if (!slash)
		return sbx_strdup(".");
	return sbx_format("%.*s", slash == path ? 1 : (int)(slash - path), path);
}

const char *sbx_path_within(const char *path, const char *folder)
{
	const char *rest = sbx_equal(folder, "/") ? path : sbx_after(path, folder);

	return rest && (!*rest || *rest == '/') ? rest + (*rest == '/') : NULL;
}

int sbx_dir_make(const char *path, mode_t mode)
{
	struct stat st;

	if (mkdir(path, mode) == 0)
		return 0;
	if (errno == ENOENT) {
		SBX_FREE char *parent = sbx_path_parent(path, NULL);

		if (sbx_equal(parent, path) || sbx_dir_make(parent, mode) < 0)
			return -1;
		if (mkdir(path, mode) == 0)
			return 0;
	}

	int cause = errno;

	if (stat(path, &st) == 0 && S_ISDIR(st.st_mode))
		return 0;
	errno = cause;
	return -1;
}

bool sbx_file_changed(const char *path, struct stat *seen)
{
	struct stat before = *seen;

	/* Not being able to look is a state too, and not the same as there being no file. */
	if (stat(path, seen) < 0)
		*seen = (struct stat){ .st_size = errno == ENOENT ? 0 : -1 };
	return seen->st_ino != before.st_ino || seen->st_size != before.st_size ||
	       seen->st_ctim.tv_sec != before.st_ctim.tv_sec ||
	       seen->st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

void sbx_pair_close(int (*pair)[2])
{
	sbx_fd_close(&(*pair)[0]);
	sbx_fd_close(&(*pair)[1]);
}

int sbx_fd_arrange(const int *fds, int count)
{
	int copies[ARRANGE_MAX];

	/* First out of the way, so that no move overwrites a source. */
	for (int i = 0; i < count; i++) {
		SBX_FD int null = fds[i] < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;

		copies[i] = fcntl(fds[i] < 0 ? null : fds[i], F_DUPFD_CLOEXEC, count);
		if (copies[i] < 0)
			return -1;
	}
	for (int i = 0; i < count; i++)
		if (dup2(copies[i], i) < 0)
			return -1;
	return close_range((unsigned)count, ~0U, 0);
}

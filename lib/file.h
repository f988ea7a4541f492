/* Whole files and descriptors, with blocking calls. On failure these return -1 and set errno. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base.h"

/* Adds to out until the end of the file. More than `limit` bytes is EFBIG. */
int sbx_fd_read(int fd, struct sbx_buf *out, size_t limit);
int sbx_fd_write(int fd, const void *bytes, size_t size);
int sbx_file_read(int dir_fd, const char *path, struct sbx_buf *out, size_t limit);
/* `flags` adds to O_WRONLY. A new file gets 0666 less the umask. */
int sbx_file_write(int dir_fd, const char *path, int flags, const char *text);

/* mkdir -p. */
int sbx_dir_make(const char *path, mode_t mode);
/* Splits a path: returns its folder, newly allocated, and points *name at the rest. */
char *sbx_path_parent(const char *path, const char **name);
/* What follows `folder` in `path`, which is "" for the folder itself; or NULL. Both are real paths.
 */
const char *sbx_path_within(const char *path, const char *folder);
/* Whether a file is another, or has been written, since `seen`, which this brings up to date. */
bool sbx_file_changed(const char *path, struct stat *seen);

/* The two ends of a pipe (read, write) or of a socket pair, which close with their scope. */
#define SBX_PAIR(name) SBX_AUTO(sbx_pair_close) int name[2] = { -1, -1 }
void sbx_pair_close(int (*pair)[2]);

/* Moves fds[i] to descriptor i, or /dev/null where it is -1, and closes all the others. */
int sbx_fd_arrange(const int *fds, int count);

/*
 * Trees of files: copying them over a byte stream, removing and measuring them. All of it blocks,
 * so a program with a loop does it in a child. sbx-protocol(7) has the format.
 */
#pragma once

#include <sys/stat.h>

#include "lib/error.h"

#define SBX_TREE_DEPTH_MAX 256

/* Follows a link that `path` itself is, and no other. Skips sockets, FIFOs and devices within. */
int sbx_tree_pack(int out_fd, const char *path, bool recursive, struct sbx_error *err);
/*
 * Writes the tree at `path`, or as `name` within it where that is a folder. Whatever the stream
 * says, nothing is written elsewhere.
 */
int sbx_tree_unpack(int in_fd, const char *path, const char *name, bool recursive,
		    struct sbx_error *err);
/* The name that a copy of `path` gets within a folder: "." for its content. Allocates. */
char *sbx_tree_name(const char *path);

/* These set errno. Neither follows a link or enters another file system, at any depth. */
int sbx_tree_remove(int dir_fd, const char *name);
int64_t sbx_tree_bytes(int dir_fd, const char *name);

/* These set errno, and pass through none of the links in /proc that lead to open files. */
int sbx_path_open(int dir_fd, const char *path, int flags);
/* Through no link at all. */
int sbx_path_open_plain(int dir_fd, const char *path, int flags);
/* Through no link and no mount, and never out of the folder. */
int sbx_path_open_beneath(int dir_fd, const char *path, int flags);
/* Opens the folder that holds `path`, and points *name at the rest. */
int sbx_path_open_parent(const char *path, const char **name);
/* mkdir -p. */
int sbx_path_make(const char *path);
/* Where a write to `path` would land, links followed. Allocates. */
char *sbx_path_follow(const char *path);

/* Opens a regular file to read. Anything else is refused without being opened. */
int sbx_regular_open(int dir_fd, const char *path, struct stat *st, struct sbx_error *err);

/* A file's new content, which takes the old one's place all at once or not at all. */
struct sbx_draft {
	int dir_fd, fd;
	char name[32];
	char *target;
};

#define SBX_DRAFT SBX_AUTO(sbx_draft_abandon) struct sbx_draft
#define SBX_DRAFT_INIT                 \
	{                              \
		.dir_fd = -1, .fd = -1 \
	}

/* The draft keeps an old file's owner and permissions; a new one gets `mode` less the umask. */
int sbx_draft_open(struct sbx_draft *draft, int dir_fd, const char *path, mode_t mode);
int sbx_draft_commit(struct sbx_draft *draft);
/* Turns the errno that those two set into an error, and returns -1. */
int sbx_draft_fail(const char *path, struct sbx_error *err);
void sbx_draft_abandon(struct sbx_draft *draft);

/* Visits the entries of a tree by their paths. The tree may be hostile, and changing. */
#pragma once

#include <limits.h>

#include "lib/tree/tree.h"

struct sbx_scan {
	/* Enters a folder, if it wants to, with sbx_scan_folder(). */
	int (*visit)(struct sbx_scan *scan, int dir_fd, const char *name, const struct stat *st);
	void *data;
	struct sbx_error *err;
	/* Passes over what it has no right to read. */
	bool lenient;
	/* Of the entry being visited. It may start out as a prefix. */
	char path[PATH_MAX];
	int depth;
};

/* Whether the folder being visited is within the limits: any name in it makes a valid path. */
bool sbx_scan_can_enter(const struct sbx_scan *scan);
/* A folder that has gone, or is a mount, counts as empty. */
int sbx_scan_folder(struct sbx_scan *scan, int dir_fd, const char *name);

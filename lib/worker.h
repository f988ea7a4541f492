/* Blocking work in a forked child, whose outcome comes back as a reply. */
#pragma once

#include "lib/rpc.h"

struct sbx_work {
	/* Runs in the child. May add to *result, which starts as an empty object. */
	int (*run)(void *data, jv *result, struct sbx_error *err);
	/* Runs in the parent, once. The reply is an error if the child died. */
	sbx_rpc_done *done;
	/* The child's descriptors, as for sbx_fd_arrange(). */
	const int *fds;
	int fd_count;
	/* In place of fork(), if set. */
	pid_t (*fork)(void);
};

int sbx_worker_start(const struct sbx_work *work, void *data, struct sbx_error *err);

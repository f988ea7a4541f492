/* Child processes: starting them clean, and hearing of their end. */
#pragma once

#include "lib/error.h"
#include "lib/loop.h"

struct sbx_child {
	LIST_ENTRY(sbx_child) link;
	/* 0 once it has ended. */
	pid_t pid;
	void (*ended)(void *data, int status);
	void *data;
};

/* From its first call on, every child is reaped, watched or not: PID 1 needs that. */
void sbx_child_reap_all(void);
void sbx_child_watch(struct sbx_child *child, pid_t pid, void (*ended)(void *data, int status),
		     void *data);
void sbx_child_forget(struct sbx_child *child);

/* In a new child: no signal stays caught, ignored or blocked. */
void sbx_signals_reset(void);

/*
 * Starts argv in a session of its own, with the descriptors `fds` as 0, 1, 2 and on, and no others.
 * Looks argv[0] up on PATH. A child that cannot run it says so on its stderr and exits 127.
 */
pid_t sbx_child_start(const char *const *argv, const int *fds, int count, struct sbx_error *err);

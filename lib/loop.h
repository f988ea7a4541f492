/*
 * The one event loop of a process, on libuv. Watches, timers and deferred calls are embedded in
 * their owners, start as zeroes, and once stopped or closed never call back: an owner may free
 * itself at any point, even inside a callback.
 */
#pragma once

#include <sys/types.h>

#include "lib/base.h"

typedef void sbx_callback(void *data);

/* Runs until sbx_loop_stop(). Never from inside a callback. */
void sbx_loop_run(void);
void sbx_loop_stop(void);
void sbx_loop_stop_callback(void *unused);
/* After the last run: makes the calls that are still deferred, such as flushing. */
void sbx_loop_settle(void);
/*
 * An answer is due at once: for a moment the loop yields instead of sleeping. Waking an idle core
 * costs more than most of our calls do, above all in a virtual machine.
 */
void sbx_loop_expect(void);
void sbx_signal_watch(int number, void (*callback)(int number));

enum {
	SBX_READABLE = 1,
	SBX_WRITABLE = 2,
	/* The peer of a socket has gone altogether, not just stopped sending. */
	SBX_HUNG_UP = 8,
};

struct sbx_watch {
	int fd;
	bool open;
	int events;
	void (*callback)(void *data, int events);
	void *data;
	union sbx_watch_handle *handle;
};

/* Owns fd, unless it is one of the standard three: those stay open and keep their mode. */
void sbx_watch_open(struct sbx_watch *watch, int fd, void (*callback)(void *data, int events),
		    void *data);
void sbx_watch_set(struct sbx_watch *watch, int events);
/* Closes the watch and gives its descriptor back. */
int sbx_watch_release(struct sbx_watch *watch);
void sbx_watch_close(struct sbx_watch *watch);

struct sbx_timer {
	sbx_callback *callback;
	void *data;
	struct uv_timer_s *handle;
};

/* Fires once. Starting a running timer moves it. */
void sbx_timer_start(struct sbx_timer *timer, int64_t delay_ms, sbx_callback *callback, void *data);
/* The same, but a running timer keeps its time. */
void sbx_timer_ensure(struct sbx_timer *timer, int64_t delay_ms, sbx_callback *callback,
		      void *data);
void sbx_timer_stop(struct sbx_timer *timer);

struct sbx_deferred {
	TAILQ_ENTRY(sbx_deferred) link;
	sbx_callback *callback;
	void *data;
};

/* Calls back once, before the loop next sleeps: the place to flush what a burst has gathered. */
void sbx_defer(struct sbx_deferred *deferred, sbx_callback *callback, void *data);
void sbx_defer_cancel(struct sbx_deferred *deferred);

struct sbx_idle {
	sbx_callback *callback;
	void *data;
	struct uv_idle_s *handle;
};

/* Calls back once, after the loop has next polled, and keeps it from sleeping. It must be static.
 */
void sbx_idle(struct sbx_idle *idle, sbx_callback *callback, void *data);

/* A buffer for one read, whose content is gone when the callback that filled it returns. */
extern char sbx_scratch[SBX_KIB(256)];

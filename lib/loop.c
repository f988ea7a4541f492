/* Wraps libuv's handles, which outlive their closing, so that their owners need not. */
#include "lib/loop.h"

#include <fcntl.h>
#include <sched.h>
#include <uv.h>

#define EXPECT_NS 250000
#define CROWDED_AFTER_NS 1500000
#define CROWDED_FOR_NS 200000000

/* epoll takes no regular file. Those are always ready, so an idle handle stands in. */
union sbx_watch_handle {
	uv_handle_t any;
	uv_poll_t poll;
	uv_idle_t idle;
};

_Static_assert(SBX_READABLE == (int)UV_READABLE && SBX_WRITABLE == (int)UV_WRITABLE &&
		       SBX_HUNG_UP == (int)UV_PRIORITIZED,
	       "libuv reports a bare hang-up as whichever event was asked for");

char sbx_scratch[SBX_KIB(256)];

static TAILQ_HEAD(, sbx_deferred) deferrals = TAILQ_HEAD_INITIALIZER(deferrals);

void sbx_loop_settle(void)
{
	for (struct sbx_deferred *next; (next = TAILQ_FIRST(&deferrals));) {
		sbx_callback *callback = next->callback;

		sbx_defer_cancel(next);
		callback(next->data);
	}
}

void sbx_defer(struct sbx_deferred *deferred, sbx_callback *callback, void *data)
{
	if (!deferred->callback)
		TAILQ_INSERT_TAIL(&deferrals, deferred, link);
	deferred->callback = callback;
	deferred->data = data;
}

void sbx_defer_cancel(struct sbx_deferred *deferred)
{
	if (deferred->callback)
		TAILQ_REMOVE(&deferrals, deferred, link);
	deferred->callback = NULL;
}

static void run_deferred(uv_prepare_t *unused)
{
	(void)unused;
	sbx_loop_settle();
}

void sbx_loop_run(void)
{
	static uv_prepare_t prepare;

	if (!prepare.loop) {
		uv_prepare_init(uv_default_loop(), &prepare);
		uv_prepare_start(&prepare, run_deferred);
	}
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

void sbx_loop_stop(void)
{
	uv_stop(uv_default_loop());
}

void sbx_loop_stop_callback(void *unused)
{
	(void)unused;
	sbx_loop_stop();
}

static void on_idle_turn(uv_idle_t *handle)
{
	struct sbx_idle *idle = handle->data;

	uv_idle_stop(handle);
	idle->callback(idle->data);
}

void sbx_idle(struct sbx_idle *idle, sbx_callback *callback, void *data)
{
	if (!idle->handle) {
		idle->handle = SBX_NEW(uv_idle_t);
		uv_idle_init(uv_default_loop(), idle->handle);
		idle->handle->data = idle;
	}
	idle->callback = callback;
	idle->data = data;
	uv_idle_start(idle->handle, on_idle_turn);
}

static uint64_t expected_ns, crowded_ns;

static void on_expecting(uv_idle_t *handle)
{
	uint64_t before = uv_hrtime(), after;

	if (before > expected_ns) {
		uv_idle_stop(handle);
		return;
	}
	if (TAILQ_EMPTY(&deferrals))
		sched_yield();
	/* Where others keep the cores busy, a sleeper is woken sooner than a yielder gets its turn.
	 */
	after = uv_hrtime();
	if (after - before > CROWDED_AFTER_NS)
		crowded_ns = after + CROWDED_FOR_NS;
}

void sbx_loop_expect(void)
{
	static uv_idle_t idle;

	if (!idle.loop)
		uv_idle_init(uv_default_loop(), &idle);
	expected_ns = uv_hrtime() + EXPECT_NS;
	if (expected_ns > crowded_ns)
		uv_idle_start(&idle, on_expecting);
}

struct signal_watch {
	uv_signal_t handle;
	void (*callback)(int number);
};

static void on_signal(uv_signal_t *handle, int number)
{
	((struct signal_watch *)handle)->callback(number);
}

void sbx_signal_watch(int number, void (*callback)(int number))
{
	struct signal_watch *watch = SBX_NEW(struct signal_watch);

	watch->callback = callback;
	uv_signal_init(uv_default_loop(), &watch->handle);
	uv_signal_start(&watch->handle, on_signal, number);
}

static void handle_free(uv_handle_t *handle)
{
	free(handle);
}

static void on_poll(uv_poll_t *handle, int status, int events)
{
	struct sbx_watch *watch = handle->data;

	/* libuv stops at an error. We go on, and leave it to the owner's next call to find. */
	if (status < 0) {
		events = watch->events;
		uv_poll_start(handle, events, on_poll);
	}
	watch->callback(watch->data, events);
}

static void on_idle(uv_idle_t *handle)
{
	struct sbx_watch *watch = handle->data;

	watch->callback(watch->data, watch->events & ~SBX_HUNG_UP);
}

void sbx_watch_open(struct sbx_watch *watch, int fd, void (*callback)(void *data, int events),
		    void *data)
{
	*watch = (struct sbx_watch){ .fd = fd, .open = true, .callback = callback, .data = data };
}

static void watch_attach(struct sbx_watch *watch)
{
	/* libuv makes it non-blocking, which others that share a standard descriptor would see. */
	int shared_flags = watch->fd <= STDERR_FILENO ? fcntl(watch->fd, F_GETFL) : -1;

	watch->handle = SBX_NEW(union sbx_watch_handle);
	if (uv_poll_init(uv_default_loop(), &watch->handle->poll, watch->fd) < 0)
		uv_idle_init(uv_default_loop(), &watch->handle->idle);
	else if (shared_flags >= 0)
		fcntl(watch->fd, F_SETFL, shared_flags);
	watch->handle->any.data = watch;
}

void sbx_watch_set(struct sbx_watch *watch, int events)
{
	if (!watch->open || watch->events == events)
		return;
	if (!watch->handle)
		watch_attach(watch);
	watch->events = events;
	if (watch->handle->any.type == UV_POLL)
		uv_poll_start(&watch->handle->poll, events, on_poll);
	else if (events & ~SBX_HUNG_UP)
		uv_idle_start(&watch->handle->idle, on_idle);
	else
		uv_idle_stop(&watch->handle->idle);
}

int sbx_watch_release(struct sbx_watch *watch)
{
	int fd = watch->open ? watch->fd : -1;

	if (watch->handle)
		uv_close(&watch->handle->any, handle_free);
	*watch = (struct sbx_watch){ 0 };
	return fd;
}

void sbx_watch_close(struct sbx_watch *watch)
{
	int fd = sbx_watch_release(watch);

	if (fd > STDERR_FILENO)
		close(fd);
}

static void on_timer(uv_timer_t *handle)
{
	struct sbx_timer *timer = handle->data;

	sbx_timer_stop(timer);
	timer->callback(timer->data);
}

void sbx_timer_start(struct sbx_timer *timer, int64_t delay_ms, sbx_callback *callback, void *data)
{
	if (!timer->handle) {
		timer->handle = SBX_NEW(uv_timer_t);
		uv_timer_init(uv_default_loop(), timer->handle);
		timer->handle->data = timer;
	}
	timer->callback = callback;
	timer->data = data;
	uv_update_time(uv_default_loop());
	/* At 0, a timer that restarts itself would keep libuv from ever polling. */
	uv_timer_start(timer->handle, on_timer, (uint64_t)SBX_MAX(delay_ms, 1), 0);
}

void sbx_timer_ensure(struct sbx_timer *timer, int64_t delay_ms, sbx_callback *callback, void *data)
{
	if (!timer->handle)
		sbx_timer_start(timer, delay_ms, callback, data);
}

void sbx_timer_stop(struct sbx_timer *timer)
{
	if (timer->handle)
		uv_close((uv_handle_t *)timer->handle, handle_free);
	timer->handle = NULL;
}

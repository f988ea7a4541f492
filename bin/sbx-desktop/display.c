/*
 * The connection to the X server, which may hang or die at any moment. xcb has no timeouts, so
 * while we talk a timer ticks, and shuts the socket down if the server stays silent. It counts
 * ticks and not time: a computer that was paused has not hung.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <xcb/xkb.h>
#include <xcb/xtest.h>

#include "desktop.h"

#define TICK_MS 250
#define SILENCE_MAX_MS 5000

struct display display;

static struct sbx_watch watch;
static volatile sig_atomic_t guarded_fd = -1, silent_ms, hung, hung_pid;
/* The server went between two calls, and the next is told so. */
static bool lost;

/* 0 unless the socket is local, and the server's pid has a meaning here. */
static pid_t server_pid(int fd)
{
	struct ucred peer = { 0 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer.pid;
}

static void on_tick(int unused)
{
	int saved = errno;

	(void)unused;
	silent_ms += TICK_MS;
	if (silent_ms >= SILENCE_MAX_MS) {
		hung = true;
		hung_pid = server_pid(guarded_fd);
		shutdown(guarded_fd, SHUT_RDWR);
	}
	errno = saved;
}

/* -1 stops the timer. */
static void guard(int fd)
{
	struct timeval tick = { .tv_usec = fd < 0 ? 0 : TICK_MS * 1000 };

	guarded_fd = fd;
	silent_ms = 0;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ tick, tick }, NULL);
}

static void disconnect(void)
{
	guard(-1);
	if (watch.open)
		sbx_watch_release(&watch);
	xcb_disconnect(display.xcb);
	display.xcb = NULL;
	screenshot_forget();
}

static void handle_events(void)
{
	/* Bounded, for a program can make events faster than we handle them. */
	for (int i = 0; i < 4096; i++) {
		SBX_FREE xcb_generic_event_t *event = xcb_poll_for_event(display.xcb);

		if (!event)
			break;
		silent_ms = 0;
		focus_notice(event);
		settle_notice(event);
	}
	xcb_flush(display.xcb);
}

bool display_sync(void)
{
	free(xcb_get_input_focus_reply(display.xcb, xcb_get_input_focus(display.xcb), NULL));
	silent_ms = 0;
	handle_events();
	return !xcb_connection_has_error(display.xcb);
}

bool display_pause(int wait_ms)
{
	xcb_flush(display.xcb);
	poll(&(struct pollfd){ watch.fd, POLLIN }, 1, wait_ms);
	return display_sync();
}

static void on_readable(void *unused, int events)
{
	(void)unused;
	(void)events;
	hung = false;
	guard(watch.fd);
	handle_events();
	guard(-1);
	if (xcb_connection_has_error(display.xcb)) {
		lost = !hung;
		disconnect();
	}
}

static bool try_connect(int *screen)
{
	/* xcb will not say which socket it waits on, but a new one takes the lowest free number. */
	int next_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

	close(next_fd);
	hung = false;
	guard(next_fd);
	display.xcb = xcb_connect(NULL, screen);
	if (xcb_connection_has_error(display.xcb))
		disconnect();
	return display.xcb;
}

static int prepare(int screen, struct sbx_error *err)
{
	static const char *const names[] = {
#define X(constant, name) name,
		ATOMS(X)
#undef X
	};
	xcb_screen_iterator_t screens = xcb_setup_roots_iterator(xcb_get_setup(display.xcb));
	const xcb_query_extension_reply_t *test = xcb_get_extension_data(display.xcb, &xcb_test_id);
	SBX_FREE xcb_xkb_use_extension_reply_t *xkb = ASK(xkb_use_extension, 1, 0);

	if (!test || !test->present || !xkb || !xkb->supported)
		return sbx_fail(err, SBX_UNSUPPORTED, "the X server lacks XTEST or XKEYBOARD");
	while (screen--)
		xcb_screen_next(&screens);
	display.screen = screens.data;
	display.root = display.screen->root;
	for (size_t i = 0; i < SBX_COUNT(names); i++) {
		SBX_FREE xcb_intern_atom_reply_t *atom =
			ASK(intern_atom, false, strlen(names[i]), names[i]);

		display.atoms[i] = atom ? atom->atom : XCB_NONE;
	}
	xcb_change_window_attributes(display.xcb, display.root, XCB_CW_EVENT_MASK,
				     &(uint32_t){ XCB_EVENT_MASK_SUBSTRUCTURE_NOTIFY });
	input_release_all();
	focus_restore();
	return 0;
}

static int open_display(struct sbx_error *err)
{
	const char *name = getenv("DISPLAY");
	int screen = 0, fd;

	if (!name || !*name)
		return sbx_fail(err, SBX_UNSUPPORTED, "there is no display: DISPLAY is not set");
	if (!try_connect(&screen) && display.own) {
		xvfb_end(hung ? hung_pid : 0);
		if (xvfb_start(err) < 0)
			return -1;
		try_connect(&screen);
	}
	if (!display.xcb && hung)
		return sbx_fail(err, SBX_TIMEOUT, "the display %s does not answer", name);
	if (!display.xcb)
		return sbx_fail(err, SBX_NOT_FOUND,
				"no X server lets us in at %s; see DISPLAY and XAUTHORITY", name);

	fd = xcb_get_file_descriptor(display.xcb);
	guard(fd);
	display.local = server_pid(fd) > 0;
	sbx_watch_open(&watch, fd, on_readable, NULL);
	sbx_watch_set(&watch, SBX_READABLE);
	if (prepare(screen, err) == 0)
		return 0;
	disconnect();
	return -1;
}

static int fail_lost(struct sbx_error *err)
{
	lost = false;
	return sbx_fail(err, SBX_CONFLICT,
			"the X server has ended, and its windows with it; the next call %s",
			display.own ? "starts a new one" : "connects again");
}

/* The screen may have been resized. This also finds a dead server before any input is sent. */
static bool measure(void)
{
	SBX_FREE xcb_get_geometry_reply_t *geometry = ASK(get_geometry, display.root);

	if (!geometry)
		return false;
	display.width = geometry->width;
	display.height = geometry->height;
	handle_events();
	return true;
}

int display_run(display_action *action, struct sbx_request *request, jv *result,
		struct sbx_error *err)
{
	bool begun;
	int status;

	if (lost)
		return fail_lost(err);
	if (!display.xcb && open_display(err) < 0)
		return -1;
	hung = false;
	guard(watch.fd);
	begun = measure();
	status = begun && action ? action(request, result, err) : 0;
	if (display_sync()) {
		guard(-1);
		return status;
	}
	disconnect();
	if (hung)
		return sbx_fail(err, SBX_TIMEOUT,
				"the X server has not answered for %d seconds; %s",
				SILENCE_MAX_MS / 1000,
				begun ? "part of the call may have been done" : "nothing was done");
	if (begun)
		return sbx_fail(err, SBX_OUTCOME_UNKNOWN, "the X server ended during the call");
	return fail_lost(err);
}

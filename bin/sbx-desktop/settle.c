/*
 * Has a program handled the events that it was sent? Most answer _NET_WM_PING, which queues behind
 * them. Of the others we ask the kernel: a program that has slept while the server answered us has
 * nothing to read, and waits for no reply. Where neither can be had, it is given a moment.
 */
#include "desktop.h"
#include "lib/file.h"

#define BRIEF_TIMEOUT_MS 250
#define FULL_TIMEOUT_MS 10000
#define FULL_QUIET_MS 8
#define BLIND_MS 100
#define LOOK_MS 2

static uint32_t last_ping, last_answer;

void settle_notice(const xcb_generic_event_t *event)
{
	const xcb_client_message_event_t *message = (const void *)event;

	/* The top bit says that a client sent it. */
	if ((event->response_type & 0x7f) == XCB_CLIENT_MESSAGE &&
	    message->type == display.atoms[ATOM_WM_PROTOCOLS] &&
	    message->data.data32[0] == display.atoms[ATOM_NET_WM_PING])
		last_answer = message->data.data32[1];
}

static bool ping(xcb_window_t window)
{
	xcb_atom_t protocol = display.atoms[ATOM_NET_WM_PING];
	SBX_FREE xcb_get_property_reply_t *known =
		window_property(window, display.atoms[ATOM_WM_PROTOCOLS], 32);

	for (uint32_t i = 0; known && i < known->value_len; i++) {
		if (((xcb_atom_t *)xcb_get_property_value(known))[i] != protocol)
			continue;
		window_send(
			window, false, ATOM_WM_PROTOCOLS,
			(xcb_client_message_data_t){ .data32 = { protocol, ++last_ping, window } });
		return true;
	}
	return false;
}

enum { BUSY = -1, UNSEEN = -2 };

/* Whether it sleeps for a time, for a child or on a pipe: no event would wake it from those. */
static bool deaf(pid_t pid)
{
	SBX_FREE char *path = sbx_format("/proc/%d/wchan", pid);
	SBX_BUF place = { 0 };

	sbx_file_read(AT_FDCWD, path, &place, SBX_KIB(1));
	return strstr(sbx_buf_text(&place), "nanosleep") || strstr(place.data, "do_wait") ||
	       strstr(place.data, "pipe_");
}

/* If the process waits for events, how often it has gone to sleep. */
static int64_t naps(pid_t pid)
{
	static const char label[] = "\nvoluntary_ctxt_switches:";
	SBX_FREE char *path = sbx_format("/proc/%d/status", pid);
	SBX_BUF status = { 0 };
	const char *count;

	if (sbx_file_read(AT_FDCWD, path, &status, SBX_KIB(64)) < 0)
		return UNSEEN;
	count = strstr(sbx_buf_text(&status), label);
	if (!count)
		return UNSEEN;
	if (!strstr(status.data, "\nState:\tS") || deaf(pid))
		return BUSY;
	return strtoll(count + strlen(label), NULL, 10);
}

/* A program that answers no ping must stay asleep for `quiet_ms`. */
static bool settle(xcb_window_t window, int quiet_ms, int timeout_ms)
{
	int64_t start_ms = sbx_uptime_ms(), since_ms = start_ms, before = BUSY;

	if (!display_sync() || !window)
		return true;

	bool pinged = ping(window);
	pid_t pid = pinged ? 0 : window_pid(window);

	while (display_pause(LOOK_MS) && window_ordinary(window)) {
		int64_t now_ms = sbx_uptime_ms(), count = pid ? naps(pid) : UNSEEN;

		if (count == BUSY || count != before)
			since_ms = now_ms;
		before = count;
		if (pinged ? last_answer == last_ping
			   : now_ms - since_ms >= (count == UNSEEN ? BLIND_MS : quiet_ms))
			break;
		if (now_ms - start_ms >= timeout_ms)
			return false;
	}
	return true;
}

bool settle_fully(xcb_window_t window)
{
	return settle(window, FULL_QUIET_MS, FULL_TIMEOUT_MS);
}

void settle_briefly(xcb_window_t window)
{
	settle(window, LOOK_MS, BRIEF_TIMEOUT_MS);
}

/*
 * Without a window manager nothing gives a window the keyboard, so we do: to a new one, to one that
 * is clicked, and to the topmost when another goes. With one, we leave all that to it.
 */
#include "desktop.h"

#define FOCUS_TIMEOUT_MS 2000
/* In _NET_ACTIVE_WINDOW: the user asks, and not a program for itself. */
#define SOURCE_PAGER 2

static void raise_window(xcb_window_t window)
{
	xcb_configure_window(display.xcb, window, XCB_CONFIG_WINDOW_STACK_MODE,
			     &(uint32_t){ XCB_STACK_MODE_ABOVE });
}

static void give_keyboard(xcb_window_t window)
{
	xcb_set_input_focus(display.xcb, XCB_INPUT_FOCUS_POINTER_ROOT, window, XCB_CURRENT_TIME);
}

/* Its dialogs stay above it: it may take no input until they are answered. */
static void bring_forward(xcb_window_t window)
{
	struct windows windows;

	windows_list(&windows);
	raise_window(window);
	for (size_t i = windows.count; i--;) {
		SBX_FREE xcb_get_property_reply_t *owner =
			window_property(windows.ids[i], XCB_ATOM_WM_TRANSIENT_FOR, 32);

		if (owner && *(xcb_window_t *)xcb_get_property_value(owner) == window)
			raise_window(windows.ids[i]);
	}
	give_keyboard(window);
}

void focus_restore(void)
{
	SBX_FREE xcb_get_input_focus_reply_t *focus =
		xcb_get_input_focus_reply(display.xcb, xcb_get_input_focus(display.xcb), NULL);
	struct windows windows;

	if (!focus || (focus->focus > XCB_INPUT_FOCUS_POINTER_ROOT && focus->focus != display.root))
		return;
	windows_list(&windows);
	if (windows.count && !windows_managed())
		give_keyboard(windows.ids[0]);
}

void focus_notice(const xcb_generic_event_t *event)
{
	const xcb_map_notify_event_t *map = (const void *)event;

	if (event->response_type == XCB_UNMAP_NOTIFY) {
		focus_restore();
	} else if (event->response_type == XCB_MAP_NOTIFY && window_ordinary(map->window) &&
		   !windows_managed()) {
		raise_window(map->window);
		give_keyboard(map->window);
	}
}

void focus_under_pointer(void)
{
	SBX_FREE xcb_query_pointer_reply_t *pointer = ASK(query_pointer, display.root);

	if (!pointer || !pointer->child || windows_managed() || !window_ordinary(pointer->child) ||
	    pointer->child == window_focused())
		return;
	bring_forward(pointer->child);
}

int desktop_focus(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	xcb_window_t window = (xcb_window_t)sbx_json_integer(request->args, "windowId", 0);
	int64_t deadline_ms = sbx_uptime_ms() + FOCUS_TIMEOUT_MS;
	struct windows windows;

	windows_list(&windows);
	if (!windows_have(&windows, window))
		return sbx_fail(err, SBX_NOT_FOUND, "no window %u is shown", window);
	if (windows_managed())
		window_send(window, true, ATOM_NET_ACTIVE_WINDOW,
			    (xcb_client_message_data_t){ .data32 = { SOURCE_PAGER } });
	else
		bring_forward(window);
	while (window_focused() != window)
		if (sbx_uptime_ms() > deadline_ms || !display_pause(5))
			return sbx_fail(err, SBX_TIMEOUT, "window %u did not get the keyboard",
					window);
	settle_briefly(window);
	sbx_json_set(result, "window", window_describe(window, window, view_of(request)));
	return 0;
}

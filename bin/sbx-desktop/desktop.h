/*
 * The desktop tool, on X11. One call runs at a time and waits for the X server, so that the input
 * of two calls never mixes; only launch goes on in the loop. Whatever other clients of the display
 * have written there, such as titles, is hostile.
 */
#pragma once

#include <xcb/xcb.h>

#include "lib/server.h"

/* The reply to a request that is sent at once. NULL if it failed, as when a window has gone. */
#define ASK(name, ...) xcb_##name##_reply(display.xcb, xcb_##name(display.xcb, __VA_ARGS__), NULL)

#define ATOMS(X)                                   \
	X(WM_STATE, "WM_STATE")                    \
	X(WM_PROTOCOLS, "WM_PROTOCOLS")            \
	X(NET_WM_NAME, "_NET_WM_NAME")             \
	X(NET_WM_PING, "_NET_WM_PING")             \
	X(NET_ACTIVE_WINDOW, "_NET_ACTIVE_WINDOW") \
	X(BOUND_KEYS, "_SBX_BOUND_KEYS")

enum atom {
#define X(constant, name) ATOM_##constant,
	ATOMS(X)
#undef X
};

/* display.c */

extern struct display {
	/* We start the server, and may end it. */
	bool own;
	xcb_connection_t *xcb;
	const xcb_screen_t *screen;
	xcb_window_t root;
	xcb_atom_t atoms[ATOM_BOUND_KEYS + 1];
	/* As of the start of this call. */
	int width, height;
	/* Descriptors can be sent to the server, and its pids are ours. */
	bool local;
} display;

/* It may add to *result. It need not notice that the connection has failed. */
typedef int display_action(struct sbx_request *request, jv *result, struct sbx_error *err);

/* Runs the action, if any, with a display that answers; or fails, and starts afresh next time. */
int display_run(display_action *action, struct sbx_request *request, jv *result,
		struct sbx_error *err);
/* Waits until the server has done all that was sent, and handles events. False if it has gone. */
bool display_sync(void);
/* The same, after sleeping that long or until an event comes. */
bool display_pause(int wait_ms);

/* xvfb.c */

int xvfb_start(struct sbx_error *err);
/* Ends the server that we started or, failing that, the one with this pid. */
void xvfb_end(pid_t found);

/* view.c */

/* The size of the screen as a caller's screenshots show it. */
struct view {
	int width, height;
};

struct view view_of(const struct sbx_request *request);
void view_choose(const struct sbx_request *request, int64_t max_size);
/* Reads a point of the view from two arguments, and gives it on the screen. */
int view_point(const struct sbx_request *request, const char *x, const char *y, xcb_point_t *point,
	       struct sbx_error *err);
/* Adds x and y, for a point of the screen. */
void view_put_point(struct view view, int x, int y, jv *object);
/* Adds x, y, width and height. */
void view_put_area(struct view view, xcb_rectangle_t area, jv *object);

/* screenshot.c and png.c */

display_action desktop_screenshot;
/* The connection has closed, and the server has let go of the memory that we shared. */
void screenshot_forget(void);
/* Spoils `rows`. Each of them is one spare byte, and then red, green and blue for each pixel. */
int png_encode(uint8_t *rows, struct view size, struct sbx_buf *out, struct sbx_error *err);

/* windows.c */

#define WINDOWS_MAX 256

/* Those that programs show, topmost first. Menus and tooltips are not among them. */
struct windows {
	xcb_window_t ids[WINDOWS_MAX];
	size_t count;
	bool truncated;
};

/* Whether a window manager runs. */
bool windows_managed(void);
void windows_list(struct windows *windows);
bool windows_have(const struct windows *windows, xcb_window_t window);
/* Whether it is shown, and a window manager would have a say in it. */
bool window_ordinary(xcb_window_t window);
/* The window of the list that keys go to, or XCB_NONE. */
xcb_window_t window_focused(void);
/* The start of a property, which the caller frees; or NULL. */
xcb_get_property_reply_t *window_property(xcb_window_t window, xcb_atom_t name, uint8_t format);
/* As the server knows it, or 0. */
pid_t window_pid(xcb_window_t window);
/* Sends a message about the window: to the window manager, or else to the window's program. */
void window_send(xcb_window_t window, bool to_manager, enum atom type,
		 xcb_client_message_data_t data);
/* Absent if it has gone. */
jv window_describe(xcb_window_t window, xcb_window_t focused, struct view view);
display_action desktop_windows;

/* focus.c */

void focus_notice(const xcb_generic_event_t *event);
/* If no window has the keyboard, the topmost gets it. */
void focus_restore(void);
/* Before a button goes down. */
void focus_under_pointer(void);
display_action desktop_focus;

/* settle.c */

void settle_notice(const xcb_generic_event_t *event);
/* Waits until the window's program has handled all that was sent to it. False if it has not. */
bool settle_fully(xcb_window_t window);
/* After input, so that the next call sees its effect. A busy program is not waited for. */
void settle_briefly(xcb_window_t window);

/* keymap.c */

struct stroke {
	xcb_keycode_t key;
	bool shifted;
};

/* Reads the keyboard's map, and sets Caps Lock and a second layout aside until keymap_close(). */
int keymap_open(struct sbx_error *err);
void keymap_close(void);
/* Brings Caps Lock back now, for its own key to change. */
void keymap_keep_caps_lock(void);
/*
 * Finds or binds keys for as many of the symbols as there are keys for, and returns how many, or
 * -1. The strokes hold until the next call.
 */
int keymap_resolve(const xcb_keysym_t *symbols, int count, struct stroke *strokes,
		   struct sbx_error *err);
void keymap_press(struct stroke stroke, bool down);

/* chord.c */

#define CHORD_MAX 8

/* Keys that go down in this order, and come up in the other. */
struct chord {
	xcb_keysym_t symbols[CHORD_MAX];
	struct stroke strokes[CHORD_MAX];
	int count;
};

/* Takes the next character off valid UTF-8. XCB_NO_SYMBOL for a control that no key types. */
xcb_keysym_t chord_next_symbol(const char **text);
/* Adds the keys of a text such as "ctrl+shift+t". */
int chord_parse(struct chord *chord, const char *text, struct sbx_error *err);
/* Between keymap_open() and keymap_close(). */
int chord_resolve(struct chord *chord, struct sbx_error *err);
void chord_press(const struct chord *chord, bool down);

/* input.c */

void input_send(uint8_t type, uint8_t detail);
/* Lets go of what a call that was cut short may have left down. */
void input_release_all(void);
display_action desktop_move, desktop_click, desktop_drag, desktop_scroll, desktop_type, desktop_key;

/* launch.c */

sbx_handler desktop_launch;
/* Fails with not_found or permission_denied unless execvp() would find a program to run. */
int program_check(const char *name, struct sbx_error *err);

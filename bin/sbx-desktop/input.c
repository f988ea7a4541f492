/*
 * The pointer and the keyboard, through XTEST. A call is checked whole before any of it is sent,
 * and between a press and its release nothing can fail but the connection.
 */
#include <xcb/xtest.h>

#include "desktop.h"

enum button {
	LEFT = 1,
	MIDDLE,
	RIGHT,
	WHEEL_UP,
	WHEEL_DOWN,
	WHEEL_LEFT,
	WHEEL_RIGHT,
	BACK,
	FORWARD
};

/* Programs tell a drag from a click by the moves on the way, and drop those that come at once. */
#define DRAG_STEPS 12
#define DRAG_STEP_MS 8
#define BATCH_MAX 256

void input_send(uint8_t type, uint8_t detail)
{
	xcb_test_fake_input(display.xcb, type, detail, XCB_CURRENT_TIME, XCB_NONE, 0, 0, 0);
}

void input_release_all(void)
{
	SBX_FREE xcb_query_keymap_reply_t *down =
		xcb_query_keymap_reply(display.xcb, xcb_query_keymap(display.xcb), NULL);

	for (int key = 0; down && key <= UINT8_MAX; key++)
		if (down->keys[key / 8] & 1 << key % 8)
			input_send(XCB_KEY_RELEASE, (uint8_t)key);
	/* The server drops the release of a button that is up. */
	for (int button = LEFT; button <= FORWARD; button++)
		input_send(XCB_BUTTON_RELEASE, (uint8_t)button);
}

static void move_to(int x, int y)
{
	xcb_test_fake_input(display.xcb, XCB_MOTION_NOTIFY, false, XCB_CURRENT_TIME, display.root,
			    (int16_t)x, (int16_t)y, 0);
}

static void click(enum button button, int64_t count)
{
	while (count-- > 0) {
		input_send(XCB_BUTTON_PRESS, button);
		input_send(XCB_BUTTON_RELEASE, button);
	}
}

static enum button button_of(jv args)
{
	static const char *const names[] = { [LEFT] = "left",
					     [MIDDLE] = "middle",
					     [RIGHT] = "right",
					     [BACK] = "back",
					     [FORWARD] = "forward" };

	for (int button = LEFT; button <= FORWARD; button++)
		if (sbx_equal(names[button], sbx_json_text(args, "button") ?: "left"))
			return button;
	return LEFT;
}

static int hold(struct chord *chord, struct sbx_error *err)
{
	if (!chord->count)
		return 0;
	if (keymap_open(err) < 0)
		return -1;
	if (chord_resolve(chord, err) < 0) {
		keymap_close();
		return -1;
	}
	chord_press(chord, true);
	return 0;
}

static int finish(const struct chord *held)
{
	chord_press(held, false);
	if (held->count)
		keymap_close();
	settle_briefly(window_focused());
	return 0;
}

/* Goes to x and y, and holds the modifiers until finish(). */
static int begin(struct sbx_request *request, struct chord *held, xcb_point_t *point,
		 struct sbx_error *err)
{
	if (view_point(request, "x", "y", point, err) < 0)
		return -1;
	SBX_JSON_EACH(each, sbx_json_get(request->args, "modifiers"))
		if (chord_parse(held, sbx_json_as_text(each.value), err) < 0)
			return -1;
	if (hold(held, err) < 0)
		return -1;
	move_to(point->x, point->y);
	return 0;
}

int desktop_move(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	struct chord held = { 0 };

	(void)result;
	return begin(request, &held, &(xcb_point_t){ 0 }, err) < 0 ? -1 : finish(&held);
}

int desktop_click(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	struct chord held = { 0 };

	(void)result;
	if (begin(request, &held, &(xcb_point_t){ 0 }, err) < 0)
		return -1;
	focus_under_pointer();
	click(button_of(request->args), sbx_json_integer(request->args, "count", 1));
	return finish(&held);
}

int desktop_scroll(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	int64_t dx = sbx_json_integer(request->args, "dx", 0);
	int64_t dy = sbx_json_integer(request->args, "dy", 0);
	struct chord held = { 0 };

	(void)result;
	if (!dx && !dy)
		return sbx_fail(err, SBX_INVALID_REQUEST, "give dx or dy, in notches of the wheel");
	if (begin(request, &held, &(xcb_point_t){ 0 }, err) < 0)
		return -1;
	click(dy < 0 ? WHEEL_UP : WHEEL_DOWN, llabs(dy));
	click(dx < 0 ? WHEEL_LEFT : WHEEL_RIGHT, llabs(dx));
	return finish(&held);
}

static void linger(int wait_ms)
{
	int64_t end_ms = sbx_uptime_ms() + wait_ms;

	while (sbx_uptime_ms() < end_ms && display_pause(DRAG_STEP_MS))
		;
}

int desktop_drag(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	enum button button = button_of(request->args);
	struct chord held = { 0 };
	xcb_point_t from, to;

	(void)result;
	if (view_point(request, "toX", "toY", &to, err) < 0 ||
	    begin(request, &held, &from, err) < 0)
		return -1;
	focus_under_pointer();
	input_send(XCB_BUTTON_PRESS, button);
	for (int step = 1; step <= DRAG_STEPS; step++) {
		linger(DRAG_STEP_MS);
		move_to(from.x + (to.x - from.x) * step / DRAG_STEPS,
			from.y + (to.y - from.y) * step / DRAG_STEPS);
	}
	settle_briefly(window_focused());
	input_send(XCB_BUTTON_RELEASE, button);
	return finish(&held);
}

int desktop_key(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	struct chord chord = { 0 };

	(void)result;
	if (chord_parse(&chord, sbx_json_text(request->args, "key"), err) < 0 ||
	    hold(&chord, err) < 0)
		return -1;
	/* The modifiers stay down, as for alt+Tab, and the last key repeats. */
	for (int64_t i = sbx_json_integer(request->args, "count", 1); i > 1; i--) {
		keymap_press(chord.strokes[chord.count - 1], false);
		keymap_press(chord.strokes[chord.count - 1], true);
	}
	linger((int)sbx_json_integer(request->args, "holdMs", 0));
	return finish(&chord);
}

static int type_symbols(const xcb_keysym_t *symbols, int count, struct sbx_error *err)
{
	struct stroke strokes[BATCH_MAX];

	for (int done = 0, batch; done < count && display_sync(); done += batch) {
		batch = keymap_resolve(symbols + done, SBX_MIN(count - done, BATCH_MAX), strokes,
				       err);
		if (batch < 0)
			return sbx_wrap(err, "typed %d of %d characters", done, count);
		for (int i = 0; i < batch; i++) {
			keymap_press(strokes[i], true);
			keymap_press(strokes[i], false);
		}
		settle_briefly(window_focused());
	}
	return 0;
}

int desktop_type(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	const char *text = sbx_json_text(request->args, "text");
	SBX_FREE xcb_keysym_t *symbols = sbx_alloc((strlen(text) + 1) * sizeof(*symbols));
	struct windows windows;
	int count = 0, status;

	(void)result;
	while (*text) {
		symbols[count] = chord_next_symbol(&text);
		if (!symbols[count++])
			return sbx_fail(
				err, SBX_INVALID_REQUEST,
				"character %d is a control; press such keys with desktop.key",
				count);
	}
	windows_list(&windows);
	if (!windows.count && !windows_managed())
		return sbx_fail(err, SBX_NOT_FOUND, "there is no window to type into");
	if (keymap_open(err) < 0)
		return -1;
	status = type_symbols(symbols, count, err);
	keymap_close();
	return status;
}

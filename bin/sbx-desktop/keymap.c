/*
 * Which key gives which symbol. One that the keyboard lacks is bound to a key that has none.
 *
 * An event names only the key, and a program asks what it means when it gets round to it. So a
 * binding is never undone, and is replaced only once the program that was last typed at has
 * caught up. The keys that are ours are noted on the root window, where a successor finds them.
 */
#include <xcb/xkb.h>
#include <xkbcommon/xkbcommon-keysyms.h>

#include "desktop.h"

#define KEYS 256
/* Toolkits take key 8, which is the kernel's 0, for no key at all. */
#define FIRST_KEY 9

static struct {
	/* Without Shift and with it. */
	xcb_keysym_t symbols[KEYS][2];
	/* What we bound to each. */
	xcb_keysym_t bound[KEYS];
	bool spare[KEYS];
	struct stroke shift;
	uint8_t caps_lock, group;
} map;

/* Where the last keys went, and whether it is known to have handled them. */
static xcb_window_t reader;
static bool caught_up;

static bool find(xcb_keysym_t symbol, struct stroke *stroke)
{
	/* In the order of the keys: the main block comes before those that few keyboards have. */
	for (int key = FIRST_KEY; key < KEYS; key++)
		for (int level = 0; level < 2; level++)
			if (map.symbols[key][level] == symbol) {
				*stroke = (struct stroke){ (xcb_keycode_t)key, level };
				return true;
			}
	return false;
}

static int read_map(struct sbx_error *err)
{
	const xcb_setup_t *setup = xcb_get_setup(display.xcb);
	int first = SBX_MAX(setup->min_keycode, FIRST_KEY), count = setup->max_keycode - first + 1;
	SBX_FREE xcb_get_keyboard_mapping_reply_t *reply = ASK(get_keyboard_mapping, first, count);
	SBX_FREE xcb_get_property_reply_t *noted =
		window_property(display.root, display.atoms[ATOM_BOUND_KEYS], 32);
	int width = reply ? reply->keysyms_per_keycode : 0;

	memset(&map, 0, sizeof(map));
	if (width < 2 || xcb_get_keyboard_mapping_keysyms_length(reply) < count * width)
		return sbx_fail(err, SBX_UNSUPPORTED, "the X server gives no map of its keyboard");
	if (noted && noted->value_len == KEYS)
		memcpy(map.bound, xcb_get_property_value(noted), sizeof(map.bound));
	for (int key = first; key < first + count; key++) {
		const xcb_keysym_t *row =
			xcb_get_keyboard_mapping_keysyms(reply) + (ptrdiff_t)(key - first) * width;
		bool empty = true;

		for (int i = 0; i < width; i++)
			empty &= row[i] == XCB_NO_SYMBOL;
		memcpy(map.symbols[key], row, sizeof(map.symbols[key]));
		map.spare[key] = empty || (row[0] && row[0] == map.bound[key]);
	}
	if (!find(XKB_KEY_Shift_L, &map.shift))
		return sbx_fail(err, SBX_UNSUPPORTED, "the keyboard has no Shift key");
	return 0;
}

static void set_locks(uint8_t caps_lock, uint8_t group)
{
	xcb_xkb_latch_lock_state(display.xcb, XCB_XKB_ID_USE_CORE_KBD, map.caps_lock, caps_lock,
				 map.group != 0, group, 0, false, 0);
}

int keymap_open(struct sbx_error *err)
{
	/* The server shows the map of the keyboard that was last used: make that XTEST's. */
	input_send(XCB_KEY_RELEASE, xcb_get_setup(display.xcb)->min_keycode);
	if (read_map(err) < 0)
		return -1;

	SBX_FREE xcb_xkb_get_state_reply_t *state = ASK(xkb_get_state, XCB_XKB_ID_USE_CORE_KBD);

	map.caps_lock = state ? state->lockedMods & XCB_MOD_MASK_LOCK : 0;
	map.group = state ? state->lockedGroup : 0;
	set_locks(0, 0);
	return 0;
}

void keymap_close(void)
{
	set_locks(map.caps_lock, map.group);
}

void keymap_keep_caps_lock(void)
{
	set_locks(map.caps_lock, 0);
	map.caps_lock = 0;
}

/* An empty key if there is one, or else one of ours; or 0. */
static xcb_keycode_t choose_spare(const bool *taken)
{
	xcb_keycode_t chosen = 0;

	for (int key = FIRST_KEY; key < KEYS; key++)
		if (map.spare[key] && !taken[key] && (!chosen || !map.symbols[key][0]))
			chosen = (xcb_keycode_t)key;
	return chosen;
}

/* On both levels, or a capital would be taken for its small letter. */
static void bind_key(xcb_keycode_t key, xcb_keysym_t symbol)
{
	map.bound[key] = map.symbols[key][0] = map.symbols[key][1] = symbol;
	xcb_change_property(display.xcb, XCB_PROP_MODE_REPLACE, display.root,
			    display.atoms[ATOM_BOUND_KEYS], XCB_ATOM_CARDINAL, 32, KEYS, map.bound);
	xcb_change_keyboard_mapping(display.xcb, 1, key, 2, map.symbols[key]);
}

/* Events that the reader has yet to handle may name a key that is bound already. */
static int make_way(xcb_keycode_t key, struct sbx_error *err)
{
	bool reused = map.symbols[key][0];

	if (reused && !caught_up && !settle_fully(reader)) {
		reader = window_focused();
		return sbx_fail(err, SBX_TIMEOUT, "the program does not read its keys");
	}
	caught_up |= reused;
	return 0;
}

int keymap_resolve(const xcb_keysym_t *symbols, int count, struct stroke *strokes,
		   struct sbx_error *err)
{
	bool taken[KEYS] = { 0 };
	int done;

	caught_up = false;
	for (done = 0; done < count; done++) {
		if (!find(symbols[done], &strokes[done])) {
			strokes[done] = (struct stroke){ choose_spare(taken) };
			if (!strokes[done].key)
				break;
			if (make_way(strokes[done].key, err) < 0)
				return -1;
			bind_key(strokes[done].key, symbols[done]);
		}
		taken[strokes[done].key] = true;
	}
	if (count && !done)
		return sbx_fail(err, SBX_UNSUPPORTED, "the keyboard has no spare key to bind");
	reader = window_focused();
	return done;
}

void keymap_press(struct stroke stroke, bool down)
{
	if (stroke.shifted && down)
		input_send(XCB_KEY_PRESS, map.shift.key);
	input_send(down ? XCB_KEY_PRESS : XCB_KEY_RELEASE, stroke.key);
	if (stroke.shifted && !down)
		input_send(XCB_KEY_RELEASE, map.shift.key);
}

/* Keys by name, as X11, the web and people spell them, and keys that are held together. */
#include <ctype.h>
#include <xkbcommon/xkbcommon.h>

#include "desktop.h"
#include "lib/text.h"

/* X11's own names need no entry. Those that are here anyway are offered for a misspelling. */
static const struct {
	const char *name;
	xcb_keysym_t symbol;
} names[] = {
	{ "ctrl", XKB_KEY_Control_L },	   { "control", XKB_KEY_Control_L },
	{ "shift", XKB_KEY_Shift_L },	   { "alt", XKB_KEY_Alt_L },
	{ "option", XKB_KEY_Alt_L },	   { "super", XKB_KEY_Super_L },
	{ "meta", XKB_KEY_Super_L },	   { "cmd", XKB_KEY_Super_L },
	{ "win", XKB_KEY_Super_L },	   { "enter", XKB_KEY_Return },
	{ "return", XKB_KEY_Return },	   { "esc", XKB_KEY_Escape },
	{ "escape", XKB_KEY_Escape },	   { "del", XKB_KEY_Delete },
	{ "delete", XKB_KEY_Delete },	   { "backspace", XKB_KEY_BackSpace },
	{ "ins", XKB_KEY_Insert },	   { "space", XKB_KEY_space },
	{ "pageup", XKB_KEY_Prior },	   { "pagedown", XKB_KEY_Next },
	{ "pgup", XKB_KEY_Prior },	   { "pgdn", XKB_KEY_Next },
	{ "arrowup", XKB_KEY_Up },	   { "arrowdown", XKB_KEY_Down },
	{ "arrowleft", XKB_KEY_Left },	   { "arrowright", XKB_KEY_Right },
	{ "capslock", XKB_KEY_Caps_Lock }, { "numlock", XKB_KEY_Num_Lock },
	{ "printscreen", XKB_KEY_Print },  { "contextmenu", XKB_KEY_Menu },
};

#define UNICODE_SYMBOLS 0x01000000

xcb_keysym_t chord_next_symbol(const char **text)
{
	const uint8_t *at = (const uint8_t *)*text;
	int more = (*at >= 0xc0) + (*at >= 0xe0) + (*at >= 0xf0);
	uint32_t code = more ? *at & 0x3f >> more : *at;

	for (at++; more--; at++)
		code = code << 6 | (*at & 0x3f);
	if (code == '\r' && *at == '\n')
		at++;
	*text = (const char *)at;
	if (code == '\r' || code == '\n')
		return XKB_KEY_Return;
	if (code == '\t')
		return XKB_KEY_Tab;
	if (code < 0x20 || (code >= 0x7f && code < 0xa0))
		return XCB_NO_SYMBOL;
	/* Not the older symbols of other scripts, which toolkits turn into text by differing
	 * tables. */
	return code < 0x100 ? code : UNICODE_SYMBOLS | code;
}

static xcb_keysym_t symbol_named(const char *name, bool alone)
{
	const char *rest = name;
	xcb_keysym_t symbol = *name ? chord_next_symbol(&rest) : XCB_NO_SYMBOL;

	/* Who writes Ctrl+C does not mean Shift as well. */
	if (!*rest)
		return !alone && symbol < 0x80 ? (xcb_keysym_t)tolower((int)symbol) : symbol;
	for (size_t i = 0; i < SBX_COUNT(names); i++)
		if (strcasecmp(name, names[i].name) == 0)
			return names[i].symbol;
	return xkb_keysym_from_name(name, XKB_KEYSYM_NO_FLAGS)
		       ?: xkb_keysym_from_name(name, XKB_KEYSYM_CASE_INSENSITIVE);
}

static int fail_unknown(const char *name, struct sbx_error *err)
{
	struct sbx_nearest nearest = { name };

	for (size_t i = 0; i < SBX_COUNT(names); i++)
		sbx_nearest_offer(&nearest, names[i].name);
	return sbx_nearest_fail(&nearest, "key", err);
}

int chord_parse(struct chord *chord, const char *text, struct sbx_error *err)
{
	for (const char *at = text;; at++) {
		/* A plus where a name should start is the key of that name. */
		int size = *at ? 1 + (int)strcspn(at + 1, "+") : 0;
		SBX_FREE char *word = sbx_format("%.*s", size, at);
		SBX_FREE char *name = size == 1 ? sbx_strdup(word) : sbx_text_trimmed(word);
		xcb_keysym_t symbol = symbol_named(name, !chord->count);

		if (!*name)
			return sbx_fail(err, SBX_INVALID_REQUEST, "a key's name is missing");
		if (!symbol)
			return fail_unknown(name, err);
		if (chord->count == CHORD_MAX)
			return sbx_fail(err, SBX_INVALID_REQUEST, "more than %d keys at once",
					CHORD_MAX);
		chord->symbols[chord->count++] = symbol;
		at += size;
		if (!*at)
			return 0;
	}
}

int chord_resolve(struct chord *chord, struct sbx_error *err)
{
	int found = keymap_resolve(chord->symbols, chord->count, chord->strokes, err);

	if (found < 0)
		return -1;
	if (found < chord->count)
		return sbx_fail(err, SBX_UNSUPPORTED,
				"the keyboard has too few spare keys to bind");
	for (int i = 0; i < chord->count; i++)
		if (chord->symbols[i] == XKB_KEY_Caps_Lock)
			keymap_keep_caps_lock();
	return 0;
}

void chord_press(const struct chord *chord, bool down)
{
	for (int i = 0; i < chord->count; i++)
		keymap_press(chord->strokes[down ? i : chord->count - 1 - i], down);
}

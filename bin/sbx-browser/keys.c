/* Text and the names of keys, as the events of a US keyboard. */
#include <ctype.h>
#include <strings.h>

#include "bin/sbx-browser/element.h"

/* Beyond this many bytes, text arrives at once, as if pasted. */
#define KEYED_TEXT_MAX 256

#define VIRTUAL_INSERT 45

enum { ALT = 1, CONTROL = 2, META = 4, SHIFT = 8 };

struct key {
	char key[16], code[16];
	int virtual_code;
	char text[8];
	/* The modifier that it is, and whether it takes Shift to type. */
	int modifier;
	bool shifted;
};

static const struct key named_keys[] = {
	{ "Alt", "AltLeft", 18, "", ALT },
	{ "Control", "ControlLeft", 17, "", CONTROL },
	{ "Meta", "MetaLeft", 91, "", META },
	{ "Shift", "ShiftLeft", 16, "", SHIFT },
	{ "ArrowDown", "ArrowDown", 40 },
	{ "ArrowLeft", "ArrowLeft", 37 },
	{ "ArrowRight", "ArrowRight", 39 },
	{ "ArrowUp", "ArrowUp", 38 },
	{ "Backspace", "Backspace", 8 },
	{ "ContextMenu", "ContextMenu", 93 },
	{ "Delete", "Delete", 46 },
	{ "End", "End", 35 },
	{ "Enter", "Enter", 13, "\r" },
	{ "Escape", "Escape", 27 },
	{ "Home", "Home", 36 },
	{ "Insert", "Insert", 45 },
	{ "PageDown", "PageDown", 34 },
	{ "PageUp", "PageUp", 33 },
	{ "Tab", "Tab", 9 },
};

static const char *const synonyms[][2] = {
	{ "Cmd", "Meta" },     { "ControlOrMeta", "Control" },
	{ "Ctrl", "Control" }, { "Down", "ArrowDown" },
	{ "Esc", "Escape" },   { "Left", "ArrowLeft" },
	{ "Return", "Enter" }, { "Right", "ArrowRight" },
	{ "Space", " " },      { "Up", "ArrowUp" },
};

static const struct {
	char plain, shifted;
	const char *code;
	int virtual_code;
} marks[] = {
	{ ' ', ' ', "Space", 32 },	   { ';', ':', "Semicolon", 186 },
	{ '=', '+', "Equal", 187 },	   { ',', '<', "Comma", 188 },
	{ '-', '_', "Minus", 189 },	   { '.', '>', "Period", 190 },
	{ '/', '?', "Slash", 191 },	   { '`', '~', "Backquote", 192 },
	{ '[', '{', "BracketLeft", 219 },  { '\\', '|', "Backslash", 220 },
	{ ']', '}', "BracketRight", 221 }, { '\'', '"', "Quote", 222 },
};

static const char shifted_digits[] = ")!@#$%^&*(";

/* Of valid UTF-8. */
static size_t character_size(const char *text)
{
	size_t size = 1;

	while ((text[size] & 0xc0) == 0x80)
		size++;
	return size;
}

/* A character that the keyboard lacks has its text, and no code. */
static struct key character_key(const char *character, bool shift)
{
	unsigned char c = *character;
	const char *digit = strchr(shifted_digits, c);
	struct key key = { 0 };

	memcpy(key.text, character, character_size(character));
	if (isalpha(c)) {
		key.virtual_code = toupper(c);
		key.shifted = isupper(c);
		snprintf(key.code, sizeof(key.code), "Key%c", key.virtual_code);
		key.text[0] = (char)(shift ? key.virtual_code : c);
	} else if (isdigit(c) || digit) {
		key.virtual_code = digit ? '0' + (int)(digit - shifted_digits) : c;
		key.shifted = digit;
		snprintf(key.code, sizeof(key.code), "Digit%c", key.virtual_code);
		if (shift)
			key.text[0] = shifted_digits[key.virtual_code - '0'];
	}
	for (size_t i = 0; i < SBX_COUNT(marks); i++) {
		if (*character != marks[i].plain && *character != marks[i].shifted)
			continue;
		key.virtual_code = marks[i].virtual_code;
		key.shifted = *character != marks[i].plain;
		snprintf(key.code, sizeof(key.code), "%s", marks[i].code);
		if (shift)
			key.text[0] = marks[i].shifted;
	}
	memcpy(key.key, key.text, sizeof(key.text));
	return key;
}

static int key_find(const char *name, bool shift, struct key *key, struct sbx_error *err)
{
	struct sbx_nearest nearest = { name };

	for (size_t i = 0; i < SBX_COUNT(synonyms); i++)
		if (!strcasecmp(name, synonyms[i][0]))
			name = synonyms[i][1];
	if (*name && !iscntrl((unsigned char)*name) && !name[character_size(name)]) {
		*key = character_key(name, shift);
		return 0;
	}
	for (size_t i = 0; i < SBX_COUNT(named_keys); i++) {
		*key = named_keys[i];
		if (!strcasecmp(name, key->key))
			return 0;
		sbx_nearest_offer(&nearest, named_keys[i].key);
	}
	for (int number = 1; number <= 12; number++) {
		*key = (struct key){ .virtual_code = 111 + number };
		snprintf(key->key, sizeof(key->key), "F%d", number);
		memcpy(key->code, key->key, sizeof(key->code));
		if (!strcasecmp(name, key->key))
			return 0;
	}
	return sbx_nearest_fail(&nearest, "key", err);
}

static void add_key_event(jv *events, const struct key *key, int modifiers, bool down)
{
	bool types = down && *key->text && !(modifiers & ~SHIFT);
	const char *type = types ? "keyDown" : down ? "rawKeyDown" : "keyUp";
	jv params = SBX_OBJECT({ "type", jv_string(type) }, { "key", jv_string(key->key) },
			       { "code", jv_string(key->code) },
			       { "windowsVirtualKeyCode", jv_number(key->virtual_code) },
			       { "modifiers", jv_number(modifiers | (key->shifted ? SHIFT : 0)) },
			       { "text", sbx_json_of_text(types ? key->text : NULL) });

	input_add(events, "Input.dispatchKeyEvent", params);
}

static void add_stroke(jv *events, const struct key *key, int modifiers)
{
	add_key_event(events, key, modifiers | key->modifier, true);
	add_key_event(events, key, modifiers, false);
}

int keys_press(jv *events, const char *combination, struct sbx_error *err)
{
	struct key held[4], key;
	size_t count = 0;
	int modifiers = 0;

	/* From the second character on, since "+" is a key too. */
	for (const char *plus; *combination && (plus = strchr(combination + 1, '+'));) {
		SBX_FREE char *name = sbx_format("%.*s", (int)(plus - combination), combination);

		if (key_find(name, false, &key, err) < 0)
			return -1;
		if (!key.modifier || modifiers & key.modifier)
			return sbx_fail(err, SBX_INVALID_REQUEST,
					"only Alt, Control, Meta and Shift can be held, each once");
		held[count++] = key;
		modifiers |= key.modifier;
		add_key_event(events, &key, modifiers, true);
		combination = plus + 1;
	}
	if (key_find(combination, modifiers & SHIFT, &key, err) < 0)
		return -1;
	/* People write Control+A, and mean no Shift. */
	if (modifiers && !(modifiers & SHIFT) && isupper((unsigned char)*key.text))
		key = character_key((char[]){ (char)tolower(*key.text), 0 }, false);
	add_stroke(events, &key, modifiers);
	while (count--) {
		modifiers &= ~held[count].modifier;
		add_key_event(events, &held[count], modifiers, false);
	}
	return 0;
}

bool keys_would_paste(jv events)
{
	SBX_JSON_EACH(event, events) {
		jv params = sbx_json_get(event.value, "params");
		int64_t code = sbx_json_integer(params, "windowsVirtualKeyCode", 0);
		int64_t modifiers = sbx_json_integer(params, "modifiers", 0);

		if ((code == 'V' && modifiers & (CONTROL | META)) ||
		    (code == VIRTUAL_INSERT && modifiers & SHIFT))
			return true;
	}
	return false;
}

static void add_paste(jv *events, const char *text, size_t size)
{
	input_add(events, "Input.insertText",
		  SBX_OBJECT({ "text", jv_string_sized(text, (int)size) }));
}

void keys_type(jv *events, const char *text, size_t size)
{
	struct sbx_error unused;

	if (size > KEYED_TEXT_MAX) {
		add_paste(events, text, size);
		return;
	}
	for (const char *at = text; at < text + size; at += character_size(at)) {
		if (*at == '\n') {
			keys_press(events, "Enter", &unused);
		} else if (!iscntrl((unsigned char)*at)) {
			struct key key = character_key(at, false);

			add_stroke(events, &key, 0);
		} else if (*at != '\r' || at[1] != '\n') {
			/* The Tab key would leave the field. */
			add_paste(events, at, 1);
		}
	}
}

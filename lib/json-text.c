/*
 * JSON to and from text. Trusts no text.
 *
 * libjq parses, after one pass of ours for what it would repair or allow in silence. Printing is
 * ours: libjq's goes a character at a time, and lets C1 controls through to a terminal.
 */
#include <inttypes.h>
#include <math.h>

#include "lib/json.h"
#include "lib/limits.h"
#include "lib/text.h"

#define ROOM_BYTES 512
#define ROOM_VALUES 8

/* The offset of the quote that ends the string whose content starts at `at`. */
static size_t string_end(const char *text, size_t size, size_t at)
{
	for (const char *quote; at < size && (quote = memchr(text + at, '"', size - at));) {
		size_t end = (size_t)(quote - text), escapes = 0;

		while (end - escapes > at && text[end - escapes - 1] == '\\')
			escapes++;
		if (escapes % 2 == 0)
			return end;
		at = end + 1;
	}
	return size;
}

static bool follows_value(const char *text, size_t at)
{
	while (at && strchr(" \t\r\n", text[at - 1]))
		at--;
	return at && !strchr("[{,:", text[at - 1]);
}

/* Stops at a string that lacks a comma or a colon before it, and gives its offset in *stray. */
static int check_shape(const char *text, size_t size, long values, size_t *stray,
		       struct sbx_error *err)
{
	long depth = 0;

	for (size_t at = 0; at < size; at++) {
		char c = text[at];

		if (c == '"' && depth > 0 && follows_value(text, at)) {
			*stray = at;
			break;
		}
		if (c == '"')
			at = string_end(text, size, at + 1);
		else if (c == '\0')
			return sbx_fail(err, SBX_INVALID_REQUEST, "not JSON: NUL at byte %zu", at);
		else if (c == ']' || c == '}')
			depth--;
		else if ((c == '[' || c == '{') && ++depth > SBX_DEPTH_MAX)
			return sbx_fail(err, SBX_LIMIT_EXCEEDED,
					"JSON nested deeper than %d levels", SBX_DEPTH_MAX);
		else if ((c == ',' || c == '[' || c == '{') && ++values > SBX_VALUES_MAX)
			return sbx_fail(err, SBX_LIMIT_EXCEEDED, "JSON of more than %d values",
					SBX_VALUES_MAX);
	}
	return 0;
}

int sbx_json_parse(const char *text, size_t size, jv *value, struct sbx_error *err)
{
	size_t valid = sbx_utf8_span(text, size), stray = 0;
	SBX_FREE char *shortened = NULL;

	if (valid < size)
		return sbx_fail(err, SBX_INVALID_REQUEST, "not UTF-8 at byte %zu", valid);
	if (check_shape(text, size, 0, &stray, err) < 0)
		return -1;
	/* libjq 1.6 leaks a stray string. Of a number in its place it has the same to say. */
	if (stray)
		shortened = sbx_format("%.*s 0 ", (int)stray, text);
	*value = stray ? jv_parse(shortened) : jv_parse_sized(text, (int)size);
	if (jv_is_valid(*value))
		return 0;

	SBX_JSON complaint = jv_invalid_get_msg(sbx_json_take(value));
	const char *message = sbx_json_as_text(complaint) ?: "";
	const char *quoted = strstr(message, " (while parsing") ?: message + strlen(message);

	return sbx_fail(err, SBX_INVALID_REQUEST, "not JSON: %.*s", (int)(quoted - message),
			message);
}

int sbx_json_check_room(jv value, size_t size, size_t line_max, struct sbx_error *err)
{
	SBX_BUF text = { 0 };

	/* No text grows more than fivefold: 1e15 does. */
	if (size < SBX_VALUES_MAX && size < line_max / 6)
		return 0;
	sbx_json_print(&text, value);
	if (text.size + ROOM_BYTES > line_max)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "a line is longer than %zu MiB",
				line_max >> 20);
	return check_shape(text.data, text.size, ROOM_VALUES, &(size_t){ 0 }, err);
}

static void print_escape(struct sbx_buf *out, unsigned char c)
{
	static const char plain[] = "\"\\\n\r\t";
	const char *known = c ? strchr(plain, c) : NULL;
	char escape[8] = "\\u00";

	if (known)
		escape[1] = "\"\\nrt"[known - plain];
	else
		sbx_hex_encode(escape + 4, &c, 1);
	sbx_buf_add(out, escape, known ? 2 : 6);
}

static void print_string(struct sbx_buf *out, const char *text, size_t size)
{
	const unsigned char *bytes = (const unsigned char *)text;
	size_t printed = 0;

	sbx_buf_add(out, "\"", 1);
	for (size_t at = 0; at < size; at++) {
		unsigned char c = bytes[at];
		bool c1 = c == 0xc2 && bytes[at + 1] < 0xa0;

		if (c >= ' ' && c != '"' && c != '\\' && !c1)
			continue;
		sbx_buf_add(out, text + printed, at - printed);
		at += c1;
		print_escape(out, bytes[at]);
		printed = at + 1;
	}
	sbx_buf_add(out, text + printed, size - printed);
	sbx_buf_add(out, "\"", 1);
}

static void print_number(struct sbx_buf *out, double number)
{
	char digits[24];

	if (number >= -0x1p53 && number <= 0x1p53 && number == (double)(int64_t)number) {
		snprintf(digits, sizeof(digits), "%" PRId64, (int64_t)number);
		sbx_buf_add_text(out, digits);
	} else {
		SBX_JSON text = jv_dump_string(isnan(number) ? jv_null() : jv_number(number), 0);

		sbx_buf_add_text(out, sbx_json_as_text(text));
	}
}

static void print_comma(struct sbx_buf *out)
{
	if (out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[')
		sbx_buf_add(out, ",", 1);
}

static void print_key(struct sbx_buf *out, const char *key, size_t size)
{
	print_comma(out);
	print_string(out, key, size);
	sbx_buf_add(out, ":", 1);
}

void sbx_json_put(struct sbx_buf *out, const char *key, jv value)
{
	if (!jv_is_valid(value))
		return;
	print_key(out, key, strlen(key));
	sbx_json_print(out, value);
}

void sbx_json_put_text(struct sbx_buf *out, const char *key, const char *text)
{
	if (!text)
		return;
	print_key(out, key, strlen(key));
	print_string(out, text, strlen(text));
}

void sbx_json_put_all(struct sbx_buf *out, jv object, const char *except)
{
	SBX_JSON_EACH(member, object) {
		if (except && sbx_equal(member.key, except))
			continue;
		if (member.key)
			print_key(out, member.key, member.key_size);
		else
			print_comma(out);
		sbx_json_print(out, member.value);
	}
}

static void print_members(struct sbx_buf *out, jv container, const char *brackets)
{
	sbx_buf_add(out, brackets, 1);
	sbx_json_put_all(out, container, NULL);
	sbx_buf_add(out, brackets + 1, 1);
}

void sbx_json_print(struct sbx_buf *out, jv value)
{
	switch (jv_get_kind(value)) {
	case JV_KIND_OBJECT:
		print_members(out, value, "{}");
		break;
	case JV_KIND_ARRAY:
		print_members(out, value, "[]");
		break;
	case JV_KIND_STRING:
		print_string(out, sbx_json_as_text(value), sbx_json_size(value));
		break;
	case JV_KIND_NUMBER:
		print_number(out, sbx_json_as_number(value, 0));
		break;
	case JV_KIND_TRUE:
		sbx_buf_add_text(out, "true");
		break;
	case JV_KIND_FALSE:
		sbx_buf_add_text(out, "false");
		break;
	default:
		sbx_buf_add_text(out, "null");
	}
}

void sbx_json_write(FILE *file, jv value)
{
	SBX_BUF line = { 0 };

	sbx_json_print(&line, value);
	sbx_buf_add(&line, "\n", 1);
	fwrite(line.data, 1, line.size, file);
}

/* Text helpers. Their input may be anything. */
#include "lib/text.h"

#include <ctype.h>
#include <strings.h>

static size_t announced_size(unsigned char lead)
{
	if (lead < 0x80)
		return 1;
	if (lead < 0xc2 || lead > 0xf4)
		return 0;
	return lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

/* The size of the valid character at the start, or 0. */
static size_t character_size(const char *text, size_t size)
{
	const unsigned char *bytes = (const unsigned char *)text;
	size_t wanted = announced_size(bytes[0]);

	if (wanted > size)
		return 0;
	for (size_t i = 1; i < wanted; i++)
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
	/* Overlong forms, surrogates, and what lies past U+10FFFF. */
	if (wanted > 2 &&
	    ((bytes[0] == 0xe0 && bytes[1] < 0xa0) || (bytes[0] == 0xed && bytes[1] > 0x9f) ||
	     (bytes[0] == 0xf0 && bytes[1] < 0x90) || (bytes[0] == 0xf4 && bytes[1] > 0x8f)))
		return 0;
	return wanted;
}

size_t sbx_utf8_span(const char *bytes, size_t size)
{
	size_t at = 0;

	while (at < size) {
		size_t step = bytes[at] & 0x80 ? character_size(bytes + at, size - at) : 1;

		if (!step)
			break;
		at += step;
	}
	return at;
}

size_t sbx_utf8_whole(const char *bytes, size_t size)
{
	for (size_t back = 1; back <= 3 && back <= size; back++) {
		unsigned char byte = (unsigned char)bytes[size - back];

		if ((byte & 0xc0) != 0x80)
			return announced_size(byte) > back ? size - back : size;
	}
	return size;
}

size_t sbx_utf8_mark(const char *bytes, size_t size)
{
	return size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

int sbx_text_of_file(struct sbx_buf *content)
{
	sbx_buf_drop(content, sbx_utf8_mark(content->data, content->size));
	return strlen(sbx_buf_text(content)) == content->size &&
			       sbx_utf8_span(content->data, content->size) == content->size
		       ? 0
		       : -1;
}

char *sbx_text_printable(const char *text)
{
	size_t size = strlen(text);
	char *copy = sbx_alloc(4 * size + 1), *end = copy;

	for (size_t at = 0; at < size;) {
		unsigned char byte = (unsigned char)text[at];
		size_t step = character_size(text + at, size - at);

		if (!step || iscntrl(byte) ||
		    (byte == 0xc2 && (unsigned char)text[at + 1] < 0xa0)) {
			end += snprintf(end, 5, "\\x%02x", byte);
			at++;
		} else {
			end = mempcpy(end, text + at, step);
			at += step;
		}
	}
	return copy;
}

char *sbx_text_trimmed(const char *text)
{
	size_t size;

	while (isspace((unsigned char)*text))
		text++;
	for (size = strlen(text); size && isspace((unsigned char)text[size - 1]);)
		size--;
	return memcpy(sbx_alloc(size + 1), text, size);
}

size_t sbx_text_distance(const char *a, const char *b)
{
	size_t row[65], a_size = strnlen(a, 64), b_size = strnlen(b, 64);

	for (size_t j = 0; j <= b_size; j++)
		row[j] = j;
	for (size_t i = 0; i < a_size; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < b_size; j++) {
			size_t replace = diagonal + (strncasecmp(a + i, b + j, 1) != 0);
			size_t skip = SBX_MIN(row[j], row[j + 1]) + 1;

			diagonal = row[j + 1];
			row[j + 1] = SBX_MIN(replace, skip);
		}
	}
	return row[b_size];
}

void sbx_base64_encode(struct sbx_buf *out, const char *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	size_t encoded_size = (size + 2) / 3 * 4;
	char *end = sbx_buf_reserve(out, encoded_size);

	for (size_t at = 0; at < size; at += 3) {
		size_t count = SBX_MIN(size - at, 3);
		uint32_t group = 0;

		for (size_t i = 0; i < count; i++)
			group |= (uint32_t)(unsigned char)bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			*end++ = (char)(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
	}
	out->size += encoded_size;
}

static int base64_digit(char c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A';
	if (c >= 'a' && c <= 'z')
		return c - 'a' + 26;
	if (c >= '0' && c <= '9')
		return c - '0' + 52;
	if (c == '+' || c == '-')
		return 62;
	return c == '/' || c == '_' ? 63 : -1;
}

bool sbx_base64_decode(struct sbx_buf *out, const char *text, size_t size)
{
	unsigned group = 0, bits = 0;
	bool padded = false;

	sbx_buf_reserve(out, size / 4 * 3 + 3);
	for (size_t at = 0; at < size; at++) {
		int digit = base64_digit(text[at]);

		padded |= text[at] == '=';
		if (text[at] == '=' || text[at] == '\n' || text[at] == '\r')
			continue;
		if (digit < 0 || padded)
			return false;
		group = group << 6 | (unsigned)digit;
		bits += 6;
		if (bits >= 8) {
			bits -= 8;
			out->data[out->size++] = (char)(group >> bits);
		}
	}
	return bits < 6;
}

void sbx_hex_encode(char *text, const void *bytes, size_t size)
{
	for (const unsigned char *byte = bytes; size--; byte++) {
		*text++ = "0123456789abcdef"[*byte >> 4];
		*text++ = "0123456789abcdef"[*byte & 15];
	}
	*text = '\0';
}

struct unit {
	/* Each between commas. */
	const char *spellings;
	int64_t factor;
};

static bool quantity_parse(const char *text, const struct unit *units, int64_t *quantity)
{
	SBX_FREE char *trimmed = sbx_text_trimmed(text);
	char *suffix, spelling[16];
	double number = strtod(trimmed, &suffix);

	if (suffix == trimmed || suffix != trimmed + strspn(trimmed, "0123456789.") ||
	    strchr(suffix, ','))
		return false;
	snprintf(spelling, sizeof(spelling), ",%.12s,", suffix + strspn(suffix, " "));
	for (; units->spellings; units++) {
		double product = number * (double)units->factor;

		/* JSON numbers are exact up to 2^53. */
		if (strcasestr(units->spellings, spelling) && product < 0x1p53) {
			*quantity = (int64_t)(product + 0.5);
			return true;
		}
	}
	return false;
}

bool sbx_size_parse(const char *text, int64_t *bytes)
{
	static const struct unit units[] = {
		{ ",,b,", 1 },
		{ ",k,kb,ki,kib,", SBX_KIB(1) },
		{ ",m,mb,mi,mib,", SBX_MIB(1) },
		{ ",g,gb,gi,gib,", SBX_GIB(1) },
		{ ",t,tb,ti,tib,", SBX_GIB(1024) },
		{ 0 },
	};

	return quantity_parse(text, units, bytes);
}

bool sbx_duration_parse(const char *text, int64_t *ms)
{
	static const struct unit units[] = {
		{ ",ms,", 1 },
		{ ",,s,sec,", SBX_SECONDS(1) },
		{ ",m,min,", SBX_SECONDS(60) },
		{ ",h,", SBX_HOURS(1) },
		{ ",d,", SBX_DAYS(1) },
		{ 0 },
	};

	return quantity_parse(text, units, ms);
}

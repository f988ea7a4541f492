/* Reads WWW-Authenticate (RFC 9110), which may offer several schemes. Trusts none of it. */
#include <ctype.h>

#include "registry.h"

#define SPACE " \t"
#define DELIMITERS SPACE ",=\""

static const char *take_word(const char *at, struct sbx_buf *word)
{
	for (; *at && !strchr(DELIMITERS, *at); at++)
		sbx_buf_add(word, &(char){ (char)tolower((unsigned char)*at) }, 1);
	return at + strspn(at, SPACE);
}

static const char *take_value(const char *at, struct sbx_buf *value)
{
	if (*at != '"') {
		sbx_buf_add(value, at, strcspn(at, SPACE ","));
		return at + value->size;
	}
	for (at++; *at && *at != '"'; at++) {
		at += *at == '\\' && at[1];
		sbx_buf_add(value, at, 1);
	}
	return at + (*at == '"');
}

jv challenge_parse(const char *header)
{
	SBX_JSON bearer = jv_invalid();
	bool in_bearer = false, basic = false;

	for (const char *at = header; *(at += strspn(at, DELIMITERS));) {
		SBX_BUF word = { 0 };
		SBX_BUF value = { 0 };

		at = take_word(at, &word);
		if (*at == '=') {
			at = take_value(at + 1 + strspn(at + 1, SPACE), &value);
			if (in_bearer)
				sbx_json_set(&bearer, sbx_buf_text(&word),
					     jv_string(sbx_buf_text(&value)));
			continue;
		}
		basic |= sbx_equal(sbx_buf_text(&word), "basic");
		in_bearer = sbx_equal(word.data, "bearer") && !jv_is_valid(bearer);
	}
	if (!sbx_json_has(bearer, "realm"))
		return basic ? SBX_OBJECT({ "scheme", jv_string("basic") }) : jv_invalid();
	sbx_json_set(&bearer, "scheme", jv_string("bearer"));
	return sbx_json_take(&bearer);
}

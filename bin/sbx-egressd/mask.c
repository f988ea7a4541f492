/*
 * Overwrites secrets in a stream with as many stars, so that lengths stay true. How much is kept
 * back depends on the kind of the last characters and never on the secrets' own, or the pauses
 * would spell them out.
 */
#include <ctype.h>

#include "egressd.h"

#define TOKEN_MARKS "-_.~+/="

struct mask {
	/* Each with its NUL. */
	struct sbx_buf values;
	size_t longest;
	/* Some value has other characters than a token's. */
	bool loose;
	/* What is kept back: as it came, and as it will be shown. */
	struct sbx_buf kept, shown;
};

static bool is_token_character(char c)
{
	return isalnum((unsigned char)c) || (c && strchr(TOKEN_MARKS, c));
}

struct mask *mask_new(void)
{
	return SBX_NEW(struct mask);
}

#define EACH_VALUE(value, mask)                                          \
	for (const char *value = (mask)->values.data;                    \
	     value && value < (mask)->values.data + (mask)->values.size; \
	     value += strlen(value) + 1)

bool mask_add(struct mask *mask, const char *value)
{
	EACH_VALUE(known, mask)
		if (sbx_equal(known, value))
			return true;
	if (mask->values.size > SBX_MIB(1))
		return false;
	sbx_buf_add(&mask->values, value, strlen(value) + 1);
	mask->longest = SBX_MAX(mask->longest, strlen(value));
	for (; *value; value++)
		mask->loose |= !is_token_character(*value);
	return true;
}

static bool could_be_secret(const struct mask *mask, char c)
{
	return mask->loose ? !iscntrl((unsigned char)c) : is_token_character(c);
}

/* Each search is of the bytes as they came: one secret may overlap or contain another. */
void mask_pass(struct mask *mask, const char *bytes, size_t size, bool last, struct sbx_buf *out)
{
	struct sbx_buf *raw = &mask->kept, *shown = &mask->shown;
	size_t keep = 0;

	sbx_buf_add(raw, bytes, size);
	sbx_buf_add(shown, bytes, size);
	if (!raw->size)
		return;
	EACH_VALUE(value, mask) {
		size_t length = strlen(value);

		for (const char *at = raw->data;
		     (at = memmem(at, (size_t)(raw->data + raw->size - at), value, length)); at++)
			memset(shown->data + (at - raw->data), '*', length);
	}
	while (!last && keep < raw->size && keep + 1 < mask->longest &&
	       could_be_secret(mask, raw->data[raw->size - keep - 1]))
		keep++;
	sbx_buf_add(out, shown->data, shown->size - keep);
	sbx_buf_drop(shown, shown->size - keep);
	sbx_buf_drop(raw, raw->size - keep);
}

void mask_free(struct mask *mask)
{
	if (!mask)
		return;
	sbx_buf_free(&mask->values);
	sbx_buf_free(&mask->kept);
	sbx_buf_free(&mask->shown);
	free(mask);
}

/* Tables for people. Any cell may have come from a computer, so none reaches a terminal raw. */
#include <ctype.h>
#include <time.h>

#include "lib/client/client.h"
#include "lib/text.h"

#define COLUMNS_MAX 12

static bool is_time(const char *key)
{
	size_t size = strlen(key);

	return sbx_equal(key, "at") || (size > 2 && sbx_equal(key + size - 2, "At"));
}

static void add_value(struct sbx_buf *text, jv value)
{
	if (sbx_json_as_text(value)) {
		sbx_buf_add_text(text, sbx_json_as_text(value));
	} else if (sbx_json_is(value, JV_KIND_ARRAY) || sbx_json_is(value, JV_KIND_OBJECT)) {
		size_t start = text->size;

		SBX_JSON_EACH(item, value) {
			sbx_buf_add(text, ",", text->size > start);
			sbx_buf_add_text(text, item.key ?: "");
			sbx_buf_add(text, "=", item.key != NULL);
			add_value(text, item.value);
		}
	} else if (jv_is_valid(value) && !sbx_json_is(value, JV_KIND_NULL)) {
		sbx_json_print(text, value);
	}
}

char *sbx_cell(const char *key, jv value)
{
	SBX_BUF text = { 0 };
	double ms = sbx_json_as_number(value, -1);
	struct tm local;

	if (is_time(key) && ms >= 0 && ms < 0x1p53 &&
	    localtime_r(&(time_t){ (time_t)(ms / 1000) }, &local)) {
		char *date = sbx_buf_reserve(&text, 32);

		text.size = strftime(date, 32, "%FT%T", &local);
	} else {
		add_value(&text, value);
	}
	return sbx_text_printable(text.size ? sbx_buf_text(&text) : "-");
}

/* computerId becomes COMPUTER-ID. */
static char *heading(const char *key)
{
	char *text = sbx_alloc(2 * strlen(key) + 1), *end = text;

	for (; *key; key++) {
		if (isupper((unsigned char)*key))
			*end++ = '-';
		*end++ = (char)toupper((unsigned char)*key);
	}
	return text;
}

/* Row -1 is the heading. */
static char *cell_at(jv rows, long row, const char *key)
{
	return row < 0 ? heading(key)
		       : sbx_cell(key, sbx_json_get(sbx_json_at(rows, (size_t)row), key));
}

void sbx_print_rows(jv rows, bool json, const char *const *columns)
{
	long count = (long)sbx_json_size(rows);
	int widths[COLUMNS_MAX] = { 0 };

	if (json) {
		SBX_JSON_EACH(row, rows)
			sbx_json_write(stdout, row.value);
		return;
	}
	for (long row = -1; row < count; row++)
		for (size_t i = 0; columns[i]; i++) {
			SBX_FREE char *cell = cell_at(rows, row, columns[i]);

			widths[i] = SBX_MAX(widths[i], (int)strlen(cell));
		}
	for (long row = -1; row < count; row++)
		for (size_t i = 0; columns[i]; i++) {
			SBX_FREE char *cell = cell_at(rows, row, columns[i]);

			printf("%-*s%s", columns[i + 1] ? widths[i] : 0, cell,
			       columns[i + 1] ? "  " : "\n");
		}
}

/* Sizes, durations, UTF-8, base64 and JSON text. libjq's own printer is the oracle for ours. */
#include "lib/text.h"
#include "check.h"
#include "lib/json.h"
#include "lib/schema.h"

static int64_t size_of(const char *text)
{
	int64_t bytes;

	return sbx_size_parse(text, &bytes) ? bytes : -1;
}

static int64_t duration_of(const char *text)
{
	int64_t ms;

	return sbx_duration_parse(text, &ms) ? ms : -1;
}

static void test_quantities(void)
{
	static const char *const wrong[] = { "",    "M",    "-1", "1e3",   "0x10",
					     "nan", "1,5G", "1x", "1.2.3", "99999999t" };

	CHECK(size_of("512M") == 536870912);
	CHECK(size_of("2g") == 2147483648);
	CHECK(size_of(" 1.5 GiB ") == 1610612736);
	CHECK(size_of("7") == 7);
	CHECK(duration_of("90") == 90000);
	CHECK(duration_of("250ms") == 250);
	CHECK(duration_of("10m") == 600000);
	CHECK(duration_of("1.5h") == 5400000);
	for (size_t i = 0; i < SBX_COUNT(wrong); i++)
		CHECK(size_of(wrong[i]) == -1 && duration_of(wrong[i]) == -1);
}

static void test_utf8(void)
{
	static const char *const invalid[] = { "\x80",	       "\xc0\xaf",	   "\xe0\x80\xaf",
					       "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82" };
	SBX_FREE char *shown = sbx_text_printable("a\033[2J\xc2\x9b\xff\xc3\xa9");

	CHECK(sbx_utf8_span("a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80", 10) == 10);
	for (size_t i = 0; i < SBX_COUNT(invalid); i++)
		CHECK(sbx_utf8_span(invalid[i], strlen(invalid[i])) == 0);
	CHECK(sbx_utf8_whole("a\xf0\x9f\x98", 4) == 1);
	CHECK(sbx_utf8_whole("a\xc3\xa9", 3) == 3);
	CHECK(sbx_equal(shown, "a\\x1b[2J\\xc2\\x9b\\xff\xc3\xa9"));
}

static void test_base64(void)
{
	SBX_BUF text = { 0 };
	SBX_BUF bytes = { 0 };

	sbx_base64_encode(&text, "foob", 4);
	CHECK(sbx_equal(sbx_buf_text(&text), "Zm9vYg=="));
	CHECK(sbx_base64_decode(&bytes, "Zm9v\r\nYg", 8) &&
	      sbx_equal(sbx_buf_text(&bytes), "foob"));
	CHECK(!sbx_base64_decode(&bytes, "Z", 1));
	CHECK(!sbx_base64_decode(&bytes, "Zg==Zg", 6));
	CHECK(!sbx_base64_decode(&bytes, "Z*9v", 4));
}

/* Any bytes survive being set, printed, parsed by libjq and read again. */
static void test_round_trip(void)
{
	static const char alphabet[] = "\0\"\\/\n\t\x1b\x7f a{[,\xc2\x85\xc3\xa9\xe2\x82\xac\xff";

	for (int round = 0; round < 20000; round++) {
		char bytes[12];
		size_t size = check_random() % sizeof(bytes);
		SBX_JSON object =
			SBX_OBJECT({ "n", jv_number((double)check_random() / (round + 1)) });
		SBX_JSON parsed = jv_invalid();
		SBX_BUF text = { 0 };
		SBX_BUF back = { 0 };
		struct sbx_error err;

		for (size_t i = 0; i < size; i++)
			bytes[i] = alphabet[check_random() % (sizeof(alphabet) - 1)];
		sbx_json_set_bytes(&object, "b", bytes, size);
		sbx_json_print(&text, object);
		CHECK(sbx_json_parse(text.data, text.size, &parsed, &err) == 0);
		CHECK(jv_equal(jv_copy(parsed), jv_copy(object)));
		CHECK(sbx_json_bytes(parsed, "b", &back, &err) == 0);
		CHECK(back.size == size && memcmp(sbx_buf_text(&back), bytes, size) == 0);
	}
}

static bool audited_as(const char *url, const char *expected)
{
	SBX_JSON args = SBX_OBJECT({ "url", jv_string(url) });
	SBX_JSON kept = sbx_schema_audited(SBX_PARAMS({ "url", SBX_URL, .audited = true }), args);

	return sbx_equal(sbx_json_text(kept, "url"), expected);
}

static void test_audited_urls(void)
{
	CHECK(audited_as("https://me:pw@example.com/a@b?key=1#x", "https://example.com/a@b"));
	CHECK(audited_as("example.com:8080/a?b", "example.com:8080/a"));
	CHECK(audited_as("data:text/plain,secret", "data:"));
}

int main(void)
{
	test_quantities();
	test_utf8();
	test_base64();
	test_round_trip();
	test_audited_urls();
	return check_failures > 0;
}

/* The TLS ClientHello. The input is tried as a stream of records, and as the body of a hello. */
#include "bin/sbx-egressd/flow.h"
#include "fuzz.h"

/* Records of one byte take six, and must stay within the parser's limit. */
#define BODY_MAX 4096

struct result {
	int found;
	char host[SBX_HOST_SIZE];
};

static struct result parse(const char *bytes, size_t size)
{
	SBX_FREE char *copy = fuzz_copy(bytes, size);
	char again[SBX_HOST_SIZE];
	struct sbx_error err;
	struct result result;

	result.found = hello_parse(copy, size, result.host, &err);
	if (result.found != 1)
		result.host[0] = '\0';
	if (result.host[0])
		REQUIRE(sbx_host_parse(result.host, strlen(result.host), again, &err) == 0 &&
			sbx_equal(again, result.host));
	return result;
}

static bool same(struct result a, struct result b)
{
	return a.found == b.found && sbx_equal(a.host, b.host);
}

/* Whatever is decided before the last byte has come is what would be decided after. */
static struct result parse_arriving(const char *bytes, size_t size)
{
	struct result whole = parse(bytes, size);

	for (size_t missing = 1; missing <= size; missing *= 5) {
		struct result early = parse(bytes, size - missing);

		REQUIRE(!early.found || same(early, whole));
	}
	return whole;
}

static struct result parse_in_records(const struct sbx_buf *message, enum fuzz_cut cut)
{
	SBX_BUF stream = { 0 };

	for (size_t at = 0, piece; at < message->size; at += piece) {
		piece = fuzz_piece(cut, message->data, message->size, at);
		sbx_buf_add(&stream, (uint8_t[]){ 22, 3, 1, piece >> 8, piece }, 5);
		sbx_buf_add(&stream, message->data + at, piece);
	}
	REQUIRE(parse(stream.data, stream.size - 1).found == 0);
	return parse(stream.data, stream.size);
}

FUZZ_TARGET
{
	SBX_BUF message = { 0 };
	struct result whole;

	parse_arriving(bytes, size);
	if (size > BODY_MAX)
		return;
	sbx_buf_add(&message, (uint8_t[]){ 1, 0, size >> 8, size }, 4);
	sbx_buf_add(&message, bytes, size);
	whole = parse_in_records(&message, FUZZ_WHOLE);
	REQUIRE(whole.found != 0);
	for (enum fuzz_cut cut = FUZZ_BYTES; cut < FUZZ_CUTS; cut++)
		REQUIRE(same(parse_in_records(&message, cut), whole));
}

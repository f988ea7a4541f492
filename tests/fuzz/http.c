/* HTTP heads and chunks. The input is tried as a request and as a response. */
#include "lib/http/http.h"
#include "fuzz.h"

struct reading {
	struct sbx_http http;
	bool failed;
	struct sbx_buf content;
	/* How much of the input was the message's head and chunks. */
	size_t taken;
};

static void reading_free(struct reading *reading)
{
	sbx_http_free(&reading->http);
	sbx_buf_free(&reading->content);
}

#define READING SBX_AUTO(reading_free) struct reading

static bool wants_more(const struct reading *reading)
{
	const struct sbx_http *http = &reading->http;

	return !reading->failed &&
	       (http->stage == HTTP_AT_HEAD || (http->stage == HTTP_AT_BODY && http->chunked));
}

static void read_message(struct reading *reading, llhttp_type_t type, const char *bytes,
			 size_t size, enum fuzz_cut cut)
{
	struct sbx_http *http = &reading->http;
	struct sbx_error err;

	sbx_http_reset(http, type);
	while (reading->taken < size && wants_more(reading)) {
		size_t piece = fuzz_piece(cut, bytes, size, reading->taken);
		SBX_FREE char *copy = fuzz_copy(bytes + reading->taken, piece);
		struct sbx_buf in = { copy, piece, copy };

		while (in.size && wants_more(reading))
			reading->failed =
				(http->stage == HTTP_AT_HEAD
					 ? sbx_http_read_head(http, &in, &err)
					 : sbx_http_read_chunks(http, &in, &reading->content,
								&err)) < 0;
		reading->taken += piece - in.size;
	}
}

static void require_same_head(const struct sbx_http *a, const struct sbx_http *b)
{
	REQUIRE(fuzz_same(&a->line, &b->line));
	REQUIRE(fuzz_same(&a->headers, &b->headers));
	REQUIRE(a->parser.method == b->parser.method);
	REQUIRE(a->parser.status_code == b->parser.status_code);
	REQUIRE(a->chunked == b->chunked && a->endless == b->endless && a->left == b->left);
}

static void require_same(const struct reading *a, const struct reading *b)
{
	REQUIRE(a->failed == b->failed);
	if (a->failed)
		return;
	REQUIRE(a->http.stage == b->http.stage && a->taken == b->taken);
	REQUIRE(a->http.keep_alive == b->http.keep_alive);
	REQUIRE(fuzz_same(&a->content, &b->content));
	if (a->http.stage != HTTP_AT_HEAD)
		require_same_head(&a->http, &b->http);
}

/* Nothing in a head could end a line, and its length is stated once and as we understood it. */
static void check_head(struct sbx_http *http)
{
	int lengths, codings;
	const char *length = sbx_http_header(http, "content-length", &lengths);

	REQUIRE(strcspn(sbx_buf_text(&http->line), "\r\n") == http->line.size);
	REQUIRE(http->parser.type == HTTP_RESPONSE || !strpbrk(http->line.data, " \t"));
	HTTP_EACH_HEADER(name, http) {
		REQUIRE(sbx_http_value(name) < http->headers.data + http->headers.size);
		REQUIRE(name[0] && !strpbrk(name, "\r\n\t :"));
		REQUIRE(!strpbrk(sbx_http_value(name), "\r\n"));
	}
	sbx_http_header(http, "transfer-encoding", &codings);
	REQUIRE(lengths + codings <= 1 && http->chunked == codings);
	REQUIRE(!length || (length[0] && !length[strspn(length, "0123456789")] &&
			    strtoll(length, NULL, 10) == http->left));
	REQUIRE(!sbx_http_is_hop_by_hop(http, "Content-Length"));
}

/* The next hop reads what we write as we read the original. */
static void check_written_anew(struct sbx_http *http)
{
	llhttp_t *parser = &http->parser;
	const char *line = sbx_buf_text(&http->line);
	SBX_FREE char *first =
		parser->type == HTTP_REQUEST
			? sbx_format("%s %s HTTP/1.1", llhttp_method_name(parser->method), line)
			: sbx_format("HTTP/1.1 %03d %s", parser->status_code, line);
	READING again = { 0 };
	SBX_BUF head = { 0 };

	sbx_buf_add_text(&head, first);
	HTTP_EACH_HEADER(name, http) {
		SBX_FREE char *header = sbx_format("\r\n%s: %s", name, sbx_http_value(name));

		sbx_buf_add_text(&head, header);
	}
	sbx_buf_add_text(&head, "\r\n\r\n");
	if (head.size > HEAD_MAX)
		return;
	read_message(&again, parser->type, head.data, head.size, FUZZ_WHOLE);
	REQUIRE(!again.failed && again.http.stage != HTTP_AT_HEAD && again.taken == head.size);
	require_same_head(http, &again.http);
}

static void check(llhttp_type_t type, const char *bytes, size_t size)
{
	READING whole = { 0 };

	read_message(&whole, type, bytes, size, FUZZ_WHOLE);
	for (enum fuzz_cut cut = FUZZ_BYTES; cut < FUZZ_CUTS; cut++) {
		READING pieces = { 0 };

		read_message(&pieces, type, bytes, size, cut);
		require_same(&whole, &pieces);
	}
	if (whole.failed || whole.http.stage == HTTP_AT_HEAD)
		return;
	if (whole.http.stage == HTTP_AT_END)
		REQUIRE(bytes[whole.taken - 1] == '\n');
	check_head(&whole.http);
	check_written_anew(&whole.http);
}

FUZZ_TARGET
{
	check(HTTP_REQUEST, bytes, size);
	check(HTTP_RESPONSE, bytes, size);
}

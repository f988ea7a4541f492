/* The parsers of egress where no property of tests/fuzz tells the answer, or no seed reaches. */
#include <arpa/inet.h>
#include <arpa/nameser.h>

#include "bin/sbx-egressd/exchange.h"
#include "check.h"
#include "lib/net/guest.h"

void record_event(struct source *source, const struct event *event)
{
	CHECK(!source && !event);
}

/* A hello with no name, in records of 1 KiB. One extension, of zeros, makes up its size. */
static int parse_hello(size_t kib)
{
	size_t size = kib << 10;
	SBX_FREE unsigned char *message = sbx_alloc(size);
	char host[SBX_HOST_SIZE];
	struct sbx_error err;
	SBX_BUF stream = { 0 };

	memcpy(message, (uint8_t[]){ 1, 0, (size - 4) >> 8, size - 4 }, 4);
	memcpy(message + 42,
	       (uint8_t[]){ (size - 44) >> 8, size - 44, 0, 21, (size - 48) >> 8, size - 48 }, 6);
	for (size_t at = 0; at < size; at += 1024) {
		sbx_buf_add(&stream, (uint8_t[]){ 22, 3, 1, 4, 0 }, 5);
		sbx_buf_add(&stream, message + at, 1024);
	}
	return hello_parse(stream.data, stream.size, host, &err);
}

/* The stand-in for a name of one label, or 0 with the response code in *code. */
static uint32_t ask(struct source *source, unsigned number, int *code)
{
	char query[] = "ID\1\0\0\1\0\0\0\0\0\0\11n12345678\0\0\1\0\1";
	SBX_BUF reply = { 0 };
	uint32_t address = 0;

	snprintf(query + NS_HFIXEDSZ + 2, 9, "%08x", number);
	names_answer(source, query, sizeof(query) - 1, &reply);
	*code = reply.data[3] & 15;
	if (reply.data[7])
		memcpy(&address, reply.data + reply.size - 4, 4);
	return ntohl(address);
}

static uint32_t usual_address(unsigned number)
{
	struct source source = { 0 };
	int code;
	uint32_t address = ask(&source, number, &code);

	names_free(&source);
	return address;
}

/* Names that want the same few addresses get one each, until finding one would take too long. */
static void test_collisions(void)
{
	struct source source = { 0 };
	int code = ns_r_noerror;

	for (unsigned number = 0; code == ns_r_noerror && source.name_count < 30; number++) {
		if (usual_address(number) - SBX_STAND_IN_FIRST >= 16)
			continue;

		SBX_FREE char *name = sbx_format("n%08x", number);
		uint32_t address = ask(&source, number, &code);

		CHECK(code ? !address : sbx_equal(names_find(&source, address), name));
	}
	CHECK(code == ns_r_servfail && source.name_count >= 8);
	names_free(&source);
}

static void test_many_names(void)
{
	struct source source = { 0 };
	uint32_t last = 0;
	int code;

	for (unsigned number = 0; number <= 0x2000; number++) {
		last = ask(&source, number, &code);
		CHECK(code == ns_r_noerror);
	}
	CHECK(sbx_equal(names_find(&source, last), "n00002000"));
	CHECK(!sbx_equal(names_find(&source, usual_address(0)), "n00000000"));
	names_free(&source);
}

static bool is_whole_request(const char *text)
{
	struct sbx_http http = { 0 };
	struct sbx_error err;
	SBX_BUF content = { 0 };
	SBX_BUF in = { 0 };
	bool sound;

	sbx_buf_add_text(&in, text);
	sbx_http_reset(&http, HTTP_REQUEST);
	sound = sbx_http_read_head(&http, &in, &err) == 0 &&
		(!http.chunked || sbx_http_read_chunks(&http, &in, &content, &err) == 0);
	sbx_http_free(&http);
	return sound && http.stage == HTTP_AT_END;
}

#define CHUNKED "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"

static void test_line_ends(void)
{
	CHECK(is_whole_request(CHUNKED "3\r\n\rx\r\r\n1\r\n\n\r\n0\r\n\r\n"));
	CHECK(!is_whole_request(CHUNKED "3\r\nabcde0\r\n\r\n"));
	CHECK(!is_whole_request(CHUNKED "3\rxabc\r\n0\r\n\r\n"));
	CHECK(!is_whole_request("GET / HTTP/1.1\r\n\rx"));
}

int main(void)
{
	test_line_ends();
	CHECK(parse_hello(31) == 1);
	CHECK(parse_hello(33) == -1);
	test_collisions();
	test_many_names();
	return check_failures > 0;
}

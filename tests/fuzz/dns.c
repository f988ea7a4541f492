/* DNS queries. c-ares, which knows nothing of our parser, reads the answers. */
#include <ares.h>
#include <arpa/nameser.h>

#include "bin/sbx-egressd/egressd.h"
#include "fuzz.h"
#include "lib/net/guest.h"

#define ANSWER_SIZE 16

static int records;

void record_event(struct source *source, const struct event *event)
{
	REQUIRE(source && event->reason == REASON_MALFORMED);
	records++;
}

/* The address is a stand-in, and leads back to the name that was asked for. */
static void check_answer(const struct source *source, const struct sbx_buf *reply)
{
	const unsigned char *at = (unsigned char *)reply->data + NS_HFIXEDSZ;
	char host[SBX_HOST_SIZE];
	struct ares_addrttl answer;
	struct sbx_error err;
	SBX_BUF name = { 0 };
	uint32_t address;
	int count = 1;

	REQUIRE(ares_parse_a_reply((unsigned char *)reply->data, (int)reply->size, NULL, &answer,
				   &count) == ARES_SUCCESS);
	REQUIRE(count == 1);
	address = ntohl(answer.ipaddr.s_addr);
	REQUIRE(address - SBX_STAND_IN_FIRST < SBX_STAND_IN_COUNT);
	for (; *at; at += 1 + *at) {
		sbx_buf_add(&name, at + 1, *at);
		sbx_buf_add_text(&name, ".");
	}
	REQUIRE(sbx_host_parse(name.data, name.size, host, &err) == 0);
	REQUIRE(sbx_equal(names_find(source, address), host));
}

static void check_reply(const struct source *source, const char *query, size_t size,
			const struct sbx_buf *reply)
{
	int code = reply->data[3] & 15, answers = (unsigned char)reply->data[7];
	size_t end = reply->size - answers * ANSWER_SIZE;

	REQUIRE(answers <= (code == ns_r_noerror) && end >= NS_HFIXEDSZ && end <= size);
	REQUIRE(reply->size <= NS_PACKETSZ);
	REQUIRE(memcmp(reply->data, query, 2) == 0 && reply->data[2] & 0x80);
	REQUIRE(memcmp(reply->data + NS_HFIXEDSZ, query + NS_HFIXEDSZ, end - NS_HFIXEDSZ) == 0);
	REQUIRE(code == ns_r_noerror ? !records : code != ns_r_formerr || records == 1);
	REQUIRE(source->name_count == (size_t)answers);
	if (answers)
		check_answer(source, reply);
}

FUZZ_TARGET
{
	struct source source = { 0 };
	SBX_BUF reply = { 0 };
	SBX_BUF again = { 0 };

	records = 0;
	names_answer(&source, bytes, size, &reply);
	if (size < NS_HFIXEDSZ || bytes[2] & 0x80) {
		REQUIRE(!reply.size && records == 1 && !source.name_count);
		return;
	}
	REQUIRE(reply.size >= NS_HFIXEDSZ);
	check_reply(&source, bytes, size, &reply);
	names_answer(&source, bytes, size, &again);
	REQUIRE(fuzz_same(&reply, &again));

	/* An answer is never answered, or two servers could keep each other busy. */
	again.size = 0;
	names_answer(&source, reply.data, reply.size, &again);
	REQUIRE(!again.size);
	names_free(&source);
}

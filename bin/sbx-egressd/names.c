/*
 * The name server of a computer. It asks nobody: every name gets a stand-in address, and is judged
 * and resolved when that address is connected to. So no query can carry anything out, and a refusal
 * can name its port and be put to the client in words. Queries are hostile.
 */
#include <arpa/inet.h>
#include <arpa/nameser.h>

#include "egressd.h"
#include "lib/id.h"
#include "lib/net/guest.h"

/* Past this, the oldest gives way. */
#define NAMES_MAX 4096
/* Only names that were chosen to collide need more, and each costs a pass over them all. */
#define PROBES_MAX 8
#define TTL_SECONDS 30

/* The same after our restart, so an address that a client has kept is never another name's. */
static uint32_t usual_address(const char *host)
{
	return SBX_STAND_IN_FIRST +
	       (uint32_t)(sbx_hash(0, host, strlen(host)) % SBX_STAND_IN_COUNT);
}

static const char *given_to(const struct source *source, uint32_t address)
{
	for (size_t i = 0; i < SBX_MIN(source->name_count, NAMES_MAX); i++)
		if (source->names[i].address == address)
			return source->names[i].host;
	return NULL;
}

const char *names_find(const struct source *source, uint32_t address)
{
	const char *host = given_to(source, address);

	for (size_t i = 0; !host && i < source->permit_count; i++)
		if (usual_address(source->permits[i].rule.host) == address &&
		    source->permits[i].rule.host[0])
			host = source->permits[i].rule.host;
	return host;
}

/* 0 if there is none to be had. */
static uint32_t stand_in_for(struct source *source, const char *host)
{
	uint32_t address = usual_address(host);
	struct stand_in *slot;
	int probes = 0;

	for (const char *holder; (holder = given_to(source, address));) {
		if (sbx_equal(holder, host))
			return address;
		if (++probes == PROBES_MAX)
			return 0;
		address = SBX_STAND_IN_FIRST +
			  (address + 1 - SBX_STAND_IN_FIRST) % SBX_STAND_IN_COUNT;
	}
	if (source->name_count < NAMES_MAX)
		source->names =
			sbx_realloc(source->names, (source->name_count + 1) * sizeof(*slot));
	slot = &source->names[source->name_count % NAMES_MAX];
	if (source->name_count++ >= NAMES_MAX)
		free(slot->host);
	*slot = (struct stand_in){ address, sbx_strdup(host) };
	return address;
}

/* Returns where the question ends, or 0. A question has no compression in it. */
static size_t read_name(const unsigned char *query, size_t size, struct sbx_buf *name)
{
	size_t at = NS_HFIXEDSZ;

	for (; at < size && query[at]; at += 1 + (size_t)query[at]) {
		if (query[at] > NS_MAXLABEL || at + 1 + query[at] >= size ||
		    name->size > NS_MAXCDNAME || memchr(query + at + 1, '.', query[at]))
			return 0;
		sbx_buf_add(name, query + at + 1, query[at]);
		sbx_buf_add(name, ".", 1);
	}
	return at + 1 + NS_QFIXEDSZ <= size ? at + 1 + NS_QFIXEDSZ : 0;
}

static void add_answer(struct sbx_buf *reply, uint32_t address)
{
	/* Its name is the question's. */
	static const unsigned char record[] = { 0xc0, NS_HFIXEDSZ, 0, ns_t_a,	   0, ns_c_in,
						0,    0,	   0, TTL_SECONDS, 0, 4 };

	sbx_buf_add(reply, record, sizeof(record));
	sbx_buf_add(reply, &(uint32_t){ htonl(address) }, 4);
}

void names_answer(struct source *source, const char *bytes, size_t size, struct sbx_buf *reply)
{
	const unsigned char *query = (const unsigned char *)bytes;
	/* Not a response, a standard query, and one question. */
	bool sound = size >= NS_HFIXEDSZ && !(query[2] & 0xf8) && query[4] == 0 && query[5] == 1;
	SBX_BUF name = { 0 };
	size_t end = sound ? read_name(query, size, &name) : 0;
	char host[SBX_HOST_SIZE];
	struct sbx_error err;
	bool named = end && name.size && sbx_host_parse(name.data, name.size, host, &err) == 0;
	bool wants_address = named && memcmp(query + end - NS_QFIXEDSZ,
					     (char[]){ 0, ns_t_a, 0, ns_c_in }, NS_QFIXEDSZ) == 0;

	if (!end || (!named && name.size))
		record_event(source,
			     &(struct event){ .port = NS_DEFAULTPORT, .reason = REASON_MALFORMED });
	if (size < NS_HFIXEDSZ || query[2] & 0x80)
		return;

	uint32_t address = wants_address ? stand_in_for(source, host) : 0;
	int code = !end			       ? ns_r_formerr
		   : !named		       ? ns_r_nxdomain
		   : wants_address && !address ? ns_r_servfail
					       : ns_r_noerror;
	unsigned char header[NS_HFIXEDSZ] = { query[0],	   query[1],	0x84 | (query[2] & 0x79),
					      0x80 | code, 0,		end != 0,
					      0,	   address != 0 };

	sbx_buf_add(reply, header, sizeof(header));
	sbx_buf_add(reply, query + NS_HFIXEDSZ, end ? end - NS_HFIXEDSZ : 0);
	if (address)
		add_answer(reply, address);
}

void names_free(struct source *source)
{
	for (size_t i = 0; i < SBX_MIN(source->name_count, NAMES_MAX); i++)
		free(source->names[i].host);
	free(source->names);
}

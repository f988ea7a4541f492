/*
 * A connection that is pinned to one target. Nothing of the client's goes on until its first bytes
 * show what it speaks: TLS must name the target, and HTTP is read request by request. Other
 * protocols pass as they are, except on ports 80 and 443, where hosts share servers; ssh passes.
 */
#include <arpa/inet.h>

#include "flow.h"
#include "lib/net/guest.h"

#define DNS_PORT 53
/* Servers pass over empty lines before a request. More than these are taken for HTTP. */
#define BLANK_MAX 1024

static const char *const http_openings[] = {
	"GET /",     "HEAD /",	    "POST /",	  "PUT /",	  "DELETE /",  "PATCH /",
	"OPTIONS /", "OPTIONS *",   "TRACE /",	  "GET http",	  "HEAD http", "POST http",
	"PUT http",  "DELETE http", "PATCH http", "OPTIONS http",
};

static int carry_one_way(struct end *from, struct end *to, struct mask *mask)
{
	int carried = end_carry(from, to, &(int64_t){ INT64_MAX }, mask);

	/* Messages here have no end that we know, and none may be held back for the next. */
	if (mask && (from->at_end || !from->readable)) {
		mask_pass(mask, "", 0, true, &to->out);
		carried = carried ?: end_flush(to);
	}
	/* If both have ended, closing says so. */
	if (carried < 0 || !from->at_end || from->in.size ||
	    (to->at_end && !to->tls && end_flushed(from) && !to->in.size))
		return carried;
	return end_shut(to) || carried;
}

static bool passed_on(const struct end *from, const struct end *to)
{
	return from->at_end && !from->in.size && end_flushed(to);
}

int tunnel_carry(struct flow *flow)
{
	struct end *client = &flow->client, *server = &flow->server;
	int down = carry_one_way(server, client, flow->mask);
	int up = down < 0 || server->deaf ? 0 : carry_one_way(client, server, NULL);

	/* What a server said before it stopped reading is still owed to the client. */
	server->deaf |= up < 0 && !client->failed;
	if (down < 0 || client->failed ||
	    (passed_on(server, client) && (server->deaf || passed_on(client, server))))
		return -1;
	return up || down;
}

/* 1 if the bytes begin with the text, 0 if they still might, and -1 if not. */
static int begins(const char *bytes, size_t size, const char *text)
{
	size_t length = strlen(text);

	return memcmp(bytes, text, SBX_MIN(size, length)) != 0 ? -1 : size >= length;
}

/* For the rarer methods, which are not waited for: other protocols may begin with their letters. */
static bool has_request_line(const char *bytes, size_t size)
{
	const char *end = memchr(bytes, '\n', size);

	return end && memmem(bytes, (size_t)(end - bytes), " HTTP/1.", strlen(" HTTP/1."));
}

static int looks_like_http(const struct sbx_buf *in)
{
	size_t blank = 0;
	int best = -1;

	while (blank < in->size && (in->data[blank] == '\r' || in->data[blank] == '\n'))
		blank++;
	if (blank == in->size && blank < BLANK_MAX)
		return 0;
	if (blank >= BLANK_MAX || has_request_line(in->data + blank, in->size - blank))
		return 1;
	for (size_t i = 0; blank < in->size && i < SBX_COUNT(http_openings); i++) {
		int found = begins(in->data + blank, in->size - blank, http_openings[i]);

		best = SBX_MAX(best, found);
	}
	return best;
}

static int go_on(struct flow *flow, flow_phase *phase)
{
	flow->phase = phase;
	flow->tongue = TONGUE_NONE;
	flow_expect(flow, REASON_IDLE_TIMEOUT);
	return 1;
}

static int check_hello(struct flow *flow)
{
	char host[SBX_HOST_SIZE];
	struct sbx_error err;
	int found = hello_parse(flow->client.in.data, flow->client.in.size, host, &err);

	flow->tongue = TONGUE_TLS;
	if (found < 0 || (!found && flow->client.at_end))
		return flow_refuse(flow, REASON_MALFORMED, "%s",
				   found ? err.message : "the TLS ClientHello was cut short");
	if (!found)
		return 0;
	return flow_confirm(flow, host, REASON_SNI_MISMATCH)
		       ?: go_on(flow, secrets_next(flow->source, flow->host, flow->port, NULL)
					      ? intercept_start
					      : tunnel_carry);
}

/* Returns 0 while it cannot tell. */
static int classify(struct flow *flow)
{
	const struct sbx_buf *in = &flow->client.in;
	int tls = begins(in->data, in->size, "\x16\x03"),
	    ssh = begins(in->data, in->size, "SSH-2.0-");
	int http = looks_like_http(in);

	if (tls > 0 && !flow->forwarding)
		return check_hello(flow);
	if (flow->forwarding || http > 0)
		return go_on(flow, proxy_request);
	if ((!tls || !http || (!ssh && flow->port == 443)) && !flow->client.at_end)
		return 0;
	return go_on(flow, flow->port == 80 || (flow->port == 443 && ssh <= 0) ? proxy_request
									       : tunnel_carry);
}

static int sniff(struct flow *flow)
{
	struct end *client = &flow->client;
	/* Some servers speak first. */
	int down = carry_one_way(&flow->server, client, NULL), filled = end_fill(client);

	if (down < 0 || filled < 0)
		return -1;
	if (!client->in.size)
		return client->at_end ? go_on(flow, tunnel_carry) : down;
	if (flow->late != REASON_HEADER_TIMEOUT)
		flow_expect(flow, REASON_HEADER_TIMEOUT);
	return classify(flow) ?: down || filled;
}

int tunnel_open(struct flow *flow)
{
	flow->phase = sniff;
	flow_expect(flow, REASON_IDLE_TIMEOUT);
	return 1;
}

/* DNS over TCP: each message has two bytes of length before it. */
static int answer_queries(struct flow *flow)
{
	struct end *client = &flow->client;
	const unsigned char *bytes = (const unsigned char *)client->in.data;
	size_t size = client->in.size < 2 ? 0 : (size_t)bytes[0] << 8 | bytes[1];
	SBX_BUF reply = { 0 };

	if (!end_flushed(client))
		return end_flush(client);
	if (client->in.size < 2 + size)
		return client->at_end ? -1 : end_fill(client);
	names_answer(flow->source, client->in.data + 2, size, &reply);
	sbx_buf_drop(&client->in, 2 + size);
	sbx_buf_add(&client->out, &(uint16_t){ htons(reply.size) }, 2);
	sbx_buf_add(&client->out, reply.data, reply.size);
	flow_expect(flow, REASON_HEADER_TIMEOUT);
	return reply.size ? 1 : -1;
}

void tunnel_captured(struct flow *flow, uint32_t address, int port)
{
	bool stand_in = address - SBX_STAND_IN_FIRST < SBX_STAND_IN_COUNT;
	const char *name = stand_in ? names_find(flow->source, address) : NULL;
	char text[INET_ADDRSTRLEN];

	inet_ntop(AF_INET, &(struct in_addr){ htonl(address) }, text, sizeof(text));
	flow->pinned = true;
	flow->tongue = TONGUE_UNKNOWN;
	if (address == SBX_GUEST_RESOLVER && port == DNS_PORT) {
		flow->phase = answer_queries;
	} else if (stand_in && !name) {
		flow_name(flow, text, port);
		flow_refuse(flow, REASON_UNKNOWN_ADDRESS,
			    "%s no longer stands for a name; look the name up again", text);
	} else if (!flow_aim(flow, name ?: text, port)) {
		dial_start(flow, port == 80, tunnel_open);
	}
	reactor_run(flow);
}

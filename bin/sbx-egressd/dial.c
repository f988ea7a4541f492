/*
 * Connects a flow that has been allowed. Its name is resolved once, every address is checked, and
 * only one that passed is connected to: a name cannot change its mind in between.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "exchange.h"

/* An address that stays silent this long gives way to the next. */
#define ATTEMPT_MS 1500

struct dial {
	flow_phase *next;
	struct lookup *lookup;
	struct addresses addresses;
	size_t tried;
	int cause;
	int64_t deadline_ms;
	/* It goes by the upstream proxy, whose own addresses are those above. */
	bool upstream, looking_up_proxy;
	struct sbx_http answer;
};

/* Even if the client has gone: a query cannot be taken back, so its flow goes on counting. */
static int await_lookup(struct flow *flow)
{
	(void)flow;
	return 0;
}

void dial_free(struct flow *flow)
{
	if (!flow->dial)
		return;
	resolve_cancel(flow->dial->lookup);
	sbx_http_free(&flow->dial->answer);
	free(flow->dial);
	flow->dial = NULL;
}

static int succeed(struct flow *flow)
{
	flow->phase = flow->dial->next;
	flow->latency_ms = sbx_uptime_ms() - flow->started_ms;
	flow->server.sent = 0;
	flow->server.received = (int64_t)flow->server.in.size;
	dial_free(flow);
	return 1;
}

static int await_upstream(struct flow *flow)
{
	struct sbx_http *answer = &flow->dial->answer;
	struct end *server = &flow->server;
	int flushed = end_flush(server), filled = end_fill(server);
	struct sbx_error err;

	if (flushed < 0 || filled < 0 || sbx_http_read_head(answer, &server->in, &err) < 0 ||
	    (answer->stage == HTTP_AT_HEAD && server->at_end))
		return flow_refuse(flow, REASON_CONNECT_FAILED,
				   "the upstream proxy gave no valid answer");
	if (answer->stage == HTTP_AT_HEAD)
		return flushed || filled;
	if (answer->parser.status_code / 100 != 2)
		return flow_refuse(flow, REASON_CONNECT_FAILED, "the upstream proxy answered %d",
				   answer->parser.status_code);
	return succeed(flow);
}

static int ask_upstream(struct flow *flow)
{
	const char *credentials = settings.upstream_credentials;
	SBX_FREE char *target = flow_authority(flow, 0);
	SBX_FREE char *request = sbx_format("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s%s%s\r\n", target,
					    target, credentials ? "Proxy-Authorization: " : "",
					    credentials ?: "", credentials ? "\r\n" : "");

	sbx_buf_add_text(&flow->server.out, request);
	sbx_http_reset(&flow->dial->answer, HTTP_RESPONSE);
	flow->dial->addresses.count = 0;
	flow->deadline_ms = flow->dial->deadline_ms;
	flow->phase = await_upstream;
	return 1;
}

static int attempt(struct flow *flow);

static int await_connection(struct flow *flow)
{
	struct dial *dial = flow->dial;

	if (flow->server.failed) {
		getsockopt(flow->server.fd, SOL_SOCKET, SO_ERROR, &dial->cause,
			   &(socklen_t){ sizeof(int) });
		return attempt(flow);
	}
	if (!flow->server.writable)
		return flow->client.failed ? -1 : 0;
	return dial->upstream && !flow->forwarding ? ask_upstream(flow) : succeed(flow);
}

static int connect_to(struct flow *flow, const struct sbx_net *address, int port)
{
	struct sockaddr_storage place;
	socklen_t size = sbx_address_to(address, port, &place);
	SBX_FD int fd = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
	    (connect(fd, (struct sockaddr *)&place, size) < 0 && errno != EINPROGRESS))
		return -1;
	return end_open(&flow->server, flow, sbx_fd_take(&fd));
}

static int attempt(struct flow *flow)
{
	struct dial *dial = flow->dial;

	while (dial->tried < dial->addresses.count) {
		const struct sbx_net *address = &dial->addresses.list[dial->tried++];

		end_close(&flow->server);
		if (connect_to(flow, address,
			       dial->upstream ? settings.upstream_port : flow->port) < 0) {
			dial->cause = dial->cause ?: errno;
			continue;
		}
		if (!dial->upstream)
			flow->address = *address;
		flow->deadline_ms = dial->deadline_ms;
		if (dial->tried < dial->addresses.count)
			flow->deadline_ms =
				SBX_MIN(dial->deadline_ms, sbx_uptime_ms() + ATTEMPT_MS);
		flow->phase = await_connection;
		return 1;
	}
	return flow_refuse(flow, REASON_CONNECT_FAILED, "connect to %s: %s",
			   dial->upstream ? "the upstream proxy" : flow->host,
			   strerror(dial->cause));
}

bool dial_next(struct flow *flow)
{
	const struct dial *dial = flow->dial;

	return dial && dial->tried < dial->addresses.count && sbx_uptime_ms() < dial->deadline_ms &&
	       attempt(flow);
}

static void look_up(struct flow *flow, const char *host);

static void take_addresses(struct flow *flow, const struct addresses *found, const char *failure)
{
	struct dial *dial = flow->dial;

	dial->addresses.count = 0;
	for (size_t i = 0; i < found->count; i++)
		if (dial->looking_up_proxy || source_reaches(flow->source, &found->list[i]))
			dial->addresses.list[dial->addresses.count++] = found->list[i];
	/* An upstream proxy picks for itself, so with one, every address has to pass. */
	if (dial->addresses.count < found->count && (dial->upstream || !dial->addresses.count)) {
		flow_refuse(flow, REASON_PRIVATE_ADDRESS, "%s is at a private address", flow->host);
	} else if (dial->upstream && !dial->looking_up_proxy) {
		/* Behind a proxy, outside names often resolve only there. */
		dial->looking_up_proxy = true;
		dial->addresses.count = 0;
		look_up(flow, settings.upstream_host);
	} else if (failure) {
		flow_refuse(flow, REASON_NOT_RESOLVED, "look up %s: %s",
			    dial->upstream ? "the upstream proxy" : flow->host, failure);
	} else {
		attempt(flow);
	}
}

static void on_resolved(void *data, const struct addresses *found, const char *failure)
{
	struct flow *flow = data;
	bool later = flow->dial->lookup;

	flow->dial->lookup = NULL;
	take_addresses(flow, found, failure);
	if (later)
		reactor_again(flow, false);
}

static void look_up(struct flow *flow, const char *host)
{
	struct lookup *lookup = resolve(host, on_resolved, flow);

	if (lookup)
		flow->dial->lookup = lookup;
}

int dial_start(struct flow *flow, bool plain_http, flow_phase *next)
{
	flow_expect(flow, REASON_CONNECT_TIMEOUT);
	flow->dial = SBX_NEW(struct dial);
	flow->dial->next = next;
	flow->dial->deadline_ms = flow->deadline_ms;
	flow->dial->upstream = sbx_upstream_for(settings.json, flow->host, flow->port);
	/* Most proxies refuse CONNECT to port 80. */
	flow->forwarding = flow->dial->upstream && plain_http;
	flow->phase = await_lookup;
	look_up(flow, flow->host);
	return 1;
}

/*
 * Reads a request's head, and decides where it goes: by its token and target at an explicit proxy,
 * or to where its connection is pinned. Every request is checked, not only the first.
 */
#include <strings.h>

#include "exchange.h"
#include "lib/text.h"

int proxy_greet(struct flow *flow)
{
	int done;

	if (!flow->client.tls) {
		end_secure(&flow->client, SSL_new(flow->listener->tls));
		SSL_set_accept_state(flow->client.tls);
	}
	done = end_handshake(&flow->client);
	if (done > 0)
		flow->phase = proxy_request;
	if (done >= 0 || flow->client.at_end)
		return done;
	/* OpenSSL has sent its alert, which a reset would overtake. */
	SSL_free(flow->client.tls);
	flow->client.tls = NULL;
	flow->tongue = TONGUE_NONE;
	return flow_refuse(flow, REASON_CLIENT_TLS, "the handshake failed");
}

/* "Basic" with the token as password, as agentbox sends it, or "Bearer". Allocates. */
static char *token_in(const char *credentials)
{
	const char *value = credentials + strcspn(credentials, " "), *token;
	SBX_BUF pair = { 0 };

	value += strspn(value, " ");
	if (strncasecmp(credentials, "Bearer ", 7) == 0)
		token = value;
	else if (strncasecmp(credentials, "Basic ", 6) == 0 &&
		 sbx_base64_decode(&pair, value, strlen(value)) &&
		 strlen(sbx_buf_text(&pair)) == pair.size && strchr(pair.data, ':'))
		token = strchr(pair.data, ':') + 1;
	else
		token = "";
	return sbx_strdup(sbx_after(token, "jwt_") ?: token);
}

/* Returns 1 if the request has been refused. */
static int authenticate(struct flow *flow, const char *host, int port)
{
	struct sbx_http *request = &flow->exchange->request;
	const char *credentials = sbx_http_header(request, "proxy-authorization", NULL);
	SBX_FREE char *token = credentials ? token_in(credentials) : NULL;
	struct source *source = flow->listener->anonymous;
	struct sbx_error err = { .message = "this proxy needs a token" };
	enum reason reason = token ? tokens_source(token, &source, &err) : REASON_TOKEN_MISSING;

	if (source != flow->source || reason != REASON_ALLOWED) {
		flow_conclude(flow, REASON_ALLOWED);
		flow_bind(flow, source);
	}
	if (reason == REASON_ALLOWED)
		return 0;
	flow_name(flow, host, port);
	if (token || request->stage != HTTP_AT_END || !request->keep_alive)
		return flow_refuse(flow, reason, "%s", err.message);
	/* git asks without credentials first, and tries again on the same connection. */
	flow_conclude(flow, reason);
	farewell_http(flow, reason, err.message, false);
	exchange_free(flow);
	flow_expect(flow, REASON_HEADER_TIMEOUT);
	return 1;
}

int proxy_refuse_head(struct flow *flow, enum reason reason, const char *message)
{
	/* A server's connection that was kept from the last request has no part in this one. */
	if (!flow->pinned)
		flow_conclude(flow, REASON_ALLOWED);
	return flow_refuse(flow, reason, "%s", message);
}

static int confirm_host_header(struct flow *flow, bool required)
{
	int count, port;
	const char *value = sbx_http_header(&flow->exchange->request, "host", &count);
	char host[SBX_HOST_SIZE];
	struct sbx_error err;

	if (count > 1 || (!count && required))
		return flow_refuse(flow, REASON_MALFORMED, "a request has exactly one Host");
	if (!count)
		return 0;
	if (sbx_authority_parse(value, strlen(value), host, &port, &err) < 0)
		return flow_refuse(flow, REASON_MALFORMED, "Host: %s", err.message);
	return flow_confirm(flow, host, REASON_HOST_MISMATCH);
}

/* Gives the host of "http://HOST:PORT/path", and notes where its path is. */
static int parse_absolute(struct exchange *exchange, char host[SBX_HOST_SIZE], int *port,
			  struct sbx_error *err)
{
	const char *target = exchange->request.line.data, *authority = target + strlen("http://");

	if (strncasecmp(target, "http://", strlen("http://")) != 0)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"a proxy takes CONNECT, or a request for an http:// URL");
	*port = 80;
	exchange->path_at = (size_t)(authority - target) + strcspn(authority, "/?#");
	return sbx_authority_parse(authority, strcspn(authority, "/?#"), host, port, err);
}

static int established(struct flow *flow)
{
	sbx_buf_add_text(&flow->client.out, "HTTP/1.1 200 Connection established\r\n\r\n");
	exchange_free(flow);
	flow->pinned = true;
	flow->tongue = TONGUE_UNKNOWN;
	return tunnel_open(flow);
}

static int route_explicit(struct flow *flow)
{
	struct exchange *exchange = flow->exchange;
	const struct sbx_buf *target = &exchange->request.line;
	bool connect = exchange->request.parser.method == HTTP_CONNECT;
	char host[SBX_HOST_SIZE];
	struct sbx_error err = { .message = "CONNECT takes HOST:PORT, and no body" };
	int port = 0;

	if ((connect ? sbx_authority_parse(target->data, target->size, host, &port, &err)
		     : parse_absolute(exchange, host, &port, &err)) < 0 ||
	    !port || (connect && exchange->request.stage != HTTP_AT_END))
		return proxy_refuse_head(flow, REASON_MALFORMED, err.message);
	/* RFC 9112, 9.3: a proxy does not keep the connection of an HTTP/1.0 client. */
	exchange->request.keep_alive &= exchange->request.parser.http_minor > 0;
	if (flow->listener && authenticate(flow, host, port))
		return 1;
	exchange->reused = !connect && sbx_equal(flow->host, host) && flow->port == port &&
			   source_allows(flow->source, host, port);
	if (!exchange->reused) {
		flow_conclude(flow, REASON_ALLOWED);
		if (flow_aim(flow, host, port))
			return 1;
	}
	if (!connect && confirm_host_header(flow, false))
		return 1;
	return exchange->reused
		       ? exchange_start(flow)
		       : dial_start(flow, !connect, connect ? established : exchange_start);
}

static int route_pinned(struct flow *flow)
{
	struct exchange *exchange = flow->exchange;
	const struct sbx_http *request = &exchange->request;
	char host[SBX_HOST_SIZE];
	struct sbx_error err;
	int port;

	exchange->reused = flow->server.received > 0;
	if (request->parser.method == HTTP_CONNECT)
		return flow_refuse(flow, REASON_HOST_MISMATCH,
				   "%s was allowed as a server, not as a proxy", flow->host);
	if (request->line.data[0] != '/' && !sbx_equal(request->line.data, "*")) {
		if (parse_absolute(exchange, host, &port, &err) < 0)
			return flow_refuse(flow, REASON_MALFORMED, "%s", err.message);
		if (flow_confirm(flow, host, REASON_HOST_MISMATCH))
			return 1;
	}
	return confirm_host_header(flow, request->parser.http_minor > 0) ?: exchange_start(flow);
}

/* Between two requests a server has nothing to say but goodbye. */
static bool server_has_left(struct flow *flow)
{
	return flow->server.fd >= 0 &&
	       (end_fill(&flow->server) < 0 || flow->server.at_end || flow->server.in.size);
}

/* RFC 9112, 2.2: some clients send an empty line after a body. */
static void skip_empty_lines(struct sbx_buf *in)
{
	while (in->size && (in->data[0] == '\r' || in->data[0] == '\n'))
		sbx_buf_drop(in, 1);
}

int proxy_request(struct flow *flow)
{
	struct end *client = &flow->client;
	int flushed = end_flush(client), filled;
	struct sbx_http *request;
	struct sbx_error err;

	if (flushed < 0)
		return -1;
	if (server_has_left(flow)) {
		flow_conclude(flow, REASON_ALLOWED);
		/* The end of its last response may still be on its way to the client. */
		if (flow->pinned)
			farewell_start(flow, REASON_ALLOWED, NULL);
		return 1;
	}
	/* A client that does not read its answers is not read either. */
	if (!end_flushed(client))
		return flushed;
	filled = client->in.size ? 1 : end_fill(client);
	if (!flow->exchange)
		skip_empty_lines(&client->in);
	flow->tongue = TONGUE_HTTP;
	if (filled < 0 ||
	    (!client->in.size && !flow->exchange && (client->at_end || flows_draining())))
		return -1;
	if (!client->in.size)
		return client->at_end ? proxy_refuse_head(flow, REASON_MALFORMED,
							  "the request was cut short")
				      : filled;
	if (!flow->exchange) {
		flow->exchange = SBX_NEW(struct exchange);
		sbx_http_reset(&flow->exchange->request, HTTP_REQUEST);
		flow_expect(flow, REASON_HEADER_TIMEOUT);
	}
	request = &flow->exchange->request;
	if (sbx_http_read_head(request, &client->in, &err) < 0)
		return proxy_refuse_head(flow, REASON_MALFORMED, err.message);
	if (request->stage == HTTP_AT_HEAD)
		return 1;
	sbx_buf_text(&request->line);
	return flow->pinned ? route_pinned(flow) : route_explicit(flow);
}

/*
 * Carries one request that has been allowed, and its response, both at once and streamed. Heads are
 * written anew without their hop-by-hop headers. A body of known length is not parsed.
 */
#include <strings.h>

#include "exchange.h"

static void add_header(struct sbx_buf *out, const char *name, const char *value)
{
	sbx_buf_add_text(out, name);
	sbx_buf_add_text(out, ": ");
	sbx_buf_add_text(out, value);
	sbx_buf_add_text(out, "\r\n");
}

static void add_framing(struct sbx_buf *out, const struct sbx_http *http, const char *upgrade,
			const char *connection)
{
	if (http->chunked)
		add_header(out, "Transfer-Encoding", "chunked");
	if (upgrade)
		add_header(out, "Upgrade", upgrade);
	if (upgrade || connection)
		add_header(out, "Connection", upgrade ? "Upgrade" : connection);
	sbx_buf_add_text(out, "\r\n");
}

/* What would let an echo of a secret come back in a form that the mask cannot see. */
static bool evades_mask(const char *name)
{
	return strcasecmp(name, "accept-encoding") == 0 || strcasecmp(name, "range") == 0 ||
	       strcasecmp(name, "sec-websocket-extensions") == 0;
}

static void add_request_line(const struct flow *flow, const char *authority, struct sbx_buf *out)
{
	const struct exchange *exchange = flow->exchange;
	const char *path = exchange->request.line.data + exchange->path_at;

	/* RFC 9112, 3.2.4: without a path, OPTIONS is about the whole server. */
	if (!*path && exchange->request.parser.method == HTTP_OPTIONS && !flow->forwarding)
		path = "*";
	sbx_buf_add_text(out, llhttp_method_name(exchange->request.parser.method));
	sbx_buf_add_text(out, flow->forwarding ? " http://" : " ");
	sbx_buf_add_text(out, flow->forwarding ? authority : "");
	sbx_buf_add_text(out, *path == '/' || (*path == '*' && !flow->forwarding) ? "" : "/");
	sbx_buf_add(out, path, strcspn(path, "#"));
	sbx_buf_add_text(out,
			 exchange->request.parser.http_minor ? " HTTP/1.1\r\n" : " HTTP/1.0\r\n");
}

static void write_request(struct flow *flow)
{
	const struct sbx_http *request = &flow->exchange->request;
	const char *upgrade =
		request->parser.upgrade ? sbx_http_header(request, "upgrade", NULL) : NULL;
	SBX_FREE char *authority = flow_authority(flow, 80);
	struct sbx_buf *out = &flow->server.out;

	/* After any other upgrade, such as h2c, requests could name any host unseen. */
	flow->exchange->upgrading = upgrade && strcasecmp(upgrade, "websocket") == 0;
	add_request_line(flow, authority, out);
	/* RFC 9112, 3.2.2: a proxy writes Host anew, from the target. */
	add_header(out, "Host",
		   (flow->pinned ? sbx_http_header(request, "host", NULL) : NULL) ?: authority);
	HTTP_EACH_HEADER(name, request) {
		if (strcasecmp(name, "host") == 0 || sbx_http_is_hop_by_hop(request, name) ||
		    (flow->mask && evades_mask(name)))
			continue;
		sbx_buf_add_text(out, name);
		sbx_buf_add_text(out, ": ");
		if (flow->mask)
			secrets_reveal(flow, sbx_http_value(name), out);
		else
			sbx_buf_add_text(out, sbx_http_value(name));
		sbx_buf_add_text(out, "\r\n");
	}
	if (flow->mask)
		add_header(out, "Accept-Encoding", "identity");
	if (flow->forwarding && settings.upstream_credentials)
		add_header(out, "Proxy-Authorization", settings.upstream_credentials);
	add_framing(out, request, flow->exchange->upgrading ? upgrade : NULL,
		    !request->keep_alive	 ? "close"
		    : request->parser.http_minor ? NULL
						 : "keep-alive");
}

/* A pinned client's connection lasts no longer than the server's. */
static bool client_stays(const struct flow *flow)
{
	const struct exchange *exchange = flow->exchange;

	return exchange->request.keep_alive && exchange->request.stage == HTTP_AT_END &&
	       !exchange->response.endless && (exchange->response.keep_alive || !flow->pinned) &&
	       !flows_draining();
}

static void write_response(struct flow *flow)
{
	struct exchange *exchange = flow->exchange;
	struct sbx_http *response = &exchange->response;
	int status = response->parser.status_code;
	SBX_FREE char *line =
		sbx_format("HTTP/1.1 %03d %s\r\n", status, sbx_buf_text(&response->line));
	SBX_BUF head = { 0 };

	exchange->closing = !client_stays(flow);
	sbx_buf_add_text(&head, line);
	HTTP_EACH_HEADER(name, response)
		if (!sbx_http_is_hop_by_hop(response, name))
			add_header(&head, name, sbx_http_value(name));
	add_framing(&head, response, status == 101 ? "websocket" : NULL,
		    status < 200			  ? NULL
		    : exchange->closing			  ? "close"
		    : exchange->request.parser.http_minor ? NULL
							  : "keep-alive");
	if (flow->mask)
		mask_pass(flow->mask, head.data, head.size, true, &flow->client.out);
	else
		sbx_buf_add(&flow->client.out, head.data, head.size);
}

static int check_response(const struct flow *flow, struct sbx_error *err)
{
	const struct exchange *exchange = flow->exchange;
	const struct sbx_http *response = &exchange->response;
	int codings;
	const char *coding = sbx_http_header(response, "content-encoding", &codings);

	if (response->parser.status_code == 101 &&
	    (!exchange->upgrading || exchange->request.stage != HTTP_AT_END))
		return sbx_fail(err, SBX_INTERNAL, "it left HTTP unasked");
	/* The client would take it for a refusal of its own credentials. */
	if (response->parser.status_code == 407 && flow->forwarding)
		return sbx_fail(err, SBX_INTERNAL, "the upstream proxy answered 407");
	if (response->chunked && !exchange->request.parser.http_minor)
		return sbx_fail(err, SBX_INTERNAL, "it sent chunks to an HTTP/1.0 client");
	if (flow->mask && coding && (codings > 1 || strcasecmp(coding, "identity") != 0) &&
	    response->stage != HTTP_AT_END)
		return sbx_fail(err, SBX_INTERNAL,
				"it compressed a response that may hold a secret");
	return 0;
}

static int take_response_head(struct flow *flow)
{
	struct exchange *exchange = flow->exchange;
	struct sbx_http *response = &exchange->response;
	int status = response->parser.status_code;
	struct sbx_error err;

	if (status < 200 || status == 204 || status == 304 || !exchange_wants_body(flow)) {
		response->stage = HTTP_AT_END;
		response->endless = false;
	}
	if (check_response(flow, &err) < 0)
		return flow_refuse(flow, REASON_BAD_RESPONSE, "%s: %s", flow->host, err.message);
	/* RFC 9110, 15.2: HTTP/1.0 knows no interim responses. */
	if (status >= 200 || status == 101 || exchange->request.parser.http_minor)
		write_response(flow);
	if (status == 101) {
		exchange_free(flow);
		flow->phase = tunnel_carry;
	} else if (status < 200) {
		sbx_http_reset(response, HTTP_RESPONSE);
		return 1;
	}
	flow->tongue = TONGUE_NONE;
	return 1;
}

static int read_response_head(struct flow *flow)
{
	struct sbx_http *response = &flow->exchange->response;
	int flushed = end_flush(&flow->client), filled;
	struct sbx_error err;

	if (flushed < 0 || !end_flushed(&flow->client))
		return flushed;
	filled = flow->server.in.size ? 1 : end_fill(&flow->server);
	if (filled < 0 || (flow->server.at_end && !flow->server.in.size)) {
		/* A kept connection may close at any time, and clients know to try again. */
		if (flow->exchange->reused && !response->head_size)
			return -1;
		return flow_refuse(flow, REASON_BAD_RESPONSE,
				   "%s closed the connection without an answer", flow->host);
	}
	if (sbx_http_read_head(response, &flow->server.in, &err) < 0)
		return flow_refuse(flow, REASON_BAD_RESPONSE, "%s: %s", flow->host, err.message);
	return response->stage == HTTP_AT_HEAD ? filled || flushed : take_response_head(flow);
}

static void add_chunk(struct sbx_buf *out, const struct sbx_buf *content)
{
	char size[24];

	snprintf(size, sizeof(size), "%zx\r\n", content->size);
	sbx_buf_add_text(out, size);
	sbx_buf_add(out, content->data, content->size);
	sbx_buf_add_text(out, "\r\n");
}

/* Those that have been read, into the other's output. */
static int pass_chunks(struct sbx_http *http, struct end *from, struct end *to, struct mask *mask,
		       struct sbx_error *err)
{
	size_t before = from->in.size;
	SBX_BUF content = { 0 };
	SBX_BUF masked = { 0 };

	if (sbx_http_read_chunks(http, &from->in, &content, err) < 0)
		return -1;
	account_pay(from->flow->source->account, (int64_t)(before - from->in.size));
	if (mask)
		mask_pass(mask, content.data, content.size, http->stage == HTTP_AT_END, &masked);
	if (mask ? masked.size : content.size)
		add_chunk(&to->out, mask ? &masked : &content);
	sbx_buf_add_text(&to->out, http->stage == HTTP_AT_END ? "0\r\n\r\n" : "");
	return 1;
}

static int carry_chunks(struct sbx_http *http, struct end *from, struct end *to, struct mask *mask,
			struct sbx_error *err)
{
	int flushed = end_flush(to), filled;

	if (flushed < 0 || !end_flushed(to) || !flow_allowance(from->flow))
		return flushed;
	filled = from->in.size ? 1 : end_fill(from);
	if (filled <= 0 || !from->in.size)
		return from->at_end ? -1 : filled ?: flushed;
	return pass_chunks(http, from, to, mask, err);
}

/* `err` is set where the fault is in the message itself. */
static int carry_body(struct sbx_http *http, struct end *from, struct end *to, struct mask *mask,
		      struct sbx_error *err)
{
	int carried;

	if (http->stage == HTTP_AT_END)
		return end_flush(to);
	if (http->chunked)
		return carry_chunks(http, from, to, mask, err);
	carried = end_carry(from, to, &http->left, mask);
	if (carried < 0 || (http->left && (!from->at_end || from->in.size)))
		return carried;
	if (http->left && !http->endless)
		return end_flushed(to) ? -1 : carried;
	if (mask)
		mask_pass(mask, "", 0, true, &to->out);
	http->stage = HTTP_AT_END;
	return 1;
}

static int finish(struct flow *flow)
{
	const struct exchange *exchange = flow->exchange;
	bool closing = exchange->closing;

	if (closing || !exchange->response.keep_alive)
		flow_conclude(flow, REASON_ALLOWED);
	exchange_free(flow);
	flow->phase = proxy_request;
	flow->tongue = TONGUE_HTTP;
	if (closing)
		farewell_start(flow, REASON_ALLOWED, NULL);
	return 1;
}

/* After the request, the client is read only to learn that it has ended. */
static int watch_client(struct flow *flow)
{
	struct end *client = &flow->client;

	return flow->exchange->request.stage == HTTP_AT_END && client->closing && !client->in.size
		       ? end_fill(client)
		       : 0;
}

static int exchange_run(struct flow *flow)
{
	struct exchange *exchange = flow->exchange;
	struct sbx_error err;
	int up, down;

	err.code = SBX_OK;
	up = flow->server.deaf
		     ? 0
		     : carry_body(&exchange->request, &flow->client, &flow->server, NULL, &err);
	if (up < 0 && err.code)
		return flow->tongue == TONGUE_HTTP
			       ? flow_refuse(flow, REASON_MALFORMED, "%s", err.message)
			       : flow_close(flow, REASON_MALFORMED);
	if (!up && (up = watch_client(flow)) < 0)
		return -1;
	if (flow->client.failed ||
	    (up < 0 && flow->client.at_end && flow->exchange->request.stage != HTTP_AT_END))
		return -1;
	/* A server that stops reading may have answered already. */
	flow->server.deaf |= up < 0;
	if (exchange->response.stage == HTTP_AT_HEAD)
		return read_response_head(flow) ?: up != 0;
	down = carry_body(&exchange->response, &flow->server, &flow->client, flow->mask, &err);
	if (down < 0)
		return flow_close(flow, flow->client.failed ? REASON_ALLOWED : REASON_BAD_RESPONSE);
	if (exchange->response.stage != HTTP_AT_END)
		return up || down;
	exchange->closing |= flow->server.deaf || !end_flushed(&flow->server);
	return finish(flow);
}

int exchange_start(struct flow *flow)
{
	struct sbx_http *request = &flow->exchange->request;
	struct sbx_error err;

	if (flow->forwarding && request->parser.method == HTTP_TRACE)
		return flow_refuse(flow, REASON_NOT_ALLOWED,
				   "TRACE would show what we tell the upstream proxy");
	write_request(flow);
	/* Bad chunks that came with the head keep the head back too. */
	if (request->chunked && flow->client.in.size &&
	    pass_chunks(request, &flow->client, &flow->server, NULL, &err) < 0)
		return flow_refuse(flow, REASON_MALFORMED, "%s", err.message);
	sbx_http_reset(&flow->exchange->response, HTTP_RESPONSE);
	flow_expect(flow, REASON_IDLE_TIMEOUT);
	flow->phase = exchange_run;
	return 1;
}

bool exchange_forsaken(const struct flow *flow)
{
	return flow->phase == exchange_run && flow->client.at_end && !flow->client.in.size &&
	       end_flushed(&flow->server) && !flow->server.shut;
}

bool exchange_begun(const struct flow *flow)
{
	return flow->exchange;
}

bool exchange_wants_body(const struct flow *flow)
{
	return !flow->exchange || flow->exchange->request.parser.method != HTTP_HEAD;
}

void exchange_free(struct flow *flow)
{
	if (!flow->exchange)
		return;
	sbx_http_free(&flow->exchange->request);
	sbx_http_free(&flow->exchange->response);
	free(flow->exchange);
	flow->exchange = NULL;
}

/* Ends a flow so that the client hears why: in HTTP, by a TLS alert, or in a line of text. */
#include "flow.h"
#include "lib/text.h"

/* How long a client has to show its tongue; and to close, so that no reset overtakes our words. */
#define TONGUE_MS 200
#define LINGER_MS SBX_SECONDS(2)
#define TLS_HANDSHAKE 0x16

void farewell_http(struct flow *flow, enum reason reason, const char *message, bool closing)
{
	const struct reason_info *info = &reasons[reason];
	SBX_FREE char *body = sbx_format("sbx: %s (%s)\n", message, info->name);
	SBX_FREE char *response =
		sbx_format("HTTP/1.1 %d sbx: %s\r\nX-Sbx-Reason: %s\r\n%s%sContent-Type: "
			   "text/plain; charset=utf-8\r\n"
			   "X-Content-Type-Options: nosniff\r\nCache-Control: "
			   "no-store\r\nContent-Length: %zu\r\n\r\n%s",
			   info->status, info->name, info->name,
			   info->status == 407 ? "Proxy-Authenticate: Basic realm=\"sbx\"\r\n" : "",
			   closing ? "Connection: close\r\n" : "", strlen(body),
			   exchange_wants_body(flow) ? body : "");

	sbx_buf_add_text(&flow->client.out, response);
}

static void speak(struct flow *flow)
{
	const struct reason_info *info = &reasons[flow->refusal];
	/* Fatal: decode_error, access_denied, or internal_error. */
	const char alert[] = {
		0x15, 3, 3, 0, 2, 2, (char)(info->status == 400 ? 50 : info->denial ? 49 : 80)
	};
	SBX_FREE char *line = sbx_format("sbx: %s (%s)\r\n", flow->excuse, info->name);

	if (flow->tongue == TONGUE_HTTP)
		farewell_http(flow, flow->refusal, flow->excuse, true);
	else if (flow->tongue == TONGUE_TLS)
		sbx_buf_add(&flow->client.out, alert, sizeof(alert));
	else if (flow->tongue == TONGUE_UNKNOWN)
		sbx_buf_add_text(&flow->client.out, line);
	free(flow->excuse);
	flow->excuse = NULL;
	flow->deadline_ms = sbx_uptime_ms() + LINGER_MS;
}

void farewell_start(struct flow *flow, enum reason reason, const char *message)
{
	flow->phase = farewell;
	flow->refusal = reason;
	flow_expect(flow, REASON_IDLE_TIMEOUT);
	if (!message)
		return;
	flow->excuse = sbx_text_printable(message);
	flow->late = reason;
	flow->deadline_ms = sbx_uptime_ms() + TONGUE_MS;
}

void farewell_hurry(struct flow *flow)
{
	if (!flow->excuse) {
		flow_close(flow, REASON_ALLOWED);
		return;
	}
	speak(flow);
	reactor_run(flow);
}

int farewell(struct flow *flow)
{
	struct end *client = &flow->client;
	int filled = end_fill(client), flushed;

	if (flow->excuse && flow->tongue == TONGUE_UNKNOWN && client->in.size)
		flow->tongue = client->in.data[0] == TLS_HANDSHAKE ? TONGUE_TLS
			       : memmem(client->in.data, client->in.size, " HTTP/1.", 8)
				       ? TONGUE_HTTP
				       : TONGUE_UNKNOWN;
	if (flow->excuse && (flow->tongue != TONGUE_UNKNOWN || client->in.size || client->at_end))
		speak(flow);
	sbx_buf_free(&client->in);
	if (flow->excuse)
		return filled;
	flushed = end_flush(client);
	if (filled < 0 || flushed < 0 || (client->at_end && end_flushed(client)))
		return -1;
	if (end_shut(client)) {
		flow->late = REASON_ALLOWED;
		flow->deadline_ms = sbx_uptime_ms() + LINGER_MS;
	}
	return filled || flushed;
}

/*
 * One connection: the client's head, a cdp.connect of its own, the browser's head, and from then on
 * bytes. Trusts neither end; nothing is asked of the router before the client has shown the secret.
 */
#include <sys/socket.h>

#include "cdprelay.h"

#define CLIENT_HEAD_MS SBX_SECONDS(5)
/* The browser may have to start first. */
#define BROWSER_HEAD_MS SBX_SECONDS(60)
/* Together they stay within the usual 1024 descriptors: one for a stranger, three for a guest. */
#define STRANGERS_MAX 128
#define GUESTS_MAX 256

struct visit {
	TAILQ_ENTRY(visit) link;
	struct crowd *crowd;
	const struct url *url;
	sbx_callback *ended;
	struct sbx_watch client;
	struct sbx_timer timer;
	/* The head being read, the client's and then the browser's, and what has come beyond it. */
	struct sbx_http head;
	struct sbx_buf in;
	/* The connection to the router is in the first until the call is answered. */
	struct sbx_rpc rpc;
	struct sbx_conn *browser;
	int write_errno;
};

/* Strangers are yet to show the secret. */
static struct crowd {
	TAILQ_HEAD(, visit) visits;
	int count;
} strangers = { TAILQ_HEAD_INITIALIZER(strangers.visits) },
  guests = { TAILQ_HEAD_INITIALIZER(guests.visits) };

bool visits_remain(void)
{
	return guests.count > 0;
}

/* To NULL, it only leaves. */
static void move(struct visit *visit, struct crowd *to)
{
	if (visit->crowd) {
		TAILQ_REMOVE(&visit->crowd->visits, visit, link);
		visit->crowd->count--;
	}
	visit->crowd = to;
	if (to) {
		TAILQ_INSERT_TAIL(&to->visits, visit, link);
		to->count++;
	}
}

static void visit_free(struct visit *visit)
{
	sbx_callback *ended = visit->ended;

	move(visit, NULL);
	sbx_rpc_close(&visit->rpc);
	sbx_conn_close(visit->browser);
	sbx_watch_close(&visit->client);
	sbx_timer_stop(&visit->timer);
	sbx_http_free(&visit->head);
	sbx_buf_free(&visit->in);
	free(visit);
	ended(NULL);
}

/* The first bytes that the client is sent, and few: its socket has room for them. */
static bool tell(const struct visit *visit, const struct sbx_buf *text)
{
	return send(visit->client.fd, text->data, text->size, MSG_NOSIGNAL) == (ssize_t)text->size;
}

static void refuse(struct visit *visit, int status, const struct sbx_error *err)
{
	SBX_BUF text = { 0 };

	handshake_refuse(&text, status, err);
	tell(visit, &text);
	visit_free(visit);
}

static void turn_away(struct visit *visit, int status, enum sbx_code code, const char *why)
{
	struct sbx_error err;

	sbx_error_set(&err, code, "%s", why);
	refuse(visit, status, &err);
}

static void on_timeout(void *data)
{
	struct visit *visit = data;

	if (visit->crowd == &strangers)
		turn_away(visit, 408, SBX_TIMEOUT, "the request took too long");
	else
		turn_away(visit, 504, SBX_TIMEOUT, "the browser did not answer");
}

static void on_carried(void *data, jv reply)
{
	(void)reply;
	visit_free(data);
}

static void carry(struct visit *visit)
{
	struct sbx_stream *stream = sbx_stream_new(visit->browser, SBX_CALLING, on_carried, visit);

	visit->browser = NULL;
	sbx_timer_stop(&visit->timer);
	sbx_stream_socket(stream, sbx_watch_release(&visit->client), SBX_STDIN, SBX_STDOUT);
	sbx_stream_need_sinks(stream, &visit->write_errno);
}

static void on_browser_closed(void *data)
{
	struct visit *visit = data;

	visit->browser = NULL;
	turn_away(visit, 502, SBX_OUTCOME_UNKNOWN, "the browser hung up");
}

static void on_browser_bytes(void *data, enum sbx_channel channel, const char *bytes, size_t size)
{
	struct visit *visit = data;
	SBX_BUF answer = { 0 };
	struct sbx_error err;

	if (channel != SBX_STDOUT)
		return;
	if (!size) {
		sbx_conn_close(visit->browser);
		on_browser_closed(visit);
		return;
	}
	sbx_buf_add(&visit->in, bytes, size);
	if (sbx_http_read_head(&visit->head, &visit->in, &err) < 0 ||
	    (visit->head.stage != HTTP_AT_HEAD &&
	     handshake_answer(&answer, &visit->head, &err) < 0))
		refuse(visit, 502, &err);
	else if (visit->head.stage == HTTP_AT_HEAD)
		return;
	else if (visit->in.size)
		turn_away(visit, 502, SBX_INTERNAL, "the browser spoke before it was asked");
	else if (tell(visit, &answer))
		carry(visit);
	else
		visit_free(visit);
}

static void on_connected(void *data, jv reply)
{
	static const struct sbx_conn_ops ops = { .frame = on_browser_bytes,
						 .closed = on_browser_closed };
	struct visit *visit = data;
	SBX_BUF head = { 0 };
	struct sbx_error err;
	jv browser;

	/* It is being freed. */
	if (!visit->crowd)
		return;
	if (sbx_reply_open(reply, &browser, &err) < 0 ||
	    handshake_ask(&head, &visit->head, browser, &err) < 0) {
		refuse(visit, 502, &err);
		return;
	}
	sbx_http_reset(&visit->head, HTTP_RESPONSE);
	visit->browser = sbx_rpc_detach(&visit->rpc);
	sbx_conn_adopt(visit->browser, &ops, visit);
	sbx_conn_send_frame(visit->browser, SBX_STDIN, head.data, head.size);
}

static void admit(struct visit *visit)
{
	struct sbx_error err;

	if (handshake_check(&visit->head, visit->url, &err) < 0) {
		refuse(visit, err.code == SBX_PERMISSION_DENIED ? 403 : 400, &err);
	} else if (visit->in.size) {
		turn_away(visit, 400, SBX_INVALID_REQUEST, "data came before the upgrade");
	} else if (guests.count >= GUESTS_MAX) {
		turn_away(visit, 503, SBX_LIMIT_EXCEEDED, "this URL has too many connections");
	} else if (sbx_client_greet(&visit->rpc, &err) < 0) {
		refuse(visit, 502, &err);
	} else {
		jv call = sbx_call_make("cdp", "connect", visit->url->computer_id, jv_object());

		move(visit, &guests);
		sbx_watch_set(&visit->client, 0);
		sbx_timer_start(&visit->timer, BROWSER_HEAD_MS, on_timeout, visit);
		sbx_json_set(&call, "stream", jv_true());
		sbx_rpc_send(&visit->rpc, call, on_connected, visit);
	}
}

static void on_client(void *data, int events)
{
	struct visit *visit = data;
	ssize_t got = read(visit->client.fd, sbx_scratch, HEAD_MAX);
	struct sbx_error err;

	(void)events;
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got <= 0) {
		visit_free(visit);
		return;
	}
	sbx_buf_add(&visit->in, sbx_scratch, (size_t)got);
	if (sbx_http_read_head(&visit->head, &visit->in, &err) < 0)
		refuse(visit, err.code == SBX_LIMIT_EXCEEDED ? 431 : 400, &err);
	else if (visit->head.stage != HTTP_AT_HEAD)
		admit(visit);
}

void visit_start(int fd, const struct url *url, sbx_callback *ended)
{
	struct visit *visit = SBX_NEW(struct visit);

	/* The oldest goes, so that idle connections cannot keep out whoever has the URL. */
	if (strangers.count >= STRANGERS_MAX)
		on_timeout(TAILQ_FIRST(&strangers.visits));
	*visit = (struct visit){ .url = url, .ended = ended };
	move(visit, &strangers);
	sbx_http_reset(&visit->head, HTTP_REQUEST);
	sbx_timer_start(&visit->timer, CLIENT_HEAD_MS, on_timeout, visit);
	sbx_watch_open(&visit->client, fd, on_client, visit);
	sbx_watch_set(&visit->client, SBX_READABLE);
}

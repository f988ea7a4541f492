/*
 * Connections to the router. Who is calling comes from the kernel and from the first line, and
 * never from a call.
 */
#include "lib/limits.h"
#include "lib/sock.h"
#include "route.h"

/* Each connection costs descriptors that all accounts share. */
#define CONNECTIONS_MAX 2048

static const struct sbx_param hello_params[] = {
	{ "token", SBX_STRING },
	{ "taskId", SBX_NAME },
	{ "allowLocal", SBX_BOOL },
	{ 0 },
};

/* Counts by account. */
static jv connections;

static int count(const char *account, int change)
{
	int64_t open = sbx_json_integer(connections, account, 0) + change;

	sbx_json_set(&connections, account, sbx_json_of_integer(open));
	return (int)open;
}

/* A connection outlives its client as a stream, and while its last replies are unread. */
static void on_released(void *account)
{
	count(account, -1);
	free(account);
}

static int on_opened(struct sbx_session *session, int fd, int listener_fd, struct sbx_error *err)
{
	char account[SBX_NAME_MAX + 1];
	struct client *client;
	struct sbx_peer peer;

	if (sbx_peer_get(fd, listener_fd, &peer, err) < 0)
		return -1;
	sbx_peer_account(&peer, account);

	bool is_operator = sbx_peer_is_operator(fd, &peer);
	SBX_JSON credentials =
		SBX_OBJECT({ "peer", SBX_OBJECT({ "account", jv_string(account) },
						{ "operator", jv_bool(is_operator) },
						{ "pid", jv_number(peer.pid) },
						{ "user", sbx_peer_user(fd, &peer) }) });

	if (!is_operator && count(account, 0) >= CONNECTIONS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "%s has %d connections open already",
				account, CONNECTIONS_MAX);
	count(account, 1);
	sbx_conn_on_release(session->conn, on_released, sbx_strdup(account));
	client = session->data = SBX_NEW(struct client);
	client->session = session;
	client->credentials = sbx_json_take(&credentials);
	return 0;
}

static void on_closed(struct sbx_session *session)
{
	struct client *client = session->data;

	token_watch_stop(&client->watch);
	links_close(client);
	for (struct call *call; (call = LIST_FIRST(&client->local_calls));) {
		LIST_REMOVE(call, link);
		call_end(call, jv_invalid());
	}

	jv_free(client->credentials);
	jv_free(client->caller);
	free(client);
}

static void on_drained(struct sbx_session *session)
{
	links_throttle(session->data, false);
}

static void on_lapse(void *data, const struct sbx_error *err)
{
	struct client *client = data;

	client->lapse = *err;
	links_close(client);
}

void client_watch(struct client *client, jv caller)
{
	client->lapse.code = SBX_OK;
	token_watch_start(&client->watch, client->credentials, caller, on_lapse, client);
}

/* A hello that is wrong ends the connection: its calls must not run as the unix user instead. */
static void greet(struct client *client, struct sbx_request *request)
{
	jv given = sbx_json_get(request->call, "hello");
	SBX_JSON hello = jv_invalid();
	struct sbx_error err;

	if (sbx_schema_check(hello_params, given, &hello, &err) < 0) {
		sbx_error_wrap(&err, "hello");
		sbx_session_end(client->session);
		sbx_refuse(request, &err);
		return;
	}
	client->allow_local = sbx_json_flag(hello, "allowLocal");
	sbx_json_set(&client->credentials, "token", sbx_json_copy(hello, "token"));
	sbx_json_set(&client->credentials, "taskId", sbx_json_copy(hello, "taskId"));
	sbx_answer(request, jv_invalid());
}

static void take_outcome(struct client *client, struct sbx_request *request)
{
	struct call *call;

	LIST_FOREACH(call, &client->local_calls, link)
		if (sbx_equal(call->id, sbx_json_text(request->call, "outcome")))
			break;
	if (call) {
		LIST_REMOVE(call, link);
		client->local_count--;
		call_end(call, sbx_json_get(request->call, "summary"));
	}
	sbx_answer(request, jv_invalid());
}

static void on_request(struct sbx_request *request, const struct sbx_error *malformed)
{
	struct client *client = request->session->data;
	bool first = !client->greeted, unnumbered = !malformed && !jv_is_valid(request->id);
	bool hello = first && !malformed && sbx_json_has(request->call, "hello");

	client->greeted = true;
	/* A first line that is no call may have been meant as a hello. */
	if (first && !hello && (malformed || !sbx_json_has(request->call, "tool")))
		sbx_session_end(client->session);
	if (hello)
		greet(client, request);
	else if (unnumbered && sbx_json_has(request->call, "outcome"))
		take_outcome(client, request);
	else
		call_begin(request, malformed);
}

const struct sbx_server client_server = {
	.line_max = SBX_CALL_MAX,
	.request = on_request,
	.opened = on_opened,
	.drained = on_drained,
	.closed = on_closed,
};

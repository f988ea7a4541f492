/* Sessions and requests. Trusts no peer to read, to finish a line, or to stay. */
#include "lib/server.h"

#include <sys/socket.h>

#include "lib/limits.h"

#define ID_MAX 256

struct listener {
	const struct sbx_server *server;
	struct sbx_watch watch;
	struct sbx_timer retry;
};

/* The connection is closed already, or someone else's by now. */
static void session_free(void *data)
{
	struct sbx_session *session = data;

	session->conn = NULL;
	for (struct sbx_request *request; (request = LIST_FIRST(&session->requests));) {
		LIST_REMOVE(request, link);
		request->session = NULL;
		if (request->cancel && !request->observe)
			request->cancel(request);
	}
	if (session->server->closed)
		session->server->closed(session);
	free(session);
}

static void session_settle(struct sbx_session *session)
{
	if (!session->conn)
		return;
	if (session->ending && !session->count) {
		sbx_conn_finish(session->conn);
		session_free(session);
		return;
	}
	sbx_conn_hold(session->conn, sbx_conn_congested(session->conn) || session->ending ||
					     session->count >= SBX_IN_FLIGHT_MAX ||
					     session->bytes >= SBX_IN_FLIGHT_BYTES_MAX);
}

void sbx_session_end(struct sbx_session *session)
{
	session->ending = true;
	session_settle(session);
}

static bool id_valid(jv id)
{
	double number = sbx_json_as_number(id, 0x1p60);

	return !jv_is_valid(id) || (number > -0x1p53 && number < 0x1p53) ||
	       (sbx_json_as_text(id) && sbx_json_size(id) <= ID_MAX);
}

static void on_line(void *data, jv value, const struct sbx_error *malformed)
{
	struct sbx_session *session = data;
	struct sbx_request *request = SBX_NEW(struct sbx_request);
	bool streaming = !session->server->lines_only && sbx_json_flag(value, "stream");
	struct sbx_error err;

	*request = (struct sbx_request){
		.session = session,
		.call = jv_copy(value),
		.id = sbx_json_copy(value, "id"),
		.size = sbx_conn_line_size(session->conn),
	};
	if (!id_valid(request->id)) {
		sbx_json_free(&request->id);
		sbx_error_set(&err, SBX_INVALID_REQUEST,
			      "id must be a number below 2^53, or a string of up to %d bytes",
			      ID_MAX);
		malformed = &err;
	} else if (streaming && session->count) {
		sbx_error_set(&err, SBX_INVALID_REQUEST, "a stream takes a connection of its own");
		malformed = &err;
	}
	LIST_INSERT_HEAD(&session->requests, request, link);
	session->count++;
	session->bytes += request->size;
	/* What follows a streaming call is frames, even if it is refused. */
	session->ending |= streaming;
	session_settle(session);
	session->server->request(request, malformed);
}

static void on_drained(void *data)
{
	struct sbx_session *session = data;

	if (session->server->drained)
		session->server->drained(session);
	session_settle(session);
}

static void on_ended(void *data)
{
	sbx_session_end(data);
}

static const struct sbx_conn_ops session_ops = {
	.line = on_line,
	.drained = on_drained,
	.ended = on_ended,
	.closed = session_free,
	.impatient = true,
};

struct sbx_session *sbx_server_attach(const struct sbx_server *server, int fd)
{
	struct sbx_session *session = SBX_NEW(struct sbx_session);

	session->server = server;
	session->conn = sbx_conn_new(fd, server->line_max, &session_ops, session);
	return session;
}

static void listen_again(void *data)
{
	struct listener *listener = data;

	sbx_watch_set(&listener->watch, SBX_READABLE);
}

static void on_connection(void *data, int events)
{
	struct listener *listener = data;
	const struct sbx_server *server = listener->server;
	int fd = accept4(listener->watch.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct sbx_session *session;
	struct sbx_error err;

	(void)events;
	if (fd < 0) {
		/* Out of descriptors: the connection waits in the backlog, and we do not spin. */
		if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
			sbx_watch_set(&listener->watch, 0);
			sbx_timer_start(&listener->retry, 100, listen_again, listener);
		}
		return;
	}
	session = sbx_server_attach(server, fd);
	if (server->opened && server->opened(session, fd, listener->watch.fd, &err) < 0) {
		SBX_JSON refusal = sbx_reply_error(&err);

		sbx_conn_send(session->conn, refusal);
		sbx_conn_finish(session->conn);
		free(session);
	}
}

void sbx_server_listen(const struct sbx_server *server, int listener_fd)
{
	struct listener *listener = SBX_NEW(struct listener);

	listener->server = server;
	sbx_watch_open(&listener->watch, listener_fd, on_connection, listener);
	listen_again(listener);
}

/* Returns the session, if it is still there. */
static struct sbx_session *request_close(struct sbx_request *request, jv reply, bool streaming)
{
	struct sbx_session *session = request->session;

	if (request->observe)
		request->observe(request->observer, streaming ? jv_invalid() : reply);
	if (session) {
		LIST_REMOVE(request, link);
		session->count--;
		session->bytes -= request->size;
	}
	if (session && session->conn && jv_is_valid(reply))
		sbx_conn_send_as(session->conn, request->id, reply);
	jv_free(reply);
	jv_free(request->id);
	jv_free(request->call);
	free(request);
	return session;
}

void sbx_answer(struct sbx_request *request, jv reply)
{
	struct sbx_session *session = request_close(request, reply, false);

	if (session)
		session_settle(session);
}

struct sbx_conn *sbx_answer_stream(struct sbx_request *request, jv reply)
{
	struct sbx_session *session = request_close(request, reply, true);
	struct sbx_conn *conn = session->conn;

	session_free(session);
	return conn;
}

int sbx_reply(struct sbx_request *request, jv result)
{
	sbx_answer(request, sbx_reply_ok(result));
	return 0;
}

void sbx_refuse(struct sbx_request *request, const struct sbx_error *err)
{
	struct sbx_error named = *err;

	if (request->action)
		sbx_error_wrap(&named, "%s.%s", request->action->tool, request->action->action);
	sbx_answer(request, sbx_reply_error(&named));
}

int sbx_request_check(struct sbx_request *request, struct sbx_error *err)
{
	jv call;

	if (sbx_call_check(request->call, true, &request->action, &call, err) < 0)
		return -1;
	sbx_json_replace(&request->call, call);
	request->args = sbx_json_get(call, "args");
	request->caller = sbx_json_get(call, "caller");
	return 0;
}

void sbx_request_dispatch(struct sbx_request *request, const struct sbx_route *routes)
{
	const struct sbx_action *action = request->action;
	struct sbx_error err;
	char name[64];

	if (action)
		snprintf(name, sizeof(name), "%s.%s", action->tool, action->action);
	else
		snprintf(name, sizeof(name), "%s", sbx_json_text(request->call, "op") ?: "");
	while (routes->name && !sbx_equal(routes->name, name))
		routes++;
	if (!routes->name || (!action && strchr(name, '.')))
		sbx_error_set(&err, SBX_UNSUPPORTED, "this release does not have it");
	else if (routes->handler(request, &err) == 0)
		return;
	sbx_refuse(request, &err);
}

/*
 * A client's connection to sbx-route, and its own sbx-devd for `local`.
 *
 * The router only says that a local call may run, and as whom. What runs is our own copy of the
 * call: no service can make a client run anything.
 */
#include "lib/client/client.h"

#include <signal.h>
#include <sys/socket.h>

#include "lib/child.h"
#include "lib/file.h"
#include "lib/id.h"
#include "lib/paths.h"
#include "lib/text.h"

struct sbx_client_settings sbx_client;

static struct sbx_rpc router, own_device;
/* While a local stream is open, calls go to its sbx-devd, which knows its handle. */
static struct sbx_rpc *device = &own_device;

struct pending {
	jv call, call_id;
	sbx_rpc_done *done;
	void *data;
};

int sbx_client_greet(struct sbx_rpc *rpc, struct sbx_error *err)
{
	if (rpc->conn)
		return 0;

	SBX_FREE char *token = getenv("SBX_TOKEN") ? sbx_text_trimmed(getenv("SBX_TOKEN")) : NULL;
	SBX_JSON hello = SBX_OBJECT(
		{ "hello", SBX_OBJECT({ "token", sbx_json_of_text(token) },
				      { "taskId", sbx_json_of_text(sbx_client.task) },
				      { "allowLocal", jv_bool(!sbx_client.refuse_local) }) });

	signal(SIGPIPE, SIG_IGN);
	if (sbx_paths_find(err) < 0 || sbx_rpc_reach(rpc, "route", err) < 0)
		return -1;
	sbx_conn_send(rpc->conn, hello);
	return 0;
}

int sbx_client_connect(struct sbx_error *err)
{
	return sbx_client_greet(&router, err);
}

/* With `stream`, opens a second connection to the same sbx-devd. It lives as long as `calls`. */
static int device_start(struct sbx_rpc *calls, struct sbx_rpc *stream, struct sbx_error *err)
{
	SBX_FREE char *program = sbx_program_path("sbx-devd");
	const char *argv[] = { program, "--capabilities=shell,file,port", "--journal",
			       stream ? "--also=3" : NULL, NULL };
	SBX_PAIR(first);
	SBX_PAIR(second);

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, first) < 0 ||
	    (stream && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, second) < 0))
		return sbx_fail_errno(err, "make a socket");
	if (sbx_child_start(argv, (int[]){ first[1], first[1], STDERR_FILENO, second[1] },
			    stream ? 4 : 3, err) < 0)
		return -1;
	sbx_rpc_open(calls, sbx_fd_take(&first[0]));
	if (stream)
		sbx_rpc_open(stream, sbx_fd_take(&second[0]));
	return 0;
}

/* If the reply is leave to run the call here, makes the call ready for our sbx-devd. */
static bool take_leave(jv reply, jv *call, jv *call_id)
{
	jv leave = sbx_client.refuse_local ? jv_invalid() : sbx_json_get(reply, "local");
	SBX_FREE char *target = jv_is_valid(leave)
					? sbx_text_trimmed(sbx_json_text(*call, "computerId") ?: "")
					: NULL;

	if (!sbx_equal(target, SBX_LOCAL))
		return false;
	*call_id = sbx_json_copy(leave, "callId");
	sbx_json_set(call, "caller", sbx_json_copy(leave, "caller"));
	return true;
}

/* What a local call read or printed stays here. */
static jv summary_of(jv reply)
{
	static const char *const keys[] = { SBX_ENDING_KEYS };
	jv result, ending;
	struct sbx_error err;

	if (sbx_reply_open(reply, &result, &err) < 0)
		return sbx_reply_error(&(struct sbx_error){ err.code });
	ending = jv_object();
	for (size_t i = 0; i < SBX_COUNT(keys); i++)
		sbx_json_set(&ending, keys[i], sbx_json_copy(result, keys[i]));
	return sbx_reply_ok(ending);
}

/* It goes back on the connection that had the leave. */
static void report_outcome(struct sbx_rpc *rpc, jv call_id, jv reply)
{
	SBX_JSON line =
		SBX_OBJECT({ "outcome", jv_copy(call_id) }, { "summary", summary_of(reply) });

	if (rpc->conn)
		sbx_conn_send(rpc->conn, line);
}

static void conclude(void *data, jv reply)
{
	struct pending *pending = data;
	SBX_JSON given = jv_copy(reply);
	struct sbx_error err;
	jv result;

	if (!jv_is_valid(reply) && sbx_reply_open(reply, &result, &err) < 0) {
		sbx_error_wrap(&err, "%s.%s", sbx_json_text(pending->call, "tool") ?: "",
			       sbx_json_text(pending->call, "action") ?: "");
		given = sbx_reply_error(&err);
	}
	if (jv_is_valid(pending->call_id)) {
		report_outcome(&router, pending->call_id, given);
		sbx_json_set(&given, "computerId", jv_string(SBX_LOCAL));
	}

	pending->done(pending->data, given);
	jv_free(pending->call);
	jv_free(pending->call_id);
	free(pending);
}

static void conclude_failed(struct pending *pending, const struct sbx_error *err)
{
	SBX_JSON reply = sbx_reply_error(err);

	conclude(pending, reply);
}

static void on_routed(void *data, jv reply)
{
	struct pending *pending = data;
	struct sbx_error err;

	if (!take_leave(reply, &pending->call, &pending->call_id))
		conclude(pending, reply);
	else if (!device->conn && device_start(device, NULL, &err) < 0)
		conclude_failed(pending, &err);
	else
		sbx_rpc_send(device, jv_copy(pending->call), conclude, pending);
}

void sbx_client_send(jv call, sbx_rpc_done *done, void *data)
{
	struct pending *pending = SBX_NEW(struct pending);
	struct sbx_error err;

	*pending = (struct pending){ call, jv_invalid(), done, data };
	if (sbx_client_connect(&err) < 0)
		conclude_failed(pending, &err);
	else
		sbx_rpc_send(&router, jv_copy(call), on_routed, pending);
}

static void keep_reply(void *data, jv reply)
{
	*(jv *)data = jv_copy(reply);
	sbx_loop_stop();
}

int sbx_client_call(jv call, jv *result, struct sbx_error *err)
{
	SBX_JSON reply = jv_invalid();
	jv borrowed;

	sbx_client_send(call, keep_reply, &reply);
	while (!jv_is_valid(reply))
		sbx_loop_run();
	if (sbx_reply_open(reply, &borrowed, err) < 0)
		return -1;
	if (result)
		*result = jv_copy(borrowed);
	return 0;
}

static void on_stream_done(void *data, jv reply)
{
	struct sbx_client_stream *stream = data;

	stream->stream = NULL;
	stream->reply = jv_copy(reply);
	sbx_loop_stop();
}

static int stream_ask(struct sbx_client_stream *stream, struct sbx_rpc *rpc, jv *call, jv *reply,
		      struct sbx_error *err)
{
	if (sbx_client_greet(rpc, err) < 0)
		return -1;
	*reply = sbx_rpc_ask(rpc, jv_copy(*call));
	if (!take_leave(*reply, call, &stream->call_id))
		return 0;
	sbx_rpc_move(&stream->leave, rpc);
	if (device_start(&stream->device, rpc, err) < 0)
		return -1;
	device = &stream->device;
	sbx_json_replace(reply, sbx_rpc_ask(rpc, jv_copy(*call)));
	return 0;
}

int sbx_client_stream_open(struct sbx_client_stream *stream, jv call, struct sbx_error *err)
{
	SBX_AUTO(sbx_rpc_close) struct sbx_rpc rpc = { 0 };
	SBX_JSON streaming = call;
	jv result;

	*stream = (struct sbx_client_stream){ NULL, jv_invalid(), jv_invalid(), jv_invalid() };
	sbx_json_set(&streaming, "stream", jv_true());
	/* A connection that awaits nothing will do, and later calls make another. */
	if (router.conn && TAILQ_EMPTY(&router.calls) && !device->conn)
		sbx_rpc_move(&rpc, &router);
	if (stream_ask(stream, &rpc, &streaming, &stream->reply, err) < 0 ||
	    sbx_reply_open(stream->reply, &result, err) < 0)
		return -1;
	stream->result = jv_copy(result);
	sbx_json_free(&stream->reply);
	stream->stream = sbx_stream_new(sbx_rpc_detach(&rpc), SBX_CALLING, on_stream_done, stream);
	sbx_stream_need_sinks(stream->stream, &stream->write_errno);
	return 0;
}

int sbx_client_stream_run(struct sbx_client_stream *stream, struct sbx_error *err)
{
	jv result;

	while (stream->stream)
		sbx_loop_run();
	errno = stream->write_errno;
	if (errno)
		return sbx_fail_errno(err, "write the output");
	if (sbx_reply_open(stream->reply, &result, err) < 0)
		return -1;
	sbx_json_replace(&stream->result, jv_copy(result));
	return 0;
}

void sbx_client_stream_abort(struct sbx_client_stream *stream)
{
	if (!stream->stream)
		return;
	sbx_stream_close(stream->stream);
	on_stream_done(stream, jv_invalid());
}

void sbx_client_stream_free(struct sbx_client_stream *stream)
{
	if (stream->stream)
		sbx_stream_close(stream->stream);
	if (sbx_json_as_text(stream->call_id)) {
		device = &own_device;
		sbx_rpc_close(&stream->device);
		report_outcome(&stream->leave, stream->call_id, stream->reply);
		sbx_loop_settle();
		sbx_rpc_close(&stream->leave);
	}
	jv_free(stream->result);
	jv_free(stream->reply);
	jv_free(stream->call_id);
}

/* sbx-route as a filter. Trusts its options, and not its input, which a model may have written. */
#include "lib/client/client.h"
#include "lib/limits.h"
#include "route.h"

/* Room for the id that a call gets on its way. */
#define ID_ROOM 32

static void on_reply(void *data, jv reply)
{
	sbx_answer(data, jv_copy(reply));
}

static int check(const struct sbx_request *request, struct sbx_error *err)
{
	SBX_BUF line = { 0 };

	if (!sbx_json_is(request->call, JV_KIND_OBJECT))
		return sbx_fail(err, SBX_INVALID_REQUEST, "a call must be a JSON object");
	if (sbx_json_flag(request->call, "stream"))
		return sbx_fail(err, SBX_UNSUPPORTED,
				"a stream takes a connection of its own to the router's socket");
	/* Printed again, it may be longer. The router could not say which call it had refused. */
	if (request->size > SBX_CALL_MAX / 4)
		sbx_json_print(&line, request->call);
	if (line.size > SBX_CALL_MAX - ID_ROOM)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "a line is longer than 16 MiB");
	return 0;
}

static void on_call(struct sbx_request *request, const struct sbx_error *malformed)
{
	struct sbx_error err;

	if (malformed || check(request, &err) < 0)
		sbx_refuse(request, malformed ?: &err);
	else
		sbx_client_send(jv_copy(request->call), on_reply, request);
}

static void on_closed(struct sbx_session *session)
{
	(void)session;
	sbx_loop_stop();
}

int filter_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_server server = {
		.line_max = SBX_CALL_MAX,
		.request = on_call,
		.closed = on_closed,
		.lines_only = true,
	};

	sbx_client.refuse_local = !sbx_json_flag(invocation->options, "allowLocal");
	sbx_client.task = sbx_json_text(invocation->options, "task");
	if (sbx_client_connect(err) < 0)
		return -1;
	sbx_server_attach(&server, STDIN_FILENO);
	sbx_loop_run();
	sbx_loop_settle();
	return 0;
}

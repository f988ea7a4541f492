/* sbx-route as a filter. Trusts its options, and not its input, which a model may have written. */
#include "lib/client/client.h"
#include "lib/limits.h"
#include "route.h"

static void on_reply(void *data, jv reply)
{
	sbx_answer(data, jv_copy(reply));
}

static int check(const struct sbx_request *request, struct sbx_error *err)
{

	if (!sbx_json_is(request->call, JV_KIND_OBJECT))
		return sbx_fail(err, SBX_INVALID_REQUEST, "a call must be a JSON object");
	if (sbx_json_flag(request->call, "stream"))
		return sbx_fail(err, SBX_UNSUPPORTED,
				"a stream takes a connection of its own to the router's socket");
	/* The router could not say which call it had refused. */
	return sbx_json_check_room(request->call, request->size, SBX_CALL_MAX, err);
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
	errno = sbx_stdio_errno;
	return errno && errno != EPIPE ? sbx_fail_errno(err, "stdin or stdout") : 0;
}

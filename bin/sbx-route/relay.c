/* Passes a stream's frames between a client and the far end, and reads only its closing reply. */
#include "lib/limits.h"
#include "route.h"

struct relay {
	struct call *call;
	struct sbx_conn *near, *far;
	jv credentials;
	struct token_watch watch;
};

/* Consumes the reply. */
static void relay_end(struct relay *relay, jv reply)
{
	if (relay->near)
		sbx_conn_send_result(relay->near, reply);
	sbx_conn_finish(relay->near);
	sbx_conn_close(relay->far);
	call_end(relay->call, reply);
	token_watch_stop(&relay->watch);

	jv_free(relay->credentials);
	jv_free(reply);
	free(relay);
}

static void relay_fail(void *data, const struct sbx_error *err)
{
	struct relay *relay = data;

	relay_end(relay, call_refusal(relay->call, err));
}

static void on_result(void *data, jv reply, const struct sbx_error *malformed)
{
	struct relay *relay = data;

	/* It has to fit a frame again. */
	if (malformed || sbx_json_check_room(reply, SBX_RESULT_FRAME_MAX, SBX_RESULT_FRAME_MAX,
					     &(struct sbx_error){ 0 }) < 0)
		reply = jv_invalid();
	relay_end(relay, call_reply(relay->call, reply, 0));
}

static void pass(struct sbx_conn *from, struct sbx_conn *to, enum sbx_channel channel,
		 const char *bytes, size_t size)
{
	sbx_conn_send_frame(to, channel, bytes, size);
	sbx_conn_hold(from, sbx_conn_congested(to));
}

static void near_frame(void *data, enum sbx_channel channel, const char *bytes, size_t size)
{
	struct relay *relay = data;

	pass(relay->near, relay->far, channel, bytes, size);
}

static void far_frame(void *data, enum sbx_channel channel, const char *bytes, size_t size)
{
	struct relay *relay = data;

	pass(relay->far, relay->near, channel, bytes, size);
}

static void near_drained(void *data)
{
	sbx_conn_hold(((struct relay *)data)->far, false);
}

static void far_drained(void *data)
{
	sbx_conn_hold(((struct relay *)data)->near, false);
}

static void near_ended(void *data)
{
	near_frame(data, SBX_STDIN, "", 0);
}

static void near_closed(void *data)
{
	((struct relay *)data)->near = NULL;
	on_result(data, jv_invalid(), NULL);
}

static void far_closed(void *data)
{
	((struct relay *)data)->far = NULL;
	on_result(data, jv_invalid(), NULL);
}

void relay_start(struct call *call, jv credentials, struct sbx_conn *near, struct sbx_conn *far)
{
	static const struct sbx_conn_ops near_ops = {
		.frame = near_frame,
		.drained = near_drained,
		.ended = near_ended,
		.closed = near_closed,
		.impatient = true,
	};
	static const struct sbx_conn_ops far_ops = {
		.line = on_result,
		.frame = far_frame,
		.drained = far_drained,
		.closed = far_closed,
	};
	struct relay *relay = SBX_NEW(struct relay);

	*relay = (struct relay){ call, near, far, credentials };
	sbx_conn_adopt(near, &near_ops, relay);
	sbx_conn_adopt(far, &far_ops, relay);

	token_watch_start(&relay->watch, credentials, call->caller, relay_fail, relay);
}

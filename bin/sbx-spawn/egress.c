/*
 * What sbx-spawn does for egress: it gives sbx-egressd a computer's rules before the computer
 * exists, takes them away with it, and has the two joined when traffic first comes. That last step
 * also brings sbx-egressd back after a crash.
 */
#include "spawn.h"

#define PATIENCE_MS SBX_SECONDS(30)
/* So that a computer which cries traffic without end keeps nobody busy. */
#define AWAIT_AGAIN_MS 100

void egress_ask(jv request, sbx_rpc_done *done, void *data)
{
	static struct sbx_rpc egressd = { .patience_ms = PATIENCE_MS };

	sbx_rpc_ask_service(&egressd, "egressd", request, done, data);
}

static jv joined(jv template, jv args, const char *name)
{
	jv list = sbx_json_copy(template, name);

	SBX_JSON_EACH(item, sbx_json_get(args, name))
		sbx_json_append(&list, jv_copy(item.value));
	return list;
}

jv egress_opening(jv template, jv args)
{
	SBX_JSON request = SBX_OBJECT({ "allow", joined(template, args, "allow") },
				      { "allowPrivate", joined(template, args, "allowPrivate") },
				      { "secrets", sbx_json_copy(args, "secrets") });

	if (!sbx_json_size(request))
		return jv_invalid();
	sbx_json_set(&request, "secretValues", sbx_json_copy(args, "secretValues"));
	return sbx_json_take(&request);
}

static void on_attached(void *data, jv reply)
{
	struct sbx_error err;
	jv result;

	(void)data;
	if (sbx_reply_open(reply, &result, &err) < 0 && err.code != SBX_COMPUTER_DESTROYED)
		sbx_log("open a computer's egress: %s", err.message);
}

static void on_traffic(void *data, jv reply)
{
	struct computer *computer = data;

	if (!sbx_json_flag(reply, "ok"))
		return;
	egress_ask(SBX_OBJECT({ "op", jv_string("attach") },
			      { "computerId", jv_string(computer->id) }),
		   on_attached, NULL);
	sbx_timer_start(&computer->await, AWAIT_AGAIN_MS, egress_await, computer);
}

void egress_await(void *data)
{
	struct computer *computer = data;

	if (computer->device.conn)
		sbx_rpc_send(&computer->device, SBX_OBJECT({ "op", jv_string("await") }),
			     on_traffic, computer);
}

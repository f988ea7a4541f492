/* Makes audit records. Only what the table marks as audited gets in, and no message does. */
#include "route.h"

#define ARGS_MAX SBX_KIB(256)

int record_check(struct call *call, struct sbx_error *err)
{
	if (!jv_is_valid(call->json) || call->request->size < ARGS_MAX / 4)
		return 0;

	SBX_JSON args = sbx_schema_audited(call->action->params, sbx_json_get(call->json, "args"));
	SBX_BUF text = { 0 };

	sbx_json_print(&text, args);
	if (text.size <= ARGS_MAX)
		return 0;
	sbx_json_set(&call->json, "args", jv_invalid());
	return sbx_fail(err, SBX_LIMIT_EXCEEDED,
			"its command, paths and names come to more than 256 KiB");
}

static void add_caller(jv *record, const struct call *call)
{
	sbx_json_set(record, "at", sbx_json_of_integer(sbx_time_ms()));
	sbx_json_set(record, "account", sbx_json_copy(call->caller, "account"));
	sbx_json_set(record, "taskId", sbx_json_copy(call->caller, "taskId"));
	sbx_json_set(record, "callId", jv_string(call->id));
}

jv record_of_call(const struct call *call)
{
	const struct sbx_action *action = call->action;
	jv record = SBX_OBJECT({ "kind", jv_string("call") },
			       { "tool", sbx_json_of_text(action ? action->tool : NULL) },
			       { "action", sbx_json_of_text(action ? action->action : NULL) },
			       { "computerId", sbx_json_copy(call->json, "computerId") });

	for (size_t i = 0; i < SBX_COUNT(sbx_handle_names); i++)
		if (sbx_json_has(call->json, sbx_handle_names[i]))
			sbx_json_set(&record, sbx_handle_names[i],
				     sbx_json_copy(call->json, sbx_handle_names[i]));
	add_caller(&record, call);
	sbx_json_set(&record, "tokenId", sbx_json_copy(call->caller, "tokenId"));
	sbx_json_set(&record, "verdict", jv_string(call->refusal.code ? "deny" : "allow"));
	if (call->refusal.code)
		sbx_json_set(&record, "reason", jv_string(sbx_code_name(call->refusal.code)));
	if (action)
		sbx_json_set(&record, "args",
			     sbx_schema_audited(action->params, sbx_json_get(call->json, "args")));
	return record;
}

jv record_of_outcome(const struct call *call, jv reply)
{
	SBX_JSON summary = sbx_reply_summary(reply);
	/* Only a service is believed on what it made. */
	jv made = call->action->service ? sbx_json_get(reply, "result") : jv_invalid();
	jv record = SBX_OBJECT(
		{ "kind", jv_string("outcome") },
		{ "computerId", sbx_json_copy(sbx_json_has(made, "computerId") ? made : call->json,
					      "computerId") },
		{ "ok", jv_bool(sbx_json_flag(summary, "ok")) },
		{ "code", sbx_json_copy(sbx_json_get(summary, "error"), "code") },
		{ "madeTokenId", sbx_json_copy(made, "tokenId") });

	add_caller(&record, call);
	sbx_json_merge(&record, sbx_json_get(summary, "result"));
	sbx_json_set(&record, "durationMs",
		     sbx_json_of_integer(sbx_uptime_ms() - call->started_ms));
	return record;
}

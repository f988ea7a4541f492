/* Checks calls, and carries errors in replies. Trusts neither calls nor replies. */
#include "lib/call.h"

#include <ctype.h>

#include "lib/id.h"
#include "lib/text.h"

/* clang-format off */
static const struct sbx_param envelope[] = {
	/* Only of a forwarded call. */
	{ "caller", SBX_ANY },
	{ "id", SBX_ANY },
	{ "tool", SBX_STRING, .required = true },
	{ "action", SBX_STRING, .required = true },
	{ "computerId", SBX_STRING, .max = 256 },
	{ "sessionId", SBX_STRING, .max = 256 },
	{ "tabId", SBX_STRING, .max = 256 },
	{ "processId", SBX_STRING, .max = 256 },
	{ "terminalId", SBX_STRING, .max = 256 },
	{ "key", SBX_STRING, .max = 256 },
	{ "stream", SBX_BOOL },
	{ "args", SBX_ANY },
	{ 0 },
};
/* clang-format on */

static int refuse_action(const char *tool, const char *action, struct sbx_error *err)
{
	struct sbx_nearest tools = { .wrong = tool }, actions = { .wrong = action };

	SBX_EACH_ACTION(each) {
		sbx_nearest_offer(&tools, each->tool);
		if (sbx_equal(each->tool, tool))
			sbx_nearest_offer(&actions, each->action);
	}
	if (!actions.best)
		return sbx_nearest_fail(&tools, "tool", err);
	sbx_nearest_explain(&actions, "action", err);
	return sbx_wrap(err, "%s", tool);
}

jv sbx_target_spell(jv given)
{
	SBX_FREE char *id = sbx_text_trimmed(sbx_json_as_text(given) ?: "");

	if (sbx_uuid_valid(id))
		for (char *c = id; *c; c++)
			*c = (char)tolower((unsigned char)*c);
	if (!*id)
		return jv_invalid();
	return sbx_equal(id, sbx_json_as_text(given)) ? jv_copy(given) : jv_string(id);
}

static void spell_target(jv *call)
{
	jv given = sbx_json_get(*call, "computerId");
	SBX_JSON id = sbx_target_spell(given);

	/* Most come as they should be, and then the call is not copied. */
	if (jv_is_valid(given) && !sbx_equal(sbx_json_as_text(id), sbx_json_as_text(given)))
		sbx_json_set(call, "computerId", sbx_json_take(&id));
}

/* What a table of single parameters cannot say. */
static int check_together(const struct sbx_action *action, jv call, struct sbx_error *err)
{
	jv args = sbx_json_get(call, "args"), argv = sbx_json_get(args, "argv");
	bool runs = sbx_equal(action->tool, "shell") && !action->handles && action->params;

	if (!sbx_action_targeted(action) && sbx_json_has(call, "computerId"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "it takes no computerId");
	if (!action->streams && sbx_json_flag(call, "stream"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "it cannot be a stream");
	if (jv_is_valid(argv) && !sbx_json_size(argv))
		return sbx_fail(err, SBX_INVALID_REQUEST, "argv must not be empty");
	if (jv_is_valid(argv) ? sbx_json_has(args, "command")
			      : runs && !sbx_json_has(args, "command"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "give either command or argv");
	return 0;
}

int sbx_call_check(jv raw, bool forwarded, const struct sbx_action **action, jv *call,
		   struct sbx_error *err)
{
	const char *tool = sbx_json_text(raw, "tool"), *name = sbx_json_text(raw, "action");
	SBX_JSON checked = jv_invalid();
	SBX_JSON args = jv_invalid();
	jv given = sbx_json_get(raw, "args");
	SBX_JSON none = jv_is_valid(given) ? jv_invalid() : jv_object();

	*action = sbx_action_find(tool, name);
	if (!sbx_json_is(raw, JV_KIND_OBJECT))
		return sbx_fail(err, SBX_INVALID_REQUEST, "a call must be a JSON object");
	if (sbx_schema_check(envelope + !forwarded, raw, &checked, err) < 0)
		return -1;
	if (!*action)
		return refuse_action(tool, name, err);
	if (sbx_schema_check((*action)->params, jv_is_valid(given) ? given : none, &args, err) < 0)
		return sbx_wrap(err, "args");
	if (!jv_identical(jv_copy(args), jv_copy(given)))
		sbx_json_set(&checked, "args", sbx_json_take(&args));
	spell_target(&checked);
	if (check_together(*action, checked, err) < 0)
		return -1;
	*call = sbx_json_take(&checked);
	return 0;
}

jv sbx_call_make(const char *tool, const char *action, const char *computer_id, jv args)
{
	return SBX_OBJECT({ "tool", jv_string(tool) }, { "action", jv_string(action) },
			  { "computerId", sbx_json_of_text(computer_id) }, { "args", args });
}

int sbx_call_check_handles(const struct sbx_action *action, jv call, struct sbx_error *err)
{
	for (size_t i = 0; i < SBX_COUNT(sbx_handle_names); i++) {
		const char *kind = sbx_handle_names[i];
		bool given = sbx_json_has(call, kind);

		if (!given && action->handles & 1U << i)
			return sbx_fail(err, SBX_HANDLE_INVALID,
					"it needs a %s, beside computerId at the top level", kind);
		if (given && !sbx_handle_fits(kind, call))
			return sbx_fail(
				err, SBX_HANDLE_INVALID,
				"that %s was not made on this computer by this account and task",
				kind);
	}
	return 0;
}

int sbx_capabilities_check(unsigned required, unsigned available, const char *holder,
			   struct sbx_error *err)
{
	if (!(required & ~available))
		return 0;

	SBX_JSON missing = sbx_capabilities_list(required & ~available);

	sbx_error_set(err, SBX_CAPABILITY_MISSING, "%s lacks the capability \"%s\"", holder,
		      sbx_json_as_text(sbx_json_at(missing, 0)));
	err->required = required;
	err->available = available;
	return -1;
}

bool sbx_caller_reaches(jv caller, jv computer)
{
	jv named = sbx_json_get(sbx_json_get(caller, "ceiling"), "computers");

	return !jv_is_valid(named) ||
	       sbx_json_contains(named, sbx_json_text(computer, "computerId")) ||
	       sbx_json_contains(sbx_json_get(computer, "madeBy"),
				 sbx_json_text(caller, "tokenId"));
}

jv sbx_error_to_json(const struct sbx_error *err)
{
	jv json = SBX_OBJECT({ "code", jv_string(sbx_code_name(err->code)) },
			     { "message", jv_string(err->message) },
			     { "state", sbx_json_of_text(err->state[0] ? err->state : NULL) });

	if (err->code == SBX_CAPABILITY_MISSING) {
		sbx_json_set(&json, "required", sbx_capabilities_list(err->required));
		sbx_json_set(&json, "available", sbx_capabilities_list(err->available));
		sbx_json_set(&json, "layer", jv_string(err->at_device ? "device" : "router"));
	}
	return json;
}

void sbx_error_from_json(struct sbx_error *err, jv json)
{
	sbx_error_set(err, sbx_code_parse(sbx_json_text(json, "code")), "%s",
		      sbx_json_text(json, "message") ?: "a malformed reply");
	err->required = sbx_capabilities_parse(sbx_json_get(json, "required"));
	err->available = sbx_capabilities_parse(sbx_json_get(json, "available"));
	err->at_device = sbx_equal(sbx_json_text(json, "layer"), "device");
	snprintf(err->state, sizeof(err->state), "%s", sbx_json_text(json, "state") ?: "");
}

jv sbx_reply_ok(jv result)
{
	return SBX_OBJECT({ "ok", jv_true() }, { "result", result });
}

jv sbx_reply_error(const struct sbx_error *err)
{
	return SBX_OBJECT({ "ok", jv_false() }, { "error", sbx_error_to_json(err) });
}

int sbx_reply_open(jv reply, jv *result, struct sbx_error *err)
{
	*result = sbx_json_get(reply, "result");
	if (!jv_is_valid(reply))
		return sbx_fail(err, SBX_OUTCOME_UNKNOWN,
				"the connection broke after the call was sent; it may have run");
	if (sbx_json_flag(reply, "ok") && sbx_json_is(*result, JV_KIND_OBJECT))
		return 0;
	sbx_error_from_json(err, sbx_json_get(reply, "error"));
	return -1;
}

char *sbx_call_key(jv call)
{
	jv caller = sbx_json_get(call, "caller");

	if (!sbx_json_text(call, "key"))
		return NULL;
	return sbx_format("%s/%s/%s", sbx_json_text(caller, "account") ?: "",
			  sbx_json_text(caller, "taskId") ?: "", sbx_json_text(call, "key"));
}

jv sbx_call_public(jv call)
{
	const struct sbx_action *action =
		sbx_action_find(sbx_json_text(call, "tool"), sbx_json_text(call, "action"));
	jv public = jv_copy(call);

	for (const struct sbx_param *param = action ? action->params : NULL; param && param->name;
	     param++) {
		jv args = param->secret ? sbx_json_copy(public, "args") : jv_invalid();

		if (!param->secret)
			continue;
		sbx_json_set(&args, param->name, jv_invalid());
		sbx_json_set(&public, "args", args);
	}
	return public;
}

uint64_t sbx_call_fingerprint(jv call)
{
	SBX_JSON bare = sbx_call_public(call);

	sbx_json_set(&bare, "id", jv_invalid());
	sbx_json_set(&bare, "caller", jv_invalid());
	/* It stays exact as a JSON number. */
	return sbx_json_fingerprint(bare) >> 11;
}

/* Runs the caller's JavaScript among the page's own. */
#include "bin/sbx-browser/browser.h"

static void on_evaluated(void *data, jv result, const struct sbx_error *err)
{
	struct action *action = data;
	jv object = sbx_json_get(result, "result");
	jv thrown = sbx_json_get(result, "exceptionDetails");
	SBX_JSON text = exception_text(thrown);
	SBX_JSON value = sbx_json_copy(object, "value");

	if (err) {
		action_fail(action, err);
		return;
	}
	if (jv_is_valid(thrown)) {
		action_refuse(action, SBX_INVALID_REQUEST, "%s", sbx_json_as_text(text));
		return;
	}
	/* NaN, the infinities, -0 and big integers come as text. */
	if (!jv_is_valid(value))
		value = sbx_json_copy(object, "unserializableValue");
	action_finish(action, SBX_OBJECT({ "value", sbx_json_or_null(sbx_json_take(&value)) }));
}

static void evaluate_start(struct action *action)
{
	action_ask(action, action->tab->cdp, "Runtime.evaluate",
		   SBX_OBJECT({ "expression", sbx_json_copy(action->args, "expression") },
			      { "awaitPromise", jv_true() }, { "returnByValue", jv_true() },
			      { "userGesture", jv_true() }),
		   on_evaluated, action);
}

int browser_evaluate(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { evaluate_start, .unbounded = true };

	return action_run(request, &kind, err);
}

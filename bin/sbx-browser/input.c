/* Input events go to Chromium all at once. Awaiting each would cost a frame of the display. */
#include "bin/sbx-browser/element.h"

void input_add(jv *events, const char *method, jv params)
{
	sbx_json_append(events, SBX_OBJECT({ "method", jv_string(method) }, { "params", params }));
}

/* An error here means that an earlier event has closed its frame, or sent it elsewhere. */
static void on_input_taken(void *data, jv result, const struct sbx_error *err)
{
	struct action *action = data;

	(void)result, (void)err;
	((struct script *)action->state)->step(action, jv_invalid());
}

void input_send(struct action *action, const char *cdp, jv events, action_step *step)
{
	size_t left = sbx_json_size(events);

	((struct script *)action->state)->step = step;
	if (!left)
		action_pause(action, 0, step);
	SBX_JSON_EACH(event, events) {
		const char *method = sbx_json_text(event.value, "method");
		jv params = sbx_json_copy(event.value, "params");

		if (--left)
			cdp_tell(cdp, method, params);
		else
			action_ask(action, cdp, method, params, on_input_taken, action);
	}
}

/* alert, confirm, prompt and beforeunload, each of which stops its page until it is answered. */
#include "bin/sbx-browser/browser.h"

#define TEXT_MAX 2048

struct tab *dialog_holder(struct tab *tab)
{
	struct tab *other;

	if (jv_is_valid(tab->dialog))
		return tab;
	TAILQ_FOREACH(other, &tab->session->tabs, link)
		if (other->family == tab->family && jv_is_valid(other->dialog))
			break;
	return other;
}

void on_dialog_opened(const struct event *event)
{
	jv params = event->params, preset = sbx_json_get(params, "defaultPrompt");
	struct tab *tab = event->tab;

	sbx_json_replace(
		&tab->dialog,
		SBX_OBJECT({ "type", text_clipped(sbx_json_get(params, "type"), TEXT_MAX) },
			   { "message", text_clipped(sbx_json_get(params, "message"), TEXT_MAX) },
			   { "defaultText", sbx_json_size(preset) ? text_clipped(preset, TEXT_MAX)
								  : jv_invalid() }));
	tab->ready = true;
	TAILQ_FOREACH(tab, &event->tab->session->tabs, link) {
		struct action *action = action_current(tab);

		if (action && dialog_holder(tab))
			action_interrupt(action);
	}
	actions_resume(event->tab);
	settle_check_all(event->tab->session);
}

void on_dialog_closed(const struct event *event)
{
	sbx_json_free(&event->tab->dialog);
}

static void dialog_start(struct action *action)
{
	struct tab *tab = action->tab;
	bool accept = sbx_json_flag(action->args, "accept");
	bool leaving = sbx_equal(sbx_json_text(tab->dialog, "type"), "beforeunload");
	jv text = sbx_json_get(action->args, "text");

	if (!jv_is_valid(tab->dialog)) {
		action_refuse(action, SBX_NOT_FOUND, "this tab has no dialog open");
		return;
	}
	/* What the dialog held up is now this action's to wait for. */
	if (leaving ? accept : tab->loading) {
		action->effects.navigated = true;
		settle_expect_navigation(action);
	}
	if (!jv_is_valid(text))
		text = sbx_json_get(tab->dialog, "defaultText");
	action_send(action, tab->cdp, "Page.handleJavaScriptDialog",
		    SBX_OBJECT({ "accept", jv_bool(accept) }, { "promptText", jv_copy(text) }),
		    action_done);
}

int browser_dialog(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { dialog_start, .despite_dialog = true };

	return action_run(request, &kind, err);
}

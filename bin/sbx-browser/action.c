/* Actions: one at a time on a tab, each within its deadline, and each answered exactly once. */
#include <stdarg.h>

#include "bin/sbx-browser/browser.h"

#define PROBE_MS 500

/* A command whose reply an action awaits. */
struct sent {
	LIST_ENTRY(sent) link;
	struct action *action;
	action_step *step;
	cdp_callback *callback;
	void *data;
};

static void on_reply(void *data, jv result, const struct sbx_error *err)
{
	struct sent sent = *(struct sent *)data;

	LIST_REMOVE((struct sent *)data, link);
	free(data);
	if (sent.callback)
		sent.callback(sent.data, result, err);
	else if (err)
		action_fail(sent.action, err);
	else if (sent.step)
		sent.step(sent.action, result);
}

static void submit(struct sent what, const char *cdp, const char *method, jv params)
{
	struct sent *sent = SBX_NEW(struct sent);

	*sent = what;
	LIST_INSERT_HEAD(&what.action->sent, sent, link);
	cdp_send(cdp, method, params, on_reply, sent);
	sbx_loop_expect();
}

void action_send(struct action *action, const char *cdp, const char *method, jv params,
		 action_step *step)
{
	submit((struct sent){ .action = action, .step = step }, cdp, method, params);
}

void action_ask(struct action *action, const char *cdp, const char *method, jv params,
		cdp_callback *callback, void *data)
{
	submit((struct sent){ .action = action, .callback = callback, .data = data }, cdp, method,
	       params);
}

static void on_pause_over(void *data)
{
	struct action *action = data;

	action->after_pause(action, jv_invalid());
}

void action_pause(struct action *action, int64_t delay_ms, action_step *step)
{
	action->after_pause = step;
	sbx_timer_start(&action->pause, delay_ms, on_pause_over, action);
}

void action_forget(struct action *action)
{
	for (struct sent *sent = LIST_FIRST(&action->sent), *next; sent; sent = next) {
		next = LIST_NEXT(sent, link);
		cdp_forget(sent);
		free(sent);
	}
	LIST_INIT(&action->sent);
	sbx_timer_stop(&action->pause);
}

static void action_free(struct action *action)
{
	if (action->kind->release && action->phase != ACTION_QUEUED)
		action->kind->release(action);
	action_forget(action);
	sbx_timer_stop(&action->deadline);
	sbx_timer_stop(&action->grace);
	sbx_defer_cancel(&action->checking);
	TAILQ_REMOVE(&action->tab->actions, action, link);
	actions_resume(action->tab);
	jv_free(action->result);
	jv_free(action->effects.awaited);
	free(action->state);
	free(action);
}

static void refuse(struct action *action, const struct sbx_error *err)
{
	struct sbx_request *request = action->request;
	struct sbx_error why = *err;

	/* Even an error may quote the page. */
	session_admit(action->tab->session, request, &why);
	action_free(action);
	sbx_refuse(request, &why);
}

void action_fail(struct action *action, const struct sbx_error *err)
{
	struct sbx_error why = *err;

	if (action->kind->opens)
		tab_close(action->tab, &why);
	else
		refuse(action, &why);
}

void action_refuse(struct action *action, enum sbx_code code, const char *format, ...)
{
	struct sbx_error err = { .code = code };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err.message, sizeof(err.message), format, arguments);
	va_end(arguments);
	action_fail(action, &err);
}

void actions_fail(struct tab *tab, const struct sbx_error *err)
{
	for (struct action *action; (action = TAILQ_FIRST(&tab->actions));)
		refuse(action, err);
}

static jv common_result(struct action *action)
{
	const struct effects *effects = &action->effects;
	struct tab *tab = action->tab, *popup = tab_of_frame(effects->popup);

	return SBX_OBJECT(
		{ "url", jv_copy(tab->url) }, { "title", jv_copy(tab->title) },
		{ "status", effects->status ? jv_number(effects->status) : jv_invalid() },
		{ "loading", sbx_json_of_flag(tab->loading) }, { "dialog", jv_copy(tab->dialog) },
		{ "tab", popup ? tab_describe(popup) : jv_invalid() },
		{ "download", sbx_json_copy(tab->session->downloads, effects->download) });
}

void action_answer(struct action *action)
{
	struct sbx_request *request = action->request;
	SBX_JSON result = common_result(action);
	struct sbx_error *err = &action->failure;

	sbx_json_merge(&result, action->result);
	if (!err->code && action->kind->unbounded &&
	    sbx_json_check_room(result, SBX_DATA_MAX, SBX_DATA_MAX, err) < 0)
		sbx_error_wrap(err, "the result is too large");
	if (err->code || session_admit(action->tab->session, request, err) < 0) {
		action_fail(action, err);
		return;
	}
	action->tab->session->announced |= action->kind->opens;
	action_free(action);
	sbx_reply(request, sbx_json_take(&result));
}

static void on_interrupted(struct action *action, jv unused)
{
	(void)unused;
	action_answer(action);
}

void action_interrupt(struct action *action)
{
	action_forget(action);
	action->phase = ACTION_LOOKING;
	action_pause(action, 0, on_interrupted);
}

void action_finish(struct action *action, jv result)
{
	sbx_json_merge(&action->result, result);
	jv_free(result);
	if (action->kind->reads)
		action_answer(action);
	else
		settle_begin(action);
}

void action_done(struct action *action, jv unused)
{
	(void)unused;
	action_finish(action, jv_invalid());
}

struct action *action_current(struct tab *tab)
{
	struct action *action = TAILQ_FIRST(&tab->actions);

	return action && action->phase != ACTION_QUEUED ? action : NULL;
}

static int action_admit(struct action *action, struct sbx_error *err)
{
	struct tab *tab = action->tab, *holder = dialog_holder(tab);

	if (tab->crashed && !action->kind->despite_crash)
		return sbx_fail(err, SBX_CONFLICT, "the tab has crashed; navigate it, or close it");
	if (holder && !action->kind->despite_dialog)
		return sbx_fail(err, SBX_DIALOG_OPEN, "answer the %s in tab %s with dialog: %s",
				sbx_json_text(holder->dialog, "type"), holder->handle,
				sbx_json_text(holder->dialog, "message"));
	return session_admit(tab->session, action->request, err);
}

static void take_turn(void *data)
{
	struct tab *tab = data;
	struct action *action = TAILQ_FIRST(&tab->actions);
	struct sbx_error err;

	if (!action || action->phase != ACTION_QUEUED || !tab->ready)
		return;
	if (action_admit(action, &err) < 0) {
		action_fail(action, &err);
		return;
	}
	/* The full Chromium puts a popup in front of its opener, and then hardly draws that. */
	if (TAILQ_NEXT(TAILQ_FIRST(&tab->session->tabs), link))
		cdp_tell(tab->cdp, "Page.bringToFront", jv_invalid());
	if (action->kind->reads)
		tab_refresh(tab);
	action->phase = ACTION_RUNNING;
	action->kind->start(action);
}

void actions_resume(struct tab *tab)
{
	sbx_defer(&tab->turn, take_turn, tab);
}

static void on_probe_answered(void *data, jv result, const struct sbx_error *err)
{
	(void)result, (void)err;
	sbx_timer_stop(&((struct tab *)data)->probe);
}

static void on_probe_ignored(void *data)
{
	struct tab *tab = data;

	if (!dialog_holder(tab))
		cdp_tell(tab->cdp, "Runtime.terminateExecution", jv_invalid());
}

/* A server that never answers, or a script that never ends, would hold up every later action. */
static void tab_unblock(struct tab *tab, bool navigated)
{
	if (navigated && tab->parsing)
		cdp_tell(tab->cdp, "Page.stopLoading", jv_invalid());
	cdp_send(tab->cdp, "Runtime.evaluate", SBX_OBJECT({ "expression", jv_string("0") }),
		 on_probe_answered, tab);
	sbx_timer_ensure(&tab->probe, PROBE_MS, on_probe_ignored, tab);
}

static int64_t timeout_ms(const struct action *action)
{
	return sbx_json_integer(action->args, "timeoutMs", ACTION_TIMEOUT_MS);
}

static void on_deadline(void *data)
{
	struct action *action = data;
	bool loading = action->effects.navigated && action->tab->parsing;

	if (action->phase == ACTION_WAITING && !loading) {
		action_answer(action);
		return;
	}
	chromium_probe();
	if (action->phase != ACTION_QUEUED)
		tab_unblock(action->tab, action->effects.navigated);
	action_refuse(action, SBX_TIMEOUT, "%s after %lld ms",
		      action->phase == ACTION_QUEUED ? "not begun, as the tab was still busy"
		      : loading			     ? "the page had not loaded"
						     : "not done",
		      (long long)timeout_ms(action));
}

struct action *action_queue(struct tab *tab, struct sbx_request *request,
			    const struct action_kind *kind)
{
	struct action *action = SBX_NEW(struct action);

	*action = (struct action){ .kind = kind,
				   .request = request,
				   .args = request->args,
				   .tab = tab,
				   .result = jv_object(),
				   .effects.awaited = jv_object() };
	if (kind->state_size)
		action->state = memset(sbx_alloc(kind->state_size), 0, kind->state_size);
	TAILQ_INSERT_TAIL(&tab->actions, action, link);
	sbx_timer_start(&action->deadline, timeout_ms(action), on_deadline, action);
	actions_resume(tab);
	return action;
}

int action_run(struct sbx_request *request, const struct action_kind *kind, struct sbx_error *err)
{
	struct tab *tab = tab_of_request(request, err);

	if (!tab)
		return -1;
	action_queue(tab, request, kind);
	return 0;
}

/*
 * Waits for what an action caused. It looks at the page after one turn of the page's own loop, by
 * when whatever the action set off has been announced; waits for that to end; and looks again.
 * A new document is waited for until the deadline, and everything else for GRACE_MS.
 */
#include "bin/sbx-browser/browser.h"

#define AWAITED_MAX 256
#define LOOKS_MAX 16
/* Where scripts are forbidden, no timer fires. */
#define TURN_MS 250
/* Chromium tells of a link's download only when the server answers. The page knows at once. */
#define WATCH_DOWNLOADS                                                                 \
	"var downloadTimes = downloadTimes || [], noteDownload = noteDownload ||"       \
	" (event => event.downloadRequest === null || downloadTimes.push(Date.now()));" \
	"navigation.addEventListener('navigate', noteDownload);"
#define PAGE                                                                         \
	"({url: location.href.slice(0, 5000), title: document.title.slice(0, 1000)," \
	" downloadDue: downloadTimes.splice(0).pop() > Date.now() - 500})"
#define PAGE_AFTER_TURN WATCH_DOWNLOADS "new Promise(done => setTimeout(() => done" PAGE "))"

static void look(struct action *action);

static bool awaits_document(const struct action *action)
{
	return action->effects.navigated && action->tab->parsing;
}

static bool awaits_more(const struct action *action)
{
	const struct effects *effects = &action->effects;
	const struct tab *popup = tab_of_frame(effects->popup);

	return sbx_json_size(effects->awaited) || effects->popups_due > 0 ||
	       (popup && (!popup->ready || popup->loading || popup->refreshing) &&
		!jv_is_valid(popup->dialog)) ||
	       (effects->download_due && !*effects->download) ||
	       download_running(action->tab->session, effects->download);
}

static bool busy(const struct action *action)
{
	return awaits_document(action) || (!action->impatient && awaits_more(action));
}

static void on_grace_over(void *data)
{
	struct action *action = data;

	action->impatient = true;
	settle_check(action->tab);
}

static void check(void *data)
{
	struct action *action = data;

	if (action->phase != ACTION_WAITING)
		return;
	if (!busy(action))
		look(action);
	else if (!awaits_document(action))
		sbx_timer_ensure(&action->grace, GRACE_MS, on_grace_over, action);
}

void settle_check(struct tab *tab)
{
	struct action *action = action_current(tab);

	if (action)
		sbx_defer(&action->checking, check, action);
}

void settle_check_all(struct session *session)
{
	struct tab *tab;

	TAILQ_FOREACH(tab, &session->tabs, link)
		settle_check(tab);
}

static void wait_more(struct action *action)
{
	action_forget(action);
	action->phase = ACTION_WAITING;
	settle_check(action->tab);
}

static void on_looked(void *data, jv result, const struct sbx_error *err)
{
	struct action *action = data;
	jv page = sbx_json_get(sbx_json_get(result, "result"), "value");

	/* An error means that the document went away under us. */
	if (err)
		frame_main(action->tab)->world = 0;
	tab_note(action->tab, page);
	action->effects.download_due |= sbx_json_flag(page, "downloadDue");
	if ((err || busy(action)) && ++action->looks < LOOKS_MAX)
		wait_more(action);
	else
		action_answer(action);
}

static void ask_page(struct action *action, const char *expression)
{
	action_ask(action, action->tab->cdp, "Runtime.evaluate",
		   SBX_OBJECT({ "expression", jv_string(expression) },
			      { "contextId", sbx_json_of_integer(frame_main(action->tab)->world) },
			      { "awaitPromise", jv_true() }, { "returnByValue", jv_true() }),
		   on_looked, action);
}

static void look_at_once(struct action *action, jv unused)
{
	(void)unused;
	ask_page(action, WATCH_DOWNLOADS PAGE);
}

static void on_world(void *data, jv result, const struct sbx_error *err)
{
	struct action *action = data;

	if (err) {
		on_looked(action, result, err);
		return;
	}
	frame_main(action->tab)->world = sbx_json_integer(result, "executionContextId", -1);
	look(action);
}

static void look(struct action *action)
{
	struct tab *tab = action->tab;

	action->phase = ACTION_LOOKING;
	if (!frame_main(tab)->world) {
		action_ask(action, tab->cdp, "Page.createIsolatedWorld",
			   SBX_OBJECT({ "frameId", jv_string(tab->target) },
				      { "worldName", jv_string(WORLD_NAME) }),
			   on_world, action);
		return;
	}
	ask_page(action, PAGE_AFTER_TURN);
	action_pause(action, TURN_MS, look_at_once);
}

void settle_begin(struct action *action)
{
	wait_more(action);
}

static void await(struct tab *tab, const char *id)
{
	struct action *action = action_current(tab);

	if (action && id && sbx_json_size(action->effects.awaited) < AWAITED_MAX)
		sbx_json_set(&action->effects.awaited, id, jv_true());
}

void settle_note_end(struct tab *tab, const char *id)
{
	struct action *action = action_current(tab);

	if (action && id && sbx_json_has(action->effects.awaited, id)) {
		sbx_json_set(&action->effects.awaited, id, jv_invalid());
		settle_check(tab);
	}
}

void settle_expect_navigation(struct action *action)
{
	await(action->tab, action->tab->target);
}

void settle_note_popup(struct session *session, struct tab *opener, struct tab *popup)
{
	struct tab *tab;

	/* A link that is opened with a modifier key names no opener. */
	TAILQ_FOREACH(tab, &session->tabs, link) {
		struct action *action = action_current(tab);

		if (action && (opener ? tab == opener : action->effects.popups_due > 0)) {
			action->effects.popups_due--;
			if (popup) {
				cdp_id_copy(action->effects.popup, popup->target);
				popup->loading = action->effects.popup_loads;
			}
			settle_check(tab);
			return;
		}
	}
}

void on_window_open(const struct event *event)
{
	const char *url = sbx_json_text(event->params, "url") ?: "";
	struct action *action = action_current(event->tab);

	if (!action)
		return;
	action->effects.popups_due++;
	action->effects.popup_loads = *url && !sbx_after(url, "about:");
}

void on_navigation_requested(const struct event *event)
{
	const char *disposition = sbx_json_text(event->params, "disposition");
	struct action *action = action_current(event->tab);

	if (sbx_equal(disposition, "currentTab"))
		await(event->tab, sbx_json_text(event->params, "frameId"));
	else if (action && sbx_equal(disposition, "download"))
		action->effects.download_due = true;
	else if (action && !action->effects.popups_due)
		on_window_open(event);
}

void on_loading_started(const struct event *event)
{
	const char *id = sbx_json_text(event->params, "frameId");
	struct tab *tab = event->tab;
	struct action *action = action_current(tab);

	await(tab, id);
	if (!sbx_equal(id, tab->target))
		return;
	tab->loading = tab->parsing = true;
	if (action) {
		action->effects.navigated = true;
		sbx_timer_stop(&action->grace);
	}
}

void on_loading_stopped(const struct event *event)
{
	const char *id = sbx_json_text(event->params, "frameId");
	struct tab *tab = event->tab;

	if (sbx_equal(id, tab->target)) {
		tab->loading = tab->parsing = false;
		if (!action_current(tab))
			tab_refresh(tab);
	}
	settle_note_end(tab, id);
	settle_check_all(tab->session);
}

void on_document_parsed(const struct event *event)
{
	if (sbx_equal(event->cdp, event->tab->cdp)) {
		event->tab->parsing = false;
		settle_check(event->tab);
	}
}

void on_request_sent(const struct event *event)
{
	const char *type = sbx_json_text(event->params, "type");

	/* A worker's own script has no loader, and only the worker hears of its end. */
	if (!sbx_json_size(sbx_json_get(event->params, "loaderId")))
		return;
	if (sbx_equal(type, "Fetch") || sbx_equal(type, "XHR") || sbx_equal(type, "Script"))
		await(event->tab, sbx_json_text(event->params, "requestId"));
}

void on_response(const struct event *event)
{
	jv params = event->params;
	struct action *action = action_current(event->tab);

	if (action && sbx_equal(sbx_json_text(params, "type"), "Document") &&
	    sbx_equal(sbx_json_text(params, "frameId"), event->tab->target))
		action->effects.status =
			(int)sbx_json_integer(sbx_json_get(params, "response"), "status", 0);
}

void on_request_ended(const struct event *event)
{
	settle_note_end(event->tab, sbx_json_text(event->params, "requestId"));
}

/*
 * Chromium's targets: the pages that become tabs, and their frames in other processes. A page
 * outside our contexts is some raw client's, and is let go untouched.
 */
#include "bin/sbx-browser/browser.h"

void target_close(const char *target)
{
	cdp_tell(NULL, "Target.closeTarget", SBX_OBJECT({ "targetId", jv_string(target) }));
}

/* The page itself has been attached by now. */
static void on_page_made(void *data, jv result, const struct sbx_error *err)
{
	(void)result;
	if (err)
		tab_close(data, err);
}

void tab_make_page(struct tab *tab)
{
	cdp_send(NULL, "Target.createTarget",
		 SBX_OBJECT({ "url", jv_string("about:blank") }, { "newWindow", jv_true() },
			    { "browserContextId", jv_string(tab->session->context) }),
		 on_page_made, tab);
}

void tab_resize(struct tab *tab)
{
	if (*tab->cdp)
		cdp_tell(tab->cdp, "Emulation.setDeviceMetricsOverride",
			 SBX_OBJECT({ "width", jv_number(tab->session->width) },
				    { "height", jv_number(tab->session->height) },
				    { "deviceScaleFactor", jv_number(1) },
				    { "mobile", jv_false() }));
}

static jv of_type(const char *type)
{
	return SBX_OBJECT({ "type", jv_string(type) });
}

static void observe(const char *cdp)
{
	cdp_tell(cdp, "Page.enable", jv_invalid());
	cdp_tell(cdp, "Runtime.enable", jv_invalid());
	cdp_tell(cdp, "Log.enable", jv_invalid());
	cdp_tell(cdp, "Network.enable",
		 SBX_OBJECT({ "maxTotalBufferSize", jv_number(1) },
			    { "maxResourceBufferSize", jv_number(1) },
			    { "maxPostDataSize", jv_number(1) }));
	/* Chromium holds workers back whatever the filter says, so we must hear of them too. */
	cdp_tell(cdp, "Target.setAutoAttach",
		 SBX_OBJECT({ "autoAttach", jv_true() }, { "waitForDebuggerOnStart", jv_true() },
			    { "flatten", jv_true() },
			    { "filter", JV_ARRAY(of_type("iframe"), of_type("worker"),
						 of_type("worklet")) }));
}

static void let_go(const struct event *event, const char *cdp)
{
	cdp_tell(cdp, "Runtime.runIfWaitingForDebugger", jv_invalid());
	cdp_tell(event->cdp, "Target.detachFromTarget",
		 SBX_OBJECT({ "sessionId", jv_string(cdp) }));
}

static void on_page_running(void *data, jv result, const struct sbx_error *err)
{
	struct tab *tab = data;

	(void)result, (void)err;
	tab->ready = true;
	actions_resume(tab);
	settle_check_all(tab->session);
}

static void page_adopt(struct tab *tab, const char *target, const char *cdp)
{
	cdp_id_copy(tab->target, target);
	cdp_id_copy(tab->cdp, cdp);
	frame_place(tab, target, NULL, cdp);
	observe(cdp);
	tab_resize(tab);
	cdp_tell(cdp, "Emulation.setFocusEmulationEnabled", SBX_OBJECT({ "enabled", jv_true() }));
	cdp_send(cdp, "Runtime.runIfWaitingForDebugger", jv_invalid(), on_page_running, tab);
}

/* The tab that awaits a page, or a new one for a popup. NULL if there are too many. */
static struct tab *tab_for_page(struct session *session, jv info)
{
	struct tab *opener = tab_of_frame(sbx_json_text(info, "openerId")), *tab;
	struct sbx_error err;

	TAILQ_FOREACH(tab, &session->tabs, link)
		if (!*tab->target && !opener)
			return tab;
	tab = tab_new(session, &err);
	if (tab && opener && sbx_json_flag(info, "canAccessOpener"))
		tab->family = opener->family;
	if (tab)
		cdp_id_copy(tab->target, sbx_json_text(info, "targetId"));
	settle_note_popup(session, opener, tab);
	return tab;
}

void on_target_attached(const struct event *event)
{
	jv info = sbx_json_get(event->params, "targetInfo");
	const char *cdp = sbx_json_text(event->params, "sessionId") ?: "";
	const char *target = sbx_json_text(info, "targetId") ?: "";
	struct session *session = session_of_context(sbx_json_text(info, "browserContextId"));
	struct tab *tab = event->tab;

	if (tab && sbx_equal(sbx_json_text(info, "type"), "iframe") &&
	    frame_place(tab, target, sbx_json_text(info, "parentFrameId"), cdp)) {
		observe(cdp);
		cdp_tell(cdp, "Runtime.runIfWaitingForDebugger", jv_invalid());
	} else if (tab || !session || sbx_json_has(info, "subtype")) {
		let_go(event, cdp);
	} else if ((tab = tab_for_page(session, info))) {
		page_adopt(tab, target, cdp);
	} else {
		let_go(event, cdp);
		target_close(target);
	}
}

void on_target_detached(const struct event *event)
{
	const char *cdp = sbx_json_text(event->params, "sessionId") ?: "";
	struct tab *tab = tab_of_cdp(cdp);
	struct action *action = tab ? action_current(tab) : NULL;
	struct sbx_error why;
	struct frame *frame;

	if (tab && sbx_equal(tab->cdp, cdp)) {
		/* An action that has done its part may well have closed the page. */
		if (action && action->phase != ACTION_RUNNING && !action->kind->opens) {
			sbx_json_set(&action->result, "closed", jv_true());
			action_answer(action);
		}
		sbx_error_set(&why, SBX_OUTCOME_UNKNOWN, "the tab was closed");
		*tab->target = '\0';
		tab_close(tab, &why);
	} else if (tab) {
		TAILQ_FOREACH(frame, &tab->frames, link)
			if (sbx_equal(frame->cdp, cdp))
				break;
		/* It may be on its way back to its parent's process, which says if it has gone. */
		if (frame && frame->parent)
			frame_place(tab, frame->id, NULL, frame->parent->cdp);
	}
	sbx_error_set(&why, SBX_STALE_REF, "the frame has gone");
	cdp_abandon(cdp, &why);
}

void on_target_crashed(const struct event *event)
{
	struct tab *tab = event->tab;
	struct sbx_error why;

	if (!sbx_equal(tab->cdp, event->cdp)) {
		sbx_error_set(&why, SBX_STALE_REF, "the frame has crashed");
		frames_drop(tab, event->cdp);
		cdp_abandon(event->cdp, &why);
		return;
	}
	sbx_error_set(
		&why, SBX_OUTCOME_UNKNOWN,
		"the tab crashed, perhaps for lack of memory; navigate it again, or close it");
	tab->crashed = true;
	tab->loading = tab->parsing = false;
	sbx_json_free(&tab->dialog);
	if (!tab->session->announced)
		tab_close(tab, &why);
	else if (action_current(tab))
		action_fail(action_current(tab), &why);
}

/* Tabs: their handles, what is known of them, and their end. */
#include "bin/sbx-browser/browser.h"
#include "lib/text.h"

#define TABS_MAX 32
#define URL_MAX 4096
#define TITLE_MAX 512

jv text_clipped(jv text, size_t max)
{
	const char *bytes = sbx_json_as_text(text);

	if (!bytes)
		return jv_string("");
	if (sbx_json_size(text) <= max)
		return jv_copy(text);
	return jv_string_append_str(jv_string_sized(bytes, (int)sbx_utf8_whole(bytes, max)), "…");
}

void tab_note(struct tab *tab, jv page)
{
	if (sbx_json_size(sbx_json_get(page, "url")))
		sbx_json_replace(&tab->url, text_clipped(sbx_json_get(page, "url"), URL_MAX));
	if (sbx_json_has(page, "title"))
		sbx_json_replace(&tab->title, text_clipped(sbx_json_get(page, "title"), TITLE_MAX));
}

static void on_history(void *data, jv history, const struct sbx_error *err)
{
	size_t index = (size_t)sbx_json_integer(history, "currentIndex", 0);
	jv entry = sbx_json_at(sbx_json_get(history, "entries"), index);
	SBX_JSON page = SBX_OBJECT({ "title", sbx_json_copy(entry, "title") });
	struct tab *tab = data;

	(void)err;
	tab->refreshing--;
	tab_note(tab, page);
	settle_check_all(tab->session);
}

void tab_refresh(struct tab *tab)
{
	if (!tab->ready)
		return;
	tab->refreshing++;
	cdp_send(tab->cdp, "Page.getNavigationHistory", jv_invalid(), on_history, tab);
}

void tab_name(struct tab *tab)
{
	sbx_handle_make(tab->handle, "tabId", tab->session->scope);
}

struct tab *tab_new(struct session *session, struct sbx_error *err)
{
	static uint64_t families;
	struct tab *tab;
	int count = 0;

	TAILQ_FOREACH(tab, &session->tabs, link)
		count++;
	if (count >= TABS_MAX) {
		sbx_error_set(err, SBX_LIMIT_EXCEEDED, "the session has %d tabs; close one", count);
		return NULL;
	}
	tab = SBX_NEW(struct tab);
	*tab = (struct tab){ .session = session,
			     .family = ++families,
			     .url = jv_string("about:blank"),
			     .title = jv_string(""),
			     .dialog = jv_invalid(),
			     .console = jv_array(),
			     .shot_scale = 1 };
	TAILQ_INIT(&tab->frames);
	TAILQ_INIT(&tab->actions);
	TAILQ_INSERT_TAIL(&session->tabs, tab, link);
	tab_name(tab);
	return tab;
}

void tab_free(struct tab *tab, const struct sbx_error *why)
{
	actions_fail(tab, why);
	screencast_end(tab, true);
	if (frame_main(tab))
		frame_remove(tab, frame_main(tab));
	cdp_forget(tab);
	sbx_defer_cancel(&tab->turn);
	sbx_timer_stop(&tab->probe);
	TAILQ_REMOVE(&tab->session->tabs, tab, link);
	jv_free(tab->url);
	jv_free(tab->title);
	jv_free(tab->dialog);
	jv_free(tab->console);
	free(tab);
}

void tab_close(struct tab *tab, const struct sbx_error *why)
{
	struct session *session = tab->session;

	/* Nobody has been told of such a session, so nobody else would close it. */
	if (!session->announced && TAILQ_FIRST(&session->tabs) == tab) {
		session_close(session, why);
		return;
	}
	if (*tab->target)
		target_close(tab->target);
	tab_free(tab, why);
	settle_check_all(session);
}

struct tab *tab_of_request(struct sbx_request *request, struct sbx_error *err)
{
	struct session *session = session_of_request(request, err);
	struct tab *tab;

	if (!session)
		return NULL;
	TAILQ_FOREACH(tab, &session->tabs, link)
		if (sbx_equal(tab->handle, sbx_json_text(request->call, "tabId")))
			return tab;
	sbx_error_set(err, SBX_HANDLE_INVALID, "no such tab: it was closed");
	return NULL;
}

/* The tab with a frame that has this id, or this CDP session. */
static struct tab *tab_search(const char *id, const char *cdp)
{
	struct session *session;
	struct frame *frame;
	struct tab *tab;

	TAILQ_FOREACH(session, &sessions, link)
		TAILQ_FOREACH(tab, &session->tabs, link)
			TAILQ_FOREACH(frame, &tab->frames, link)
				if (sbx_equal(frame->id, id) || sbx_equal(frame->cdp, cdp))
					return tab;
	return NULL;
}

struct tab *tab_of_cdp(const char *cdp)
{
	return tab_search(NULL, cdp);
}

struct tab *tab_of_frame(const char *id)
{
	return tab_search(id, NULL);
}

jv tab_describe(const struct tab *tab)
{
	return SBX_OBJECT({ "tabId", jv_string(tab->handle) }, { "url", jv_copy(tab->url) },
			  { "title", jv_copy(tab->title) }, { "dialog", jv_copy(tab->dialog) },
			  { "crashed", sbx_json_of_flag(tab->crashed) });
}

int browser_close_tab(struct sbx_request *request, struct sbx_error *err)
{
	struct tab *tab = tab_of_request(request, err);
	struct sbx_error why;

	if (!tab)
		return -1;
	sbx_error_set(&why, SBX_OUTCOME_UNKNOWN, "the tab was closed");
	tab_close(tab, &why);
	return sbx_reply(request, jv_object());
}

/* Sessions: each is a browser context, and belongs to the account and task that opened it. */
#include "bin/sbx-browser/browser.h"

#define SESSIONS_MAX 64

struct sessions sessions = TAILQ_HEAD_INITIALIZER(sessions);

static void on_context(void *data, jv result, const struct sbx_error *err)
{
	struct session *session = data;

	if (err) {
		session_close(session, err);
		return;
	}
	cdp_id_copy(session->context, sbx_json_text(result, "browserContextId"));
	downloads_enable(session);
	tab_make_page(TAILQ_FIRST(&session->tabs));
}

/* The session that nobody has yet, which is made if need be. */
static struct session *spare(struct sbx_error *err)
{
	struct session *session;
	int count = 0;

	TAILQ_FOREACH(session, &sessions, link) {
		if (!*session->handle)
			return session;
		count++;
	}
	if (count >= SESSIONS_MAX) {
		sbx_error_set(err, SBX_LIMIT_EXCEEDED, "%d sessions are open; close one", count);
		return NULL;
	}
	if (chromium_ensure(err) < 0)
		return NULL;
	session = SBX_NEW(struct session);
	*session = (struct session){ .scope = jv_invalid(),
				     .downloads = jv_object(),
				     .width = VIEWPORT_WIDTH,
				     .height = VIEWPORT_HEIGHT };
	TAILQ_INIT(&session->tabs);
	TAILQ_INSERT_TAIL(&sessions, session, link);
	tab_new(session, err);
	cdp_send(NULL, "Target.createBrowserContext", jv_invalid(), on_context, session);
	return session;
}

struct session *session_open(struct sbx_request *request, struct sbx_error *err)
{
	struct session *session = spare(err);

	if (!session)
		return NULL;
	clipboard_note_user(request);
	sbx_handle_make(session->handle, "sessionId", request->call);
	session->scope = SBX_OBJECT({ "computerId", sbx_json_copy(request->call, "computerId") },
				    { "sessionId", jv_string(session->handle) },
				    { "caller", jv_copy(request->caller) });
	session->width = (int)sbx_json_integer(request->args, "width", VIEWPORT_WIDTH);
	session->height = (int)sbx_json_integer(request->args, "height", VIEWPORT_HEIGHT);
	tab_name(TAILQ_FIRST(&session->tabs));
	if (session->width != VIEWPORT_WIDTH || session->height != VIEWPORT_HEIGHT)
		tab_resize(TAILQ_FIRST(&session->tabs));
	return session;
}

static struct session *session_owned(struct sbx_request *request, struct sbx_error *err)
{
	const char *handle = sbx_json_text(request->call, "sessionId");
	struct session *session;

	TAILQ_FOREACH(session, &sessions, link) {
		jv owner = sbx_json_get(session->scope, "caller"), caller = request->caller;

		if (*session->handle && sbx_equal(session->handle, handle) &&
		    sbx_equal(sbx_json_text(owner, "account"), sbx_json_text(caller, "account")) &&
		    sbx_equal(sbx_json_text(owner, "taskId"), sbx_json_text(caller, "taskId")))
			return session;
	}
	sbx_error_set(err, SBX_HANDLE_INVALID,
		      "no such session: it was closed, or the browser has ended; open another");
	return NULL;
}

struct session *session_of_request(struct sbx_request *request, struct sbx_error *err)
{
	struct session *session = session_owned(request, err);

	return session && session_admit(session, request, err) == 0 ? session : NULL;
}

struct session *session_of_context(const char *context)
{
	struct session *session;

	TAILQ_FOREACH(session, &sessions, link)
		if (*session->context && sbx_equal(session->context, context))
			break;
	return session;
}

static unsigned capabilities_of(const struct sbx_request *request)
{
	return sbx_capabilities_parse(sbx_json_get(request->caller, "capabilities"));
}

bool caller_has_files(const struct sbx_request *request)
{
	return capabilities_of(request) & SBX_CAP_FILE;
}

int caller_check_files(const struct sbx_request *request, const char *why, struct sbx_error *err)
{
	if (sbx_capabilities_check(SBX_CAP_FILE, capabilities_of(request), "the caller", err) < 0)
		return sbx_wrap(err, "%s", why);
	return 0;
}

int session_admit(const struct session *session, const struct sbx_request *request,
		  struct sbx_error *err)
{
	return session->saw_files ? caller_check_files(request, "this session has shown files", err)
				  : 0;
}

void session_mark_files(struct session *session)
{
	struct tab *tab;

	session->saw_files = true;
	clipboard_note_files();
	TAILQ_FOREACH(tab, &session->tabs, link)
		screencast_end(tab, false);
}

void session_close(struct session *session, const struct sbx_error *why)
{
	TAILQ_REMOVE(&sessions, session, link);
	for (struct tab *tab; (tab = TAILQ_FIRST(&session->tabs));)
		tab_free(tab, why);
	cdp_forget(session);
	if (*session->context)
		cdp_tell(NULL, "Target.disposeBrowserContext",
			 SBX_OBJECT({ "browserContextId", jv_string(session->context) }));
	jv_free(session->scope);
	jv_free(session->downloads);
	free(session->download_folder);
	free(session);
}

void sessions_close(const struct sbx_error *why)
{
	for (struct session *session; (session = TAILQ_FIRST(&sessions));)
		session_close(session, why);
}

static void warm_start(struct action *action)
{
	action_finish(action, jv_invalid());
}

int browser_warm(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { warm_start };
	struct session *session = spare(err);

	if (!session)
		return -1;
	action_queue(TAILQ_FIRST(&session->tabs), request, &kind);
	return 0;
}

int browser_close(struct sbx_request *request, struct sbx_error *err)
{
	struct session *session = session_owned(request, err);
	struct sbx_error why;

	if (!session)
		return -1;
	sbx_error_set(&why, SBX_OUTCOME_UNKNOWN, "the session was closed");
	session_close(session, &why);
	return sbx_reply(request, jv_object());
}

static void list_tabs(void *data, jv unused, const struct sbx_error *lost)
{
	struct sbx_request *request = data;
	struct sbx_error err;
	struct session *session = session_of_request(request, &err);
	struct tab *tab;
	jv tabs;

	(void)unused;
	if (!session) {
		sbx_refuse(request, lost ?: &err);
		return;
	}
	tabs = jv_array();
	TAILQ_FOREACH(tab, &session->tabs, link)
		sbx_json_append(&tabs, tab_describe(tab));
	sbx_reply(request, SBX_OBJECT({ "tabs", tabs }));
}

int browser_tabs(struct sbx_request *request, struct sbx_error *err)
{
	struct session *session = session_of_request(request, err);
	struct tab *tab;

	if (!session)
		return -1;
	TAILQ_FOREACH(tab, &session->tabs, link)
		tab_refresh(tab);
	/* The browser answers in order, so the titles are in by then. */
	cdp_send(NULL, "Browser.getVersion", jv_invalid(), list_tabs, request);
	chromium_probe();
	return 0;
}

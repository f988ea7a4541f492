/* Sends tabs to addresses. Only known schemes pass: Chromium has others that reach far. */
#include <strings.h>

#include "bin/sbx-browser/browser.h"

#define EGRESS_HINT "; does the computer's egress allow this host?"

static const struct {
	const char *text;
	enum sbx_code code;
	const char *hint;
} load_errors[] = {
	/* A download or an empty answer; and a page of the server's that says what went wrong. */
	{ "ERR_ABORTED", SBX_OK },
	{ "ERR_HTTP_RESPONSE_CODE_FAILURE", SBX_OK },
	{ "ERR_INVALID_URL", SBX_INVALID_REQUEST },
	{ "TIMED_OUT", SBX_TIMEOUT },
	{ "ERR_UNSAFE", SBX_PERMISSION_DENIED },
	{ "ERR_BLOCKED", SBX_PERMISSION_DENIED },
	{ "ACCESS_DENIED", SBX_PERMISSION_DENIED },
	{ "ERR_CERT", SBX_PERMISSION_DENIED },
	{ "ERR_TUNNEL", SBX_PERMISSION_DENIED },
	/* This is how a refusal of the egress looks to a client of TLS. */
	{ "ERR_SSL_PROTOCOL_ERROR", SBX_PERMISSION_DENIED, EGRESS_HINT },
	{ "ERR_NAME_NOT_RESOLVED", SBX_NOT_FOUND, EGRESS_HINT },
	{ "", SBX_NOT_FOUND },
};

static bool has_scheme(const char *url, const char *scheme)
{
	return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

static int url_check(const struct sbx_request *request, struct sbx_error *err)
{
	const char *url = sbx_json_text(request->args, "url");

	if (!url || has_scheme(url, "http:") || has_scheme(url, "https:") ||
	    has_scheme(url, "data:") || sbx_equal(url, "about:blank"))
		return 0;
	if (has_scheme(url, "file:"))
		return caller_check_files(request, "a file: address", err);
	return sbx_fail(err, SBX_INVALID_REQUEST,
			"url must be about:blank, or begin with https:, http:, data: or file:");
}

static void on_navigated(void *data, jv result, const struct sbx_error *err)
{
	struct action *action = data;
	const char *problem = sbx_json_text(result, "errorText");
	size_t i = 0;

	if (err) {
		action_refuse(action,
			      strstr(err->message, "invalid URL") ? SBX_INVALID_REQUEST : err->code,
			      "%s", err->message);
		return;
	}
	while (problem && !strstr(problem, load_errors[i].text))
		i++;
	/* It settles all the same, so that the next action does not meet the error page coming. */
	if (problem && load_errors[i].code)
		sbx_error_set(&action->failure, load_errors[i].code, "the page did not load: %s%s",
			      problem, load_errors[i].hint ?: "");
	action->effects.download_due = sbx_json_flag(result, "isDownload");
	action_finish(action, jv_invalid());
}

static void navigate_start(struct action *action)
{
	const char *url = sbx_json_text(action->args, "url");

	if (!url) {
		action_answer(action);
		return;
	}
	if (has_scheme(url, "file:"))
		session_mark_files(action->tab->session);
	action->effects.navigated = true;
	action_ask(action, action->tab->cdp, "Page.navigate", SBX_OBJECT({ "url", jv_string(url) }),
		   on_navigated, action);
}

int browser_navigate(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { navigate_start, .despite_crash = true };

	return url_check(request, err) < 0 ? -1 : action_run(request, &kind, err);
}

static int open_in(struct tab *tab, struct sbx_request *request)
{
	static const struct action_kind kind = { navigate_start, .opens = true };
	struct action *action = action_queue(tab, request, &kind);

	sbx_json_set(&action->result, "sessionId", jv_string(tab->session->handle));
	sbx_json_set(&action->result, "tabId", jv_string(tab->handle));
	return 0;
}

int browser_open(struct sbx_request *request, struct sbx_error *err)
{
	struct session *session;

	if (url_check(request, err) < 0 || !(session = session_open(request, err)))
		return -1;
	return open_in(TAILQ_FIRST(&session->tabs), request);
}

int browser_new_tab(struct sbx_request *request, struct sbx_error *err)
{
	struct session *session = session_of_request(request, err);
	struct tab *tab;

	if (!session || url_check(request, err) < 0 || !(tab = tab_new(session, err)))
		return -1;
	tab_make_page(tab);
	return open_in(tab, request);
}

static void on_history(struct action *action, jv history)
{
	int64_t index = sbx_json_integer(history, "currentIndex", 0);
	jv entry = sbx_json_at(sbx_json_get(history, "entries"), (size_t)(index - 1));

	if (!sbx_json_has(entry, "id")) {
		action_refuse(action, SBX_NOT_FOUND, "there is no page to go back to");
		return;
	}
	settle_expect_navigation(action);
	action_send(action, action->tab->cdp, "Page.navigateToHistoryEntry",
		    SBX_OBJECT({ "entryId", sbx_json_copy(entry, "id") }), action_done);
}

static void back_start(struct action *action)
{
	action_send(action, action->tab->cdp, "Page.getNavigationHistory", jv_invalid(),
		    on_history);
}

int browser_back(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { back_start };

	return action_run(request, &kind, err);
}

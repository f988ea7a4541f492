/*
 * sbx-browser drives one Chromium over one CDP pipe. A session is a browser context, a tab is a
 * page in it, and an action is one call's turn at a tab. Pages, and so Chromium, are hostile.
 *
 * No callback is made from inside the function that asked for it.
 */
#pragma once

#include "lib/id.h"
#include "lib/limits.h"
#include "lib/server.h"

/* For the ids of Chromium's targets, frames, sessions, contexts and requests. */
#define CDP_ID_SIZE 48
#define ACTION_TIMEOUT_MS SBX_SECONDS(30)
/* How long an action waits for what may never come: a request's end, a popup, the last image. */
#define GRACE_MS SBX_SECONDS(2)
#define VIEWPORT_WIDTH 1280
#define VIEWPORT_HEIGHT 800
/* Our isolated world, which shares a page's DOM and none of its scripts. */
#define WORLD_NAME "sbx"

struct frame {
	TAILQ_ENTRY(frame) link;
	char id[CDP_ID_SIZE];
	/* NULL for the main frame. */
	struct frame *parent;
	/* The CDP session that reaches it. If it is not its parent's, it is out of process. */
	char cdp[CDP_ID_SIZE];
	/* Changes with each navigation to a new document, and is never the same for two. */
	uint64_t document;
	/* The execution context of WORLD_NAME in this document, or 0 until someone makes it. */
	int64_t world;
	/* The ref of its element in its parent, once a snapshot has been through it. */
	char owner_ref[CDP_ID_SIZE];
};

struct tab {
	TAILQ_ENTRY(tab) link;
	struct session *session;
	char handle[SBX_HANDLE_SIZE];
	/* Empty until Chromium has made its page. The target's id is the main frame's too. */
	char target[CDP_ID_SIZE], cdp[CDP_ID_SIZE];
	/* The main frame is first, and a parent is before its children. Do not keep pointers. */
	TAILQ_HEAD(frames, frame) frames;
	/* The first is the one that runs. */
	TAILQ_HEAD(, action) actions;
	struct sbx_deferred turn;
	struct sbx_timer probe;
	bool ready, crashed;
	/* The main frame is loading; and has yet to parse its document. */
	bool loading, parsing;
	/* How many of tab_refresh() are under way. */
	int refreshing;
	/* Tabs that can script each other may share a thread, which one's dialog stops. */
	uint64_t family;
	jv url, title, dialog;
	/* Of the last screenshot: its pixels to one CSS pixel, and if it began at the page's top.
	 */
	double shot_scale;
	bool shot_full_page;
	/* The number in the latest ref, of any of its documents. */
	int64_t refs_given;
	jv console;
	int64_t console_dropped;
	struct screencast *screencast;
};

struct session {
	TAILQ_ENTRY(session) link;
	/* Empty while it is the spare. */
	char handle[SBX_HANDLE_SIZE];
	char context[CDP_ID_SIZE];
	/* What handles are made from: computerId, sessionId and caller. */
	jv scope;
	TAILQ_HEAD(, tab) tabs;
	int width, height;
	/* Its `open` has been answered. */
	bool announced;
	/* It has been sent to a file, which any of its tabs, logs or histories may now hold. */
	bool saw_files;
	char *download_folder;
	/* By Chromium's guid. */
	jv downloads;
};

/* cdp.c */

/* Borrows the result, which is absent if there is an error. */
typedef void cdp_callback(void *data, jv result, const struct sbx_error *err);

/* Owns both descriptors. `lost` is called if Chromium hangs up. */
void cdp_open(int read_fd, int write_fd, sbx_callback *lost);
/* Gives the error to every command that awaits a reply. */
void cdp_close(const struct sbx_error *err);
/* The same for one CDP session's. */
void cdp_abandon(const char *cdp, const struct sbx_error *err);
/* `cdp` is NULL for the browser itself. Consumes params, which may be absent. */
void cdp_send(const char *cdp, const char *method, jv params, cdp_callback *callback, void *data);
void cdp_tell(const char *cdp, const char *method, jv params);
/* No more callbacks are made with this data. */
void cdp_forget(const void *data);
/* NULL becomes "". */
void cdp_id_copy(char id[CDP_ID_SIZE], const char *text);

/* action.c */

struct action;
typedef void action_step(struct action *action, jv result);

struct action_kind {
	/* Called in the action's turn. It ends in action_finish() or action_fail(), now or later.
	 */
	void (*start)(struct action *action);
	/* The size of action->state, which starts as zeroes; and what frees its members. */
	size_t state_size;
	void (*release)(struct action *action);
	/* It causes nothing, so nothing is waited for. */
	bool reads;
	/* It does not need the page to be running. */
	bool despite_dialog, despite_crash;
	/* The page chooses the size and shape of its result. */
	bool unbounded;
	/* It gives out its tab's handle, so if it fails the tab is closed. */
	bool opens;
};

/* What has happened since an action began. */
struct effects {
	/* Ids of frames about to navigate or loading, and of unfinished requests, as keys. */
	jv awaited;
	bool navigated;
	int status, popups_due;
	char popup[CDP_ID_SIZE], download[CDP_ID_SIZE];
	/* The popup was given an address, which it starts for before we can listen. */
	bool popup_loads;
	bool download_due;
};

struct action {
	TAILQ_ENTRY(action) link;
	const struct action_kind *kind;
	struct sbx_request *request;
	/* Borrowed from the request. */
	jv args;
	struct tab *tab;
	void *state;
	/* Members for the result, which it has even if a dialog cuts it short. */
	jv result;
	/* If set, it is given once the action has settled, in place of the result. */
	struct sbx_error failure;

	/* The rest is for action.c and settle.c. */
	enum { ACTION_QUEUED, ACTION_RUNNING, ACTION_LOOKING, ACTION_WAITING } phase;
	LIST_HEAD(, sent) sent;
	struct sbx_timer deadline, pause, grace;
	action_step *after_pause;
	struct sbx_deferred checking;
	bool impatient;
	int looks;
	struct effects effects;
};

/* A route's handler: queues an action on the request's tab. args.timeoutMs bounds all of it. */
int action_run(struct sbx_request *request, const struct action_kind *kind, struct sbx_error *err);
struct action *action_queue(struct tab *tab, struct sbx_request *request,
			    const struct action_kind *kind);
/*
 * An action may end at any turn of the loop: by a dialog, its deadline, or its tab's end. These
 * three then never call back. With action_send(), an error fails the action, and step may be NULL.
 */
void action_send(struct action *action, const char *cdp, const char *method, jv params,
		 action_step *step);
void action_ask(struct action *action, const char *cdp, const char *method, jv params,
		cdp_callback *callback, void *data);
void action_pause(struct action *action, int64_t delay_ms, action_step *step);
/*
 * After any of these the action may have been freed. Finishing consumes the result, which may be
 * absent, drops the replies still due, waits for what was caused, and adds the common members.
 */
void action_finish(struct action *action, jv result);
void action_fail(struct action *action, const struct sbx_error *err);
SBX_PRINTF(3)
void action_refuse(struct action *action, enum sbx_code code, const char *format, ...);
/* A step that finishes with no result of its own. */
void action_done(struct action *action, jv unused);
/* Answers now, with what is known. */
void action_answer(struct action *action);
/* The same, from the loop. */
void action_interrupt(struct action *action);
/* Drops the replies that it awaits, and its pause. */
void action_forget(struct action *action);
/* The action that has begun on a tab, or NULL. */
struct action *action_current(struct tab *tab);
void actions_resume(struct tab *tab);
void actions_fail(struct tab *tab, const struct sbx_error *err);

/* events.c */

struct event {
	/* NULL for the browser's own events. */
	struct tab *tab;
	const char *cdp;
	jv params;
};

typedef void event_handler(const struct event *event);

event_handler *event_find(const char *method, size_t size);
void event_deliver(event_handler *handler, jv message);

/* settle.c */

void settle_begin(struct action *action);
/* Something that the tab's action may be waiting for has happened. */
void settle_check(struct tab *tab);
/* The same for all of a session's tabs. */
void settle_check_all(struct session *session);
/* For an action that has begun a navigation of the main frame. */
void settle_expect_navigation(struct action *action);
/* A frame has loaded or gone, or a request has ended. */
void settle_note_end(struct tab *tab, const char *id);
/* The opener may be unknown, and the popup is NULL if it was refused. */
void settle_note_popup(struct session *session, struct tab *opener, struct tab *popup);
event_handler on_navigation_requested, on_loading_started, on_loading_stopped, on_document_parsed,
	on_request_sent, on_response, on_request_ended, on_window_open;

/* chromium.c */

extern bool chromium_wants_port;
/* Launches it unless it is running. Commands may be sent at once. */
int chromium_ensure(struct sbx_error *err);
/* Ends it if it does not answer, so that the next `open` starts another. */
void chromium_probe(void);
void chromium_stop(void);
sbx_handler chromium_endpoint;

/* profile.c */

/* A new folder for Chromium, valid until profile_remove(). */
const char *profile_make(struct sbx_error *err);
void profile_remove(void);

/* session.c */

TAILQ_HEAD(sessions, session);
extern struct sessions sessions;

/* The spare one or a new one, with one tab, now the caller's. */
struct session *session_open(struct sbx_request *request, struct sbx_error *err);
struct session *session_of_request(struct sbx_request *request, struct sbx_error *err);
struct session *session_of_context(const char *context);
bool caller_has_files(const struct sbx_request *request);
int caller_check_files(const struct sbx_request *request, const char *why, struct sbx_error *err);
/* Refuses a caller without `file` a session that has seen files. */
int session_admit(const struct session *session, const struct sbx_request *request,
		  struct sbx_error *err);
void session_mark_files(struct session *session);
void session_close(struct session *session, const struct sbx_error *why);
void sessions_close(const struct sbx_error *why);
sbx_handler browser_warm, browser_close, browser_tabs;

/* tab.c */

/* It has no page until tab_make_page() or a popup gives it one. NULL if there are too many. */
struct tab *tab_new(struct session *session, struct sbx_error *err);
void tab_name(struct tab *tab);
/* Takes the url and the title, where `page` has them. */
void tab_note(struct tab *tab, jv page);
/* Asks the browser for the title, which it knows even while the page is stuck. */
void tab_refresh(struct tab *tab);
/* Both fail its actions. Only the second closes its page. */
void tab_free(struct tab *tab, const struct sbx_error *why);
void tab_close(struct tab *tab, const struct sbx_error *why);
struct tab *tab_of_request(struct sbx_request *request, struct sbx_error *err);
struct tab *tab_of_cdp(const char *cdp);
struct tab *tab_of_frame(const char *id);
/* {tabId, url, title, dialog, crashed} */
jv tab_describe(const struct tab *tab);
/* A page's text, cut to a size. Borrows it. */
jv text_clipped(jv text, size_t max);
sbx_handler browser_close_tab;

/* target.c */

void tab_make_page(struct tab *tab);
void tab_resize(struct tab *tab);
void target_close(const char *target);
event_handler on_target_attached, on_target_detached, on_target_crashed;

/* frame.c */

struct frame *frame_main(struct tab *tab);
struct frame *frame_find(struct tab *tab, const char *id);
/* Adds a frame, or moves one to another CDP session. NULL if its parent is unknown. */
struct frame *frame_place(struct tab *tab, const char *id, const char *parent_id, const char *cdp);
void frame_remove(struct tab *tab, struct frame *frame);
/* Removes those of a CDP session. */
void frames_drop(struct tab *tab, const char *cdp);
event_handler on_frame_attached, on_frame_detached, on_frame_navigated, on_frame_moved;

/* navigate.c, evaluate.c, screenshot.c */

sbx_handler browser_open, browser_new_tab, browser_navigate, browser_back, browser_evaluate,
	browser_screenshot;

/* dialog.c */

/* The tab whose dialog stops this one, or NULL. */
struct tab *dialog_holder(struct tab *tab);
sbx_handler browser_dialog;
event_handler on_dialog_opened, on_dialog_closed;

/* console.c */

/* Of a Runtime.ExceptionDetails. */
jv exception_text(jv details);
sbx_handler browser_console;
event_handler on_console_call, on_exception, on_log_entry;

/* download.c */

void downloads_enable(struct session *session);
bool download_running(const struct session *session, const char *guid);
sbx_handler browser_downloads;
event_handler on_download_began, on_download_progress;

/* screencast.c */

/* Hangs up on all of a tab's viewers, or on those without `file`. */
void screencast_end(struct tab *tab, bool all);
sbx_handler browser_screencast;
event_handler on_screencast_frame;

/* clipboard.c */

void clipboard_note_user(const struct sbx_request *request);
void clipboard_note_files(void);
/* Whether this caller may paste. */
int clipboard_admit(const struct sbx_request *request, struct sbx_error *err);
/* Chromium has ended. */
void clipboard_forget(void);

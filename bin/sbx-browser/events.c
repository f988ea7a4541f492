/* Which of Chromium's events matter, and to whom. */
#include "bin/sbx-browser/browser.h"

static const struct {
	const char *method;
	event_handler *handler;
} handlers[] = {
	{ "Browser.downloadProgress", on_download_progress },
	{ "Browser.downloadWillBegin", on_download_began },
	{ "Inspector.targetCrashed", on_target_crashed },
	{ "Log.entryAdded", on_log_entry },
	{ "Network.loadingFailed", on_request_ended },
	{ "Network.loadingFinished", on_request_ended },
	{ "Network.requestWillBeSent", on_request_sent },
	{ "Network.responseReceived", on_response },
	{ "Page.domContentEventFired", on_document_parsed },
	{ "Page.frameAttached", on_frame_attached },
	{ "Page.frameDetached", on_frame_detached },
	{ "Page.frameNavigated", on_frame_navigated },
	{ "Page.frameRequestedNavigation", on_navigation_requested },
	{ "Page.frameStartedLoading", on_loading_started },
	{ "Page.frameStoppedLoading", on_loading_stopped },
	{ "Page.javascriptDialogClosed", on_dialog_closed },
	{ "Page.javascriptDialogOpening", on_dialog_opened },
	{ "Page.navigatedWithinDocument", on_frame_moved },
	{ "Page.screencastFrame", on_screencast_frame },
	{ "Page.windowOpen", on_window_open },
	{ "Runtime.consoleAPICalled", on_console_call },
	{ "Runtime.exceptionThrown", on_exception },
	{ "Target.attachedToTarget", on_target_attached },
	{ "Target.detachedFromTarget", on_target_detached },
};

event_handler *event_find(const char *method, size_t size)
{
	for (size_t i = 0; i < SBX_COUNT(handlers); i++)
		if (!strncmp(handlers[i].method, method, size) && !handlers[i].method[size])
			return handlers[i].handler;
	return NULL;
}

void event_deliver(event_handler *handler, jv message)
{
	const char *method = sbx_json_text(message, "method") ?: "";
	const char *cdp = sbx_json_text(message, "sessionId");
	struct event event = { tab_of_cdp(cdp), cdp, sbx_json_get(message, "params") };

	/* Only these two domains' handlers do without a tab. */
	if (event.tab || (!cdp && (sbx_after(method, "Target.") || sbx_after(method, "Browser."))))
		handler(&event);
}

/* The table of tools: the browser. */
#include "lib/limits.h"
#include "lib/tools.h"

/* clang-format off */
#define SESSION SBX_CAP_BROWSER, SBX_SESSION_ID
#define TAB SBX_CAP_BROWSER, SBX_SESSION_ID | SBX_TAB_ID
#define URL(required_) { "url", SBX_URL, "The address.", .required = (required_), .audited = true }
#define TIMEOUT { "timeoutMs", SBX_MS, "How long it may take; by default 30 s.", .min = 1 }
#define SIDE(name, help) { name, SBX_INTEGER, help, .min = 100, .max = 4096 }
#define PAGE "url, title, status, loading, dialog, tab, download"
#define REF(required_) \
	{ "ref", SBX_NAME, "An element, from a snapshot.", .required = (required_), .audited = true }
#define TYPED(name, help) { name, SBX_TEXT, help, .required = true }
#define PIXELS(name, required_) \
	{ name, SBX_INTEGER, "In pixels.", .required = (required_), .audited = true, \
	  .min = -100000, .max = 100000 }
#define POINT PIXELS("x", true), PIXELS("y", true)
#define DISTANCE PIXELS("dx", false), PIXELS("dy", false)

const struct sbx_action sbx_browser_actions[] = {
	{ "browser", "open", "Open a session with one tab.", "sessionId, tabId, " PAGE,
	  SBX_PARAMS(URL(false), SIDE("width", "Of its pages, in pixels; by default 1280."),
		     SIDE("height", "By default 800."), TIMEOUT), SBX_CAP_BROWSER },
	{ "browser", "navigate", "Go to an address.", PAGE, SBX_PARAMS(URL(true), TIMEOUT), TAB },
	{ "browser", "back", "Go back.", PAGE, SBX_PARAMS(TIMEOUT), TAB },
	{ "browser", "snapshot", "Describe the page.", "snapshot",
	  SBX_PARAMS({ "maxBytes", SBX_BYTES, "The most to return.", .max = SBX_DATA_MAX }), TAB },
	{ "browser", "find", "Search the snapshot.", NULL,
	  SBX_PARAMS(TYPED("text", "What to find.")), TAB },
	{ "browser", "click", "Click an element.", NULL, SBX_PARAMS(REF(true)), TAB },
	{ "browser", "hover", "Point at an element.", NULL, SBX_PARAMS(REF(true)), TAB },
	{ "browser", "type", "Type into an element.", NULL,
	  SBX_PARAMS(REF(true), TYPED("text", "What to type.")), TAB },
	{ "browser", "press", "Press a key.", NULL, SBX_PARAMS(TYPED("key", "The key.")), TAB },
	{ "browser", "select", "Choose from a list.", NULL,
	  SBX_PARAMS(REF(true), { "values", SBX_STRING, "The options.", SBX_LIST }), TAB },
	{ "browser", "scroll", "Scroll.", NULL, SBX_PARAMS(REF(false), DISTANCE), TAB },
	{ "browser", "upload", "Give files to an input.", NULL,
	  SBX_PARAMS(REF(true), { "paths", SBX_PATH, "The files.", SBX_LIST, .audited = true }),
	  SBX_CAP_FILE | TAB },
	{ "browser", "evaluate", "Evaluate JavaScript, and await a promise.", "value, " PAGE,
	  SBX_PARAMS(TYPED("expression", "The code."), TIMEOUT), TAB },
	{ "browser", "wait", "Wait for text to show.", NULL,
	  SBX_PARAMS({ "text", SBX_TEXT, "The text." }, { "timeoutMs", SBX_MS, "How long." }), TAB },
	{ "browser", "screenshot", "Take a picture of the page.",
	  "imageBase64, mimeType, width, height, scale, truncated, url, title",
	  SBX_PARAMS({ "fullPage", SBX_BOOL, "All of it, not only what is in view." },
		     { "format", SBX_CHOICE, "By default png.",
		       .choices = SBX_CHOICES("png", "jpeg") },
		     SIDE("maxSide", "Scale it down to this many pixels; by default 1568."),
		     TIMEOUT), TAB },
	{ "browser", "screencast", "Watch the page: each frame is a length and a JPEG.",
	  "width, height", NULL, TAB, .streams = true },
	{ "browser", "dialog", "Answer a dialog.", PAGE,
	  SBX_PARAMS({ "accept", SBX_BOOL, "Accept it.", .required = true, .audited = true },
		     { "text", SBX_TEXT, "The answer to a prompt." }, TIMEOUT), TAB },
	{ "browser", "console", "Read the page's log.", "messages, dropped",
	  SBX_PARAMS({ "clear", SBX_BOOL, "Then empty it." }), TAB },
	{ "browser", "closeTab", "Close a tab.", NULL, NULL, TAB },
	{ "browser", "newTab", "Open a tab.", "tabId, " PAGE, SBX_PARAMS(URL(false), TIMEOUT),
	  SESSION },
	{ "browser", "tabs", "List the tabs.", "tabs", NULL, SESSION },
	{ "browser", "downloads", "List the downloads.", "downloads", NULL, SESSION },
	{ "browser", "close", "Close a session.", NULL, NULL, SESSION },

	{ "cdp", "connect", "Reach the browser's debugging port, as sbx-cdprelay does. The stream "
	  "carries the bytes.", "port, path: where its WebSocket is",
	  SBX_PARAMS({ "dryRun", SBX_BOOL, "Only see that the call is allowed.", .audited = true }),
	  SBX_CAP_CDP, .streams = true },
	{ 0 },
};
/* clang-format on */

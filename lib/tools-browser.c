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
#define PLACE REF(false), PIXELS("x", false), PIXELS("y", false)
#define SOUGHT(required_) { "text", SBX_STRING, "In any case.", .required = (required_) }
#define READING \
	REF(false), { "urls", SBX_BOOL, "Show where links lead." }, \
	{ "maxBytes", SBX_BYTES, "The most to return; by default 40K.", .min = 1, \
	  .max = SBX_DATA_MAX }, \
	{ "offset", SBX_BYTES, "A nextOffset, to read on." }, TIMEOUT
#define EXCERPT "snapshot, truncated, totalBytes, nextOffset, url, title"
#define DISTANCE PIXELS("dx", false), PIXELS("dy", false)

const struct sbx_action sbx_browser_actions[] = {
	{ "browser", "open", "Open a session with one tab.", "sessionId, tabId, " PAGE,
	  SBX_PARAMS(URL(false), SIDE("width", "Of its pages, in pixels; by default 1280."),
		     SIDE("height", "By default 800."), TIMEOUT), SBX_CAP_BROWSER },
	{ "browser", "navigate", "Go to an address.", PAGE, SBX_PARAMS(URL(true), TIMEOUT), TAB },
	{ "browser", "back", "Go back.", PAGE, SBX_PARAMS(TIMEOUT), TAB },
	{ "browser", "snapshot", "Describe the page as a tree, with refs for its elements.", EXCERPT,
	  SBX_PARAMS({ "interactive", SBX_BOOL, "Only the controls." }, READING), TAB },
	{ "browser", "find", "The lines of the snapshot that hold a text.", "matches, " EXCERPT,
	  SBX_PARAMS(SOUGHT(true), READING), TAB },
	{ "browser", "click", "Click an element, or a point of the last screenshot.", PAGE,
	  SBX_PARAMS(PLACE, { "button", SBX_CHOICE, "By default left.",
			      .choices = SBX_CHOICES("left", "middle", "right") },
		     { "count", SBX_INTEGER, "2 for a double click.", .min = 1, .max = 3 },
		     TIMEOUT), TAB },
	{ "browser", "hover", "Point at an element, or a point of the last screenshot.", PAGE,
	  SBX_PARAMS(PLACE, TIMEOUT), TAB },
	{ "browser", "type", "Replace a field's text.", "value, " PAGE,
	  SBX_PARAMS(REF(true), TYPED("text", "What to type."),
		     { "append", SBX_BOOL, "Keep what it holds." },
		     { "submit", SBX_BOOL, "Then press Enter." }, TIMEOUT), TAB },
	{ "browser", "press", "Press a key.", PAGE,
	  SBX_PARAMS({ "key", SBX_STRING, "Such as Enter or Control+a.", .required = true },
		     REF(false), TIMEOUT), TAB },
	{ "browser", "select", "Choose from a <select>.", "values, " PAGE,
	  SBX_PARAMS(REF(true), { "values", SBX_STRING, "The options' texts or values.", SBX_LIST },
		     TIMEOUT), TAB },
	{ "browser", "scroll", "Scroll the page or an element; with only a ref, to it.",
	  "scrollX, scrollY, maxScrollY, " PAGE, SBX_PARAMS(REF(false), DISTANCE, TIMEOUT), TAB },
	{ "browser", "upload", "Give files to an input.", PAGE,
	  SBX_PARAMS(REF(true), { "paths", SBX_PATH, "The files, by absolute paths.", SBX_LIST,
				  .required = true, .audited = true }, TIMEOUT),
	  SBX_CAP_FILE | TAB },
	{ "browser", "evaluate", "Evaluate JavaScript, and await a promise.", "value, " PAGE,
	  SBX_PARAMS(TYPED("expression", "The code."), TIMEOUT), TAB },
	{ "browser", "wait", "Wait for text to show; without one, for timeoutMs.", PAGE,
	  SBX_PARAMS(SOUGHT(false), { "gone", SBX_BOOL, "Wait for it to go instead." }, TIMEOUT),
	  TAB },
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

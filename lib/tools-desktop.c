/* The table of tools: the desktop. */
#include "lib/tools.h"

/* clang-format off */
#define PIXELS(name, help) \
	{ name, SBX_INTEGER, help ", in the screenshot's pixels.", .required = true, \
	  .audited = true, .max = 32767 }
#define POINT PIXELS("x", "From the left"), PIXELS("y", "From the top")
#define NOTCHES(name, help) \
	{ name, SBX_INTEGER, "Notches of the wheel " help ".", .audited = true, .min = -100, \
	  .max = 100 }
#define BUTTON \
	{ "button", SBX_CHOICE, "The button; by default left.", .audited = true, \
	  .choices = SBX_CHOICES("left", "middle", "right", "back", "forward") }
#define MODIFIERS \
	{ "modifiers", SBX_STRING, "Keys to hold meanwhile: ctrl, shift, alt, super.", SBX_LIST, \
	  .audited = true, .max = 64 }
#define COUNT(help, max_) { "count", SBX_INTEGER, help, .audited = true, .min = 1, .max = (max_) }
#define WINDOW "windowId, title, class, pid, focused, x, y, width, height"

const struct sbx_action sbx_desktop_actions[] = {
	{
		"desktop", "screenshot", "Take a picture of the screen, as PNG. The task's later "
		"calls use its coordinates.",
		"imageBase64, mimeType, width, height, scale, screenWidth, screenHeight, pointer",
		SBX_PARAMS({ "maxSize", SBX_INTEGER, "The most pixels on the longer side; by default "
			     "1280.", .audited = true, .min = 16, .max = 8192 }),
		SBX_CAP_DESKTOP,
	},
	{
		"desktop", "click", "Click at a point.", NULL,
		SBX_PARAMS(POINT, BUTTON, COUNT("2 for a double click, 3 for a triple.", 3),
			   MODIFIERS),
		SBX_CAP_DESKTOP,
	},
	{ "desktop", "move", "Move the pointer.", NULL, SBX_PARAMS(POINT), SBX_CAP_DESKTOP },
	{
		"desktop", "drag", "Press a button at one point, and release it at another.", NULL,
		SBX_PARAMS(POINT, PIXELS("toX", "The end, from the left"),
			   PIXELS("toY", "The end, from the top"), BUTTON, MODIFIERS),
		SBX_CAP_DESKTOP,
	},
	{
		"desktop", "scroll", "Turn the wheel at a point.", NULL,
		SBX_PARAMS(POINT, NOTCHES("dx", "to the right; negative is to the left"),
			   NOTCHES("dy", "down; negative is up"), MODIFIERS),
		SBX_CAP_DESKTOP,
	},
	{
		"desktop", "type", "Type text into the window that has the keyboard.", NULL,
		SBX_PARAMS({ "text", SBX_STRING, "Any text. A line end presses Enter.",
			     .required = true, .max = SBX_KIB(64) }),
		SBX_CAP_DESKTOP,
	},
	{
		"desktop", "key", "Press a key, or several together.", NULL,
		SBX_PARAMS({ "key", SBX_STRING, "Such as Enter, F5 or ctrl+shift+t.",
			     .required = true, .max = 256 },
			   COUNT("How often to press the last of the keys.", 200),
			   { "holdMs", SBX_MS, "How long to keep them down.", .audited = true,
			     .max = SBX_SECONDS(10) }),
		SBX_CAP_DESKTOP,
	},
	{
		"desktop", "windows", "List the windows that are shown, topmost first.",
		"windows: each " WINDOW "; truncated", NULL, SBX_CAP_DESKTOP,
	},
	{
		"desktop", "focus", "Raise a window, and give it the keyboard.", "window",
		SBX_PARAMS({ "windowId", SBX_INTEGER, "From desktop.windows.", .required = true,
			     .audited = true, .max = UINT32_MAX }),
		SBX_CAP_DESKTOP,
	},
	{
		"desktop", "launch", "Start a program, and wait until it shows a window or ends.",
		"pid; window, or else output with exitCode or timedOut",
		SBX_PARAMS({ "argv", SBX_STRING, "The program and its arguments.", SBX_LIST,
			     .required = true, .audited = true },
			   { "timeoutMs", SBX_MS, "How long to wait; by default 20 seconds. The "
			     "program goes on.", .audited = true, .max = SBX_SECONDS(600) }),
		SBX_CAP_DESKTOP,
	},
	{ 0 },
};
/* clang-format on */

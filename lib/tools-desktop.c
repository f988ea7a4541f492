/* The table of tools: the desktop. */
#include "lib/tools.h"

/* clang-format off */
#define TYPED(name, help) { name, SBX_TEXT, help, .required = true }
#define PIXELS(name, required_) \
	{ name, SBX_INTEGER, "In pixels.", .required = (required_), .audited = true, \
	  .min = -100000, .max = 100000 }
#define POINT PIXELS("x", true), PIXELS("y", true)
#define DISTANCE PIXELS("dx", false), PIXELS("dy", false)

const struct sbx_action sbx_desktop_actions[] = {
	{ "desktop", "screenshot", "Take a picture of the screen.", "imageBase64", NULL,
	  SBX_CAP_DESKTOP },
	{ "desktop", "click", "Click.", NULL, SBX_PARAMS(POINT), SBX_CAP_DESKTOP },
	{ "desktop", "move", "Move the pointer.", NULL, SBX_PARAMS(POINT), SBX_CAP_DESKTOP },
	{ "desktop", "drag", "Drag.", NULL,
	  SBX_PARAMS(POINT, PIXELS("toX", true), PIXELS("toY", true)), SBX_CAP_DESKTOP },
	{ "desktop", "scroll", "Scroll.", NULL, SBX_PARAMS(POINT, DISTANCE), SBX_CAP_DESKTOP },
	{ "desktop", "type", "Type text.", NULL, SBX_PARAMS(TYPED("text", "What to type.")),
	  SBX_CAP_DESKTOP },
	{ "desktop", "key", "Press keys.", NULL, SBX_PARAMS(TYPED("key", "The keys.")),
	  SBX_CAP_DESKTOP },
	{ "desktop", "windows", "List the windows.", NULL, NULL, SBX_CAP_DESKTOP },
	{ "desktop", "launch", "Start a program.", NULL,
	  SBX_PARAMS({ "argv", SBX_STRING, "The program and its arguments.", SBX_LIST,
		       .required = true, .audited = true }), SBX_CAP_DESKTOP },
	{ 0 },
};
/* clang-format on */

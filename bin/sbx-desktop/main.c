/* sbx-desktop: answers the desktop calls of one computer. Trusts sbx-devd to have checked them. */
#include <signal.h>

#include "desktop.h"
#include "lib/helper/helper.h"
#include "lib/options.h"

static int answer(display_action *action, struct sbx_request *request, struct sbx_error *err)
{
	SBX_JSON result = jv_object();

	if (display_run(action, request, &result, err) < 0)
		return -1;
	return sbx_reply(request, sbx_json_take(&result));
}

#define HANDLER(name, action)                                                    \
	static int on_##name(struct sbx_request *request, struct sbx_error *err) \
	{                                                                        \
		return answer(action, request, err);                             \
	}

HANDLER(warm, NULL)
HANDLER(screenshot, desktop_screenshot)
HANDLER(click, desktop_click)
HANDLER(move, desktop_move)
HANDLER(drag, desktop_drag)
HANDLER(scroll, desktop_scroll)
HANDLER(type, desktop_type)
HANDLER(key, desktop_key)
HANDLER(windows, desktop_windows)
HANDLER(focus, desktop_focus)

static const struct sbx_route routes[] = {
	{ "warm", on_warm },
	{ "desktop.screenshot", on_screenshot },
	{ "desktop.click", on_click },
	{ "desktop.move", on_move },
	{ "desktop.drag", on_drag },
	{ "desktop.scroll", on_scroll },
	{ "desktop.type", on_type },
	{ "desktop.key", on_key },
	{ "desktop.windows", on_windows },
	{ "desktop.focus", on_focus },
	{ "desktop.launch", desktop_launch },
	{ 0 },
};

static int serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	int status;

	signal(SIGPIPE, SIG_IGN);
	display.own = sbx_json_flag(invocation->options, "ownDisplay");
	if (display.own && !*(getenv("DISPLAY") ?: ""))
		setenv("DISPLAY", ":0", 1);
	status = sbx_helper_serve(routes, err);
	xvfb_end(0);
	return status;
}

static const struct sbx_command commands[] = {
	{ "serve", NULL, "Answer the desktop calls that sbx-devd sends on stdin.", serve,
	  .options = SBX_PARAMS({ "ownDisplay", SBX_BOOL,
				  "Start Xvfb on $DISPLAY if nothing is there.",
				  .option = "own-display" }) },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}

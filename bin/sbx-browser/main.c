/* sbx-browser: the browser tool of one computer. Trusts sbx-devd to have checked each call. */
#include <signal.h>

#include "bin/sbx-browser/element.h"
#include "lib/helper/helper.h"
#include "lib/options.h"

static const struct sbx_route routes[] = {
	{ "browser.back", browser_back },
	{ "browser.click", browser_click },
	{ "browser.close", browser_close },
	{ "browser.closeTab", browser_close_tab },
	{ "browser.console", browser_console },
	{ "browser.dialog", browser_dialog },
	{ "browser.downloads", browser_downloads },
	{ "browser.evaluate", browser_evaluate },
	{ "browser.find", browser_find },
	{ "browser.hover", browser_hover },
	{ "browser.navigate", browser_navigate },
	{ "browser.newTab", browser_new_tab },
	{ "browser.open", browser_open },
	{ "browser.press", browser_press },
	{ "browser.screencast", browser_screencast },
	{ "browser.screenshot", browser_screenshot },
	{ "browser.scroll", browser_scroll },
	{ "browser.select", browser_select },
	{ "browser.snapshot", browser_snapshot },
	{ "browser.tabs", browser_tabs },
	{ "browser.type", browser_type },
	{ "browser.upload", browser_upload },
	{ "browser.wait", browser_wait },
	{ "endpoint", chromium_endpoint },
	{ "warm", browser_warm },
	{ 0 },
};

static int run_serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	int status;

	chromium_wants_port = sbx_json_flag(invocation->options, "cdp");
	status = sbx_helper_serve(routes, err);
	chromium_stop();
	return status;
}

static const struct sbx_command commands[] = {
	{ "serve", NULL, "Run the browser calls that sbx-devd passes on.", run_serve,
	  .options = SBX_PARAMS(
		  { "cdp", SBX_BOOL, "Open a debugging port as well.", .option = "cdp" }) },
	{ 0 },
};

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	return sbx_main(commands, argc, argv);
}

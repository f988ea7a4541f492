/* sbx-route: carries a call to the computer that it names, or refuses it. */
#include "lib/client/client.h"
#include "lib/launch.h"
#include "route.h"

#define RELAUNCH_MS SBX_SECONDS(1)

static void keep_spawn(void *unused);

static void on_spawn_lost(void *unused)
{
	static struct sbx_timer timer;

	sbx_timer_start(&timer, RELAUNCH_MS, keep_spawn, unused);
}

/* Computers need sbx-spawn between calls: it is what notices their first traffic. */
static void keep_spawn(void *unused)
{
	static struct sbx_rpc spawn = { .lost = on_spawn_lost };
	struct sbx_error err;

	(void)unused;
	if (sbx_rpc_reach(&spawn, "spawn", &err) < 0)
		sbx_report(&err);
}

static int start(struct sbx_error *err)
{
	static const char *const others[] = { "authz", "audit", "egressd" };

	/* One that cannot start is tried again by the first call that needs it. */
	for (size_t i = 0; i < SBX_COUNT(others); i++) {
		SBX_FD int fd = sbx_launch_connect(others[i], err);

		if (fd < 0)
			sbx_report(err);
	}
	if (!sbx_service_managed())
		keep_spawn(NULL);
	return 0;
}

static int serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_service service = {
		.name = "route",
		.server = &client_server,
		.start = start,
		.stop = record_flush,
	};

	return sbx_service_run(&service, invocation, err);
}

static int list_tools(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON rows = jv_array();

	(void)err;
	SBX_EACH_ACTION(each) {
		jv handles = jv_array();

		for (size_t i = 0; i < SBX_COUNT(sbx_handle_names); i++)
			if (each->handles & 1U << i)
				sbx_json_append(&handles, jv_string(sbx_handle_names[i]));
		sbx_json_append(&rows,
				SBX_OBJECT({ "tool", jv_string(each->tool) },
					   { "action", jv_string(each->action) },
					   { "description", jv_string(each->help) },
					   { "needs", sbx_capabilities_list(each->needs) },
					   { "targeted", jv_bool(sbx_action_targeted(each)) },
					   { "handles", handles },
					   { "streams", jv_bool(each->streams) },
					   { "args", sbx_schema_describe(each->params) },
					   { "result", sbx_json_of_text(each->gives) }));
	}
	sbx_print_rows(rows, sbx_json_flag(invocation->options, "json"),
		       SBX_CHOICES("tool", "action", "needs", "description"));
	return 0;
}

static const struct sbx_command commands[] = {
	{ NULL, NULL, "Take calls on stdin, and give their replies on stdout.", filter_run,
	  .options = SBX_PARAMS({ "allowLocal", SBX_BOOL, "Let calls name \"local\", this machine.",
				  .option = "allow-local" },
				{ "task", SBX_NAME, "The task that calls are made for.",
				  .option = "task", .value = "T" }) },
	{ "tools", NULL, "List every action; in JSON, with the schema of its arguments.",
	  list_tools, .options = SBX_PARAMS(SBX_OPTION_JSON) },
	SBX_COMMAND_SERVE(serve),
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}

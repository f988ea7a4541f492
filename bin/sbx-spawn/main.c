/* sbx-spawn: makes, lists and removes computers. Its service trusts the router to say who asks. */
#include "lib/service/config.h"
#include "spawn.h"

#define NOT_YET "this release only makes, lists and removes computers"

static int start(struct sbx_error *err)
{
	return sbx_settings_check(err) < 0 || registry_open(err) < 0 ? -1
								     : computers_reconcile(err);
}

static int check(struct sbx_error *err)
{
	return sbx_settings_check(err) < 0 ? -1 : templates_check(err);
}

static int serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_route routes[] = {
		{ "computer.create", computer_create },
		{ "computer.list", computer_list },
		{ "computer.show", computer_show },
		{ "computer.remove", computer_remove },
		{ "stop", computers_stop },
		{ 0 },
	};
	static const struct sbx_service service = { "spawn", routes, .start = start,
						    .check = check };

	return sbx_service_run(&service, invocation, err);
}

static const struct sbx_command commands[] = {
	{ "create", NULL, "Make a computer, and print its id.", create_run, .tool = "computer",
	  .action = "create",
	  .options = SBX_PARAMS({ "key", SBX_STRING,
				  "The same create with the same key makes one computer.",
				  .max = 256, .option = "key", .value = "KEY" }) },
	{ "ls", NULL, "List computers.", list_run, .tool = "computer", .action = "list",
	  .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "show", "ID", "Describe a computer, and the limits that are in force.", show_run, 1, 1,
	  .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "rm", "ID...", "End computers, and delete their files.", remove_run, 1, -1 },
	SBX_COMMAND_SERVE(serve),
	{ "pause", NULL, NOT_YET },
	{ "resume", NULL, NOT_YET },
	{ "stop", NULL, NOT_YET },
	{ "start", NULL, NOT_YET },
	{ "snapshot", NULL, NOT_YET },
	{ "fork", NULL, NOT_YET },
	{ "diff", NULL, NOT_YET },
	{ "apply", NULL, NOT_YET },
	{ "pool", NULL, NOT_YET },
	{ "egress", NULL, NOT_YET },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}

/* sbx-spawn: the lifecycle of computers. Its service trusts the router to say who asks. */
#include "lib/client/changes.h"
#include "lib/service/config.h"
#include "spawn.h"

static int start(struct sbx_error *err)
{
	if (sbx_settings_check(err) < 0 || registry_open(err) < 0 || pools_load(err) < 0)
		return -1;
	return computers_reconcile(err);
}

static int check(struct sbx_error *err)
{
	pools_tend();
	return sbx_settings_check(err) < 0 ? -1 : templates_check(err);
}

static int serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_route routes[] = {
		{ "computer.create", computer_create },
		{ "computer.list", computer_list },
		{ "computer.show", computer_show },
		{ "computer.events", computer_events },
		{ "computer.pause", computer_pause },
		{ "computer.resume", computer_resume },
		{ "computer.stop", computer_stop },
		{ "computer.start", computer_start },
		{ "computer.update", computer_update },
		{ "computer.snapshot", computer_snapshot },
		{ "computer.fork", computer_fork },
		{ "computer.diff", computer_changes },
		{ "computer.apply", computer_changes },
		{ "computer.remove", computer_remove },
		{ "pool.set", pool_set },
		{ "pool.list", pool_list },
		{ "pool.remove", pool_remove },
		{ "volume.list", volume_list },
		{ "volume.remove", volume_remove },
		{ "stop", computers_stop },
		{ 0 },
	};
	static const struct sbx_service service = { "spawn", routes, .start = start,
						    .check = check };

	return sbx_service_run(&service, invocation, err);
}

/* clang-format off */
#define CALLS(tool_, action_) .tool = (tool_), .action = (action_)
#define JSON .options = SBX_PARAMS(SBX_OPTION_JSON)
#define KEY \
	.options = SBX_PARAMS({ "key", SBX_STRING, "Sent again with this key, it makes no other.", \
				.max = 256, .option = "key", .value = "KEY" })

static const struct sbx_command commands[] = {
	{ "create", NULL, "Make a computer, and print its id.", create_run,
	  CALLS("computer", "create"), KEY },
	{ "ls", NULL, "List computers.", list_run, CALLS("computer", "list"), JSON },
	{ "show", "ID", "Describe a computer, and the limits that are in force.", show_run, 1, 1,
	  JSON },
	{ "events", NULL, "Print each computer, and then each change of state, as JSON lines.",
	  events_run, CALLS("computer", "events"), JSON },
	{ "pause", "ID...", "Freeze computers' processes.", pause_run, 1, -1 },
	{ "resume", "ID...", "Let paused computers go on.", resume_run, 1, -1 },
	{ "stop", "ID...", "End computers' processes, and keep their files.", stop_run, 1, -1,
	  CALLS("computer", "stop") },
	{ "start", "ID...", "Start stopped or crashed computers.", start_run, 1, -1 },
	{ "update", "ID...", "Change when computers end.", update_run, 1, -1,
	  CALLS("computer", "update") },
	{ "rm", "ID...", "End computers, and delete their files.", remove_run, 1, -1,
	  CALLS("computer", "remove") },
	{ "snapshot", "ID", "Save a computer's files, and print an id for --image.", snapshot_run,
	  1, 1, CALLS("computer", "snapshot"), KEY },
	{ "fork", "ID", "Copy a computer, and print the new one's id.", fork_run, 1, 1,
	  CALLS("computer", "fork"), KEY },
	SBX_COMMAND_DIFF(diff_run),
	SBX_COMMAND_APPLY(apply_run),
	{ "pool set", "NAME", "Make or change a warm pool.", pool_set_run, 1, 1,
	  CALLS("pool", "set") },
	{ "pool ls", NULL, "List warm pools.", pool_list_run, JSON },
	{ "pool rm", "NAME...", "Remove warm pools.", pool_remove_run, 1, -1,
	  CALLS("pool", "remove") },
	{ "volume ls", NULL, "List volumes.", volume_list_run, JSON },
	{ "volume rm", "NAME...", "Delete volumes.", volume_remove_run, 1, -1,
	  CALLS("volume", "remove") },
	SBX_COMMAND_SERVE(serve),
	{ "egress", NULL, "this release has only the direct way out" },
	{ 0 },
};
/* clang-format on */

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}

/* sbx-run: a throwaway computer for one command. */
#include <sys/wait.h>

#include "lib/child.h"
#include "lib/client/client.h"
#include "lib/paths.h"

/* In a session of its own, so that another Ctrl-C does not cut it short. It reports for itself. */
static int run_saver(const char *id, const char *target, struct sbx_error *err)
{
	SBX_FREE char *program = sbx_program_path("sbx-changes");
	pid_t pid = sbx_child_start(SBX_CHOICES(program, "save", "--mount", target, id),
				    (int[]){ -1, -1, STDERR_FILENO }, 3, err);
	int status = -1;

	if (pid < 0)
		return sbx_report(err);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	return status;
}

static bool save_mount(const char *id, size_t number, jv mount)
{
	SBX_JSON result = jv_invalid();
	struct sbx_error err;

	if (!sbx_equal(sbx_json_text(mount, "mode"), "cow"))
		return true;
	if (sbx_client_call(sbx_call_make("computer", "diff", id,
					  SBX_OBJECT({ "mount", jv_number((double)number) })),
			    &result, &err) < 0) {
		sbx_report(&err);
		return false;
	}
	return !sbx_json_flag(result, "touched") ||
	       run_saver(id, sbx_json_text(mount, "target") ?: "", &err) == 0;
}

/* Work that cannot be saved stays where it is. */
static void save_changes(const char *id, jv mounts)
{
	struct sbx_error err;
	bool saved = true;

	for (size_t i = 0; i < sbx_json_size(mounts); i++)
		saved &= save_mount(id, i, sbx_json_at(mounts, i));
	if (saved)
		return;
	if (sbx_client_call(
		    sbx_call_make("computer", "update", id, SBX_OBJECT({ "keep", jv_true() })),
		    NULL, &err) < 0) {
		sbx_error_wrap(&err, "the changes could be neither saved nor kept");
		sbx_report(&err);
		return;
	}
	sbx_log("the changes could not be saved, so computer %s is kept; see sbx-spawn diff, "
		"apply and rm",
		id);
}

static int run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON wishes = jv_copy(invocation->args);
	SBX_JSON args =
		SBX_OBJECT({ "cwd", sbx_json_copy(invocation->options, "cwd") },
			   { "timeoutMs", sbx_json_copy(invocation->options, "timeoutMs") });

	/* sbx-spawn removes it when this process ends, however that comes about. */
	sbx_json_set(&wishes, "ephemeral", jv_true());

	SBX_JSON computer = jv_invalid();
	SBX_FREE char *id = sbx_client_create(wishes, jv_invalid(), &computer, err);
	int status;

	if (!id)
		return -1;
	status = sbx_client_attach(id, args, invocation->options, invocation->operands, err);

	if (status >= 0 && isatty(STDERR_FILENO))
		sbx_client_tell_refused(id);
	save_changes(id, sbx_json_get(computer, "mounts"));
	sbx_client_follow_signal(status);
	return status;
}

static const struct sbx_command commands[] = {
	{ NULL, "[--] [CMD...]", "Run a command, or a shell, on a new computer, and remove that.",
	  run, 0, -1, "computer", "create", .command_at = 1, .failure = 125,
	  .options = SBX_PARAMS({ "cwd", SBX_PATH, "The folder to start in; by default /workspace.",
				  .option = "cwd", .value = "DIR" },
				{ "timeoutMs", SBX_MS, "When to kill the command.", .min = 1,
				  .option = "timeout", .value = "D" },
				SBX_ATTACH_OPTIONS) },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}

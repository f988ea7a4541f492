/* sbx-run: a throwaway computer for one command. */
#include "lib/client/client.h"

static int run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON wishes = jv_copy(invocation->args);
	SBX_JSON args =
		SBX_OBJECT({ "cwd", sbx_json_copy(invocation->options, "cwd") },
			   { "timeoutMs", sbx_json_copy(invocation->options, "timeoutMs") });

	/* sbx-spawn removes it when this process ends, however that comes about. */
	sbx_json_set(&wishes, "ephemeral", jv_true());

	SBX_FREE char *id = sbx_client_create(wishes, jv_invalid(), err);
	int status;

	if (!id)
		return -1;
	status = sbx_client_attach(id, args, invocation->options, invocation->operands, err);

	if (status >= 0 && isatty(STDERR_FILENO))
		sbx_client_tell_refused(id);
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

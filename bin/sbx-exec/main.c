/* sbx-exec: runs a command on a computer. */
#include "lib/client/client.h"

static int run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_FREE char *id = sbx_client_resolve(invocation->operands[0], err);
	int status;

	if (!id)
		return -1;
	status = sbx_client_attach(id, invocation->args, invocation->options,
				   invocation->operands + 1, err);
	sbx_client_follow_signal(status);
	return status;
}

static const struct sbx_command commands[] = {
	{ NULL, "ID [[--] CMD...]", "Run a command, or a shell, on a computer.", run, 1, -1,
	  "shell", "start", .options = SBX_PARAMS(SBX_ATTACH_OPTIONS), .command_at = 2,
	  .failure = 125 },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}

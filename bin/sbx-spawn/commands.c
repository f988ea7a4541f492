/* The commands of sbx-spawn, which are calls through the router like any other. */
#include "lib/client/client.h"
#include "spawn.h"

int create_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_FREE char *id =
		sbx_client_create(invocation->args, sbx_json_get(invocation->options, "key"), err);

	if (!id)
		return -1;
	if (puts(id) < 0 || fflush(stdout) != 0)
		return sbx_fail_errno(err, "computer %s was made, but its id could not be written",
				      id);
	return 0;
}

int list_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_client_list("computer", invocation->args, "computers", &rows, err) < 0)
		return -1;
	sbx_print_rows(rows, sbx_json_flag(invocation->options, "json"),
		       SBX_CHOICES("computerId", "name", "state", "provider", "template", "owner",
				   "capabilities"));
	return 0;
}

static int call_on(const char *action, const char *word, jv *result, struct sbx_error *err)
{
	SBX_FREE char *id = sbx_client_resolve(word, err);

	return id ? sbx_client_call(sbx_call_make("computer", action, id, jv_object()), result, err)
		  : -1;
}

int show_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON computer = jv_invalid();

	if (call_on("show", invocation->operands[0], &computer, err) < 0)
		return -1;
	if (sbx_json_flag(invocation->options, "json")) {
		sbx_json_write(stdout, computer);
		return 0;
	}
	SBX_JSON_EACH(member, computer) {
		SBX_FREE char *cell = sbx_cell(member.key, member.value);

		printf("%-17s %s\n", member.key, cell);
	}
	return 0;
}

/* As rm does, it goes on after one that fails. */
int remove_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	int status = 0;

	for (char **word = invocation->operands; *word; word++)
		if (call_on("remove", *word, NULL, err) < 0)
			status = sbx_report(err);
	return status;
}

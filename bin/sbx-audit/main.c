/* sbx-audit: keeps, chains, forwards, queries and verifies records. It trusts the router. */
#include "audit.h"
#include "lib/client/client.h"
#include "lib/service/config.h"

static int audit_head(struct sbx_request *request, struct sbx_error *err)
{
	if (sbx_db_sync(store, err) < 0)
		return -1;
	return sbx_reply(request, SBX_OBJECT({ "hash", jv_string(store_head.hash) },
					     { "seq", sbx_json_of_integer(store_head.seq) }));
}

static int start(struct sbx_error *err)
{
	if (sbx_settings_check(err) < 0 || store_open(err) < 0)
		return -1;
	retain_start();
	sinks_notify();
	return 0;
}

static void stop(void)
{
	meter_flush();
	store_commit();
	sinks_stop();
	store_stop();
}

static int serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_route routes[] = {
		{ "append", intake_open },
		{ "audit.list", audit_list },
		{ "audit.head", audit_head },
		{ "audit.verify", audit_verify },
		{ 0 },
	};
	static const struct sbx_service service = {
		"audit", routes, .start = start, .check = sbx_settings_check, .stop = stop,
	};

	return sbx_service_run(&service, invocation, err);
}

static int head_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON head = jv_invalid();

	(void)invocation;
	if (sbx_client_call(sbx_call_make("audit", "head", NULL, jv_object()), &head, err) < 0)
		return -1;
	puts(sbx_json_text(head, "hash") ?: "");
	return 0;
}

static int verify_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON result = jv_invalid();

	if (sbx_client_call(sbx_call_make("audit", "verify", NULL, jv_copy(invocation->args)),
			    &result, err) < 0)
		return -1;
	printf("ok: %lld records, head %s\n", (long long)sbx_json_integer(result, "records", 0),
	       sbx_json_text(result, "hash") ?: "");
	return 0;
}

static const struct sbx_command commands[] = {
	{ "ls", NULL, "List records, oldest first.", list_run, .tool = "audit", .action = "list",
	  .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "head", NULL, "Print the hash of the newest record, to be kept elsewhere.", head_run },
	{ "verify", NULL, "Check that no record was changed, removed or put in.", verify_run,
	  .tool = "audit", .action = "verify" },
	SBX_COMMAND_SERVE(serve),
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}

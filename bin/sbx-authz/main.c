/* sbx-authz: accounts and tokens, and the decision on each call. Its service trusts the router. */
#include "authz.h"
#include "lib/client/client.h"
#include "lib/service/config.h"

/* Without a call, it only says whether the credentials hold. */
static int serve_decide(struct sbx_request *request, struct sbx_error *err)
{
	jv question = request->call, call = sbx_json_get(question, "call"), caller;
	const struct sbx_action *action =
		sbx_action_find(sbx_json_text(call, "tool"), sbx_json_text(call, "action"));
	bool refused = tokens_authenticate(question, &caller, err) < 0, stands;

	if (refused && err->code != SBX_UNAUTHENTICATED) {
		jv_free(caller);
		return -1;
	}
	/* Only management and the policy look at a call's arguments. */
	stands = action && !action->service && !policy_present();
	if (!refused && action)
		refused = decide(action, call, caller, sbx_json_get(question, "computer"), err) < 0;
	if (refused)
		return sbx_reply(request, SBX_OBJECT({ "caller", caller },
						     { "refusal", sbx_error_to_json(err) }));
	return sbx_reply(request,
			 SBX_OBJECT({ "caller", caller }, { "stands", sbx_json_of_flag(stands) }));
}

static int check(struct sbx_error *err)
{
	return sbx_settings_check(err) < 0 ? -1 : policy_refresh(err);
}

/* A broken policy stops calls, not the service: the operator can still look and revoke. */
static int start(struct sbx_error *err)
{
	return sbx_settings_check(err) < 0 ? -1 : tokens_open(err);
}

static int serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_route routes[] = {
		{ "decide", serve_decide },
		{ "token.create", token_create },
		{ "token.list", token_list },
		{ "token.revoke", token_revoke },
		{ 0 },
	};
	static const struct sbx_service service = { "authz", routes, .start = start,
						    .check = check };

	return sbx_service_run(&service, invocation, err);
}

static int mint(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON args = jv_copy(invocation->args);
	SBX_JSON ids = sbx_json_has(args, "computers") ? jv_array() : jv_invalid();
	SBX_JSON token = jv_invalid();

	if (sbx_client_egress_args(&args, err) < 0 || sbx_client_mount_args(&args, err) < 0)
		return -1;
	SBX_JSON_EACH(word, sbx_json_get(args, "computers")) {
		SBX_FREE char *id = sbx_client_resolve(sbx_json_as_text(word.value), err);

		if (!id)
			return -1;
		sbx_json_append(&ids, jv_string(id));
	}
	sbx_json_set(&args, "computers", jv_copy(ids));
	if (sbx_client_call(sbx_call_make("token", "create", NULL, jv_copy(args)), &token, err) < 0)
		return -1;
	if (sbx_json_flag(invocation->options, "json"))
		sbx_json_write(stdout, token);
	else
		puts(sbx_json_text(token, "token") ?: "");
	return 0;
}

static int list(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_client_list("token", invocation->args, "tokens", &rows, err) < 0)
		return -1;
	sbx_print_rows(rows, sbx_json_flag(invocation->options, "json"),
		       SBX_CHOICES("tokenId", "account", "taskId", "expiresAt", "manage",
				   "capabilities", "computers"));
	return 0;
}

static int revoke_tokens(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	jv args = jv_copy(invocation->args);

	if (invocation->count == sbx_json_has(args, "account"))
		sbx_usage_error("revoke takes either an ID or --account");
	if (invocation->count)
		sbx_json_set(&args, "tokenId", sbx_word(invocation->operands[0]));
	return sbx_client_call(sbx_call_make("token", "revoke", NULL, args), NULL, err);
}

static const struct sbx_command commands[] = {
	{ "token", NULL, "Mint a token, and print it. It is shown only this once.", mint,
	  .tool = "token", .action = "create", .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "ls", NULL, "List live tokens.", list, .tool = "token", .action = "list",
	  .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "revoke", "[ID]", "Revoke a token, by its id or itself, and those derived from it.",
	  revoke_tokens, 0, 1, "token", "revoke" },
	{ "check", NULL, "Decide the calls on stdin, and run none of them.", check_run,
	  .options = SBX_PARAMS({ "policy", SBX_PATH, "Try this file in place of etc/policy.jq.",
				  .option = "policy", .value = "FILE" }) },
	{ "invite", NULL, "this release does not enroll machines" },
	SBX_COMMAND_SERVE(serve),
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}

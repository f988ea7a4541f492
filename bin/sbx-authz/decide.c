/* The decision on one call: whose computer it is, what the caller may ask, and the policy. */
#include "authz.h"
#include "lib/id.h"
#include "lib/service/config.h"

static int check_owner(const struct sbx_action *action, jv caller, jv computer,
		       struct sbx_error *err)
{
	const char *id = sbx_json_text(computer, "computerId") ?: "";
	/* The operator sees and removes any computer. To use one, it mints its owner's token. */
	bool oversees = action->service && !action->owners && sbx_json_flag(caller, "operator");

	if (!sbx_equal(id, SBX_LOCAL) && !oversees &&
	    !sbx_equal(sbx_json_text(computer, "owner"), sbx_json_text(caller, "account")))
		return sbx_fail(err, SBX_NOT_OWNER, "computer %s belongs to another account", id);
	if (!sbx_caller_reaches(caller, computer))
		return sbx_fail(err, SBX_NOT_OWNER, "this token was not given computer %s", id);
	/* A rule given to it now would pass to whoever claims it. */
	if (sbx_equal(sbx_json_text(computer, "state"), "idle") &&
	    !sbx_equal(action->service, "spawn"))
		return sbx_fail(err, SBX_CONFLICT, "computer %s waits in a pool", id);
	return 0;
}

static int check_account(jv caller, jv args, struct sbx_error *err)
{
	const char *account = sbx_json_text(args, "account");

	if (account && !sbx_json_flag(caller, "operator") &&
	    !sbx_equal(account, sbx_json_text(caller, "account")))
		return sbx_fail(err, SBX_NOT_OWNER, "only the operator acts for another account");
	return 0;
}

static int check_capabilities(const struct sbx_action *action, jv caller, jv computer,
			      struct sbx_error *err)
{
	unsigned rights = ceiling_rights(caller);
	unsigned offered = sbx_capabilities_parse(sbx_json_get(computer, "capabilities"));

	if (action->service)
		return sbx_capabilities_check(
			action->needs, rights & (~SBX_CAP_ALL | action->needs),
			sbx_json_has(caller, "ceiling") ? "this token" : "this account", err);
	return sbx_capabilities_check(action->needs, offered & rights,
				      action->needs & ~offered ? "this computer" : "this token",
				      err);
}

/* To be lent part of a computer is not to be allowed to end it; nor is any loan to copy it. */
static int check_disposal(const struct sbx_action *action, jv caller, jv computer,
			  struct sbx_error *err)
{
	jv ceiling = sbx_json_get(caller, "ceiling");

	if (!action->disposes ||
	    (!action->owners && !sbx_json_has(ceiling, "computers") &&
	     !sbx_json_has(ceiling, "capabilities")) ||
	    sbx_json_contains(sbx_json_get(computer, "madeBy"), sbx_json_text(caller, "tokenId")))
		return 0;
	return sbx_capabilities_check(SBX_CAP_MANAGE, ceiling_rights(caller) & ~SBX_CAP_ALL,
				      "this token did not make it, and", err);
}

/* sbx-spawn holds a create to its template. This keeps it so afterwards. */
static int check_tie(const struct sbx_action *action, jv caller, struct sbx_error *err)
{
	if (!sbx_equal(action->action, "allow") || !jv_is_valid(sbx_tied_templates(caller)))
		return 0;
	return sbx_fail(
		err, SBX_PERMISSION_DENIED,
		"this account is tied to its templates, and only the operator widens their egress");
}

/* Raw CDP reaches every task's tabs, and the computer's files and ports. */
static int check_whole(const struct sbx_action *action, jv caller, jv computer,
		       struct sbx_error *err)
{
	if (!sbx_equal(action->tool, "cdp"))
		return 0;
	if (sbx_json_has(caller, "taskId"))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"it is for the owner of the whole computer, not for one task");
	return sbx_capabilities_check(
		sbx_capabilities_parse(sbx_json_get(computer, "capabilities")),
		ceiling_rights(caller), "it is for the owner of the whole computer, and this token",
		err);
}

static int check_policy(const struct sbx_action *action, jv call, jv caller, jv computer,
			struct sbx_error *err)
{
	bool is_operator = sbx_json_flag(caller, "operator");

	if ((action->rescue && is_operator) || !policy_present())
		return 0;

	SBX_JSON input =
		SBX_OBJECT({ "account", sbx_json_copy(caller, "account") },
			   { "taskId", sbx_json_copy(caller, "taskId") },
			   { "tokenId", sbx_json_copy(caller, "tokenId") },
			   { "operator", jv_bool(is_operator) }, { "computer", jv_copy(computer) });

	sbx_json_merge(&input, call);
	sbx_json_set(&input, "id", jv_invalid());
	return policy_judge(input, err);
}

int decide(const struct sbx_action *action, jv call, jv caller, jv computer, struct sbx_error *err)
{
	jv args = sbx_json_get(call, "args");

	if ((jv_is_valid(computer) && check_owner(action, caller, computer, err) < 0) ||
	    check_account(caller, args, err) < 0 ||
	    check_capabilities(action, caller, computer, err) < 0 ||
	    check_disposal(action, caller, computer, err) < 0 ||
	    check_whole(action, caller, computer, err) < 0 || check_tie(action, caller, err) < 0 ||
	    ceiling_check(action, caller, args, err) < 0 || reach_check(caller, args, err) < 0)
		return -1;
	return check_policy(action, call, caller, computer, err);
}

/* sbx-authz check: the decision as a filter. It asks no service, so its input says who calls. */
#include <pwd.h>

#include "authz.h"
#include "lib/limits.h"
#include "lib/paths.h"
#include "lib/service/config.h"

/* What the policy's input has beside a call's own members. */
/* clang-format off */
static const struct sbx_param facts[] = {
	{ "account", SBX_NAME },
	{ "taskId", SBX_NAME },
	{ "operator", SBX_BOOL },
	{ "tokenId", SBX_NAME },
	{ "ceiling", SBX_ANY },
	{ "computer", SBX_ANY },
};
/* clang-format on */

static bool any_refused;

static int decide_line(struct sbx_request *request, struct sbx_error *err)
{
	const struct passwd *user = getpwuid(geteuid());
	SBX_JSON raw = jv_copy(request->call);
	SBX_JSON caller = SBX_OBJECT({ "account", jv_string(user ? user->pw_name : "nobody") });
	SBX_JSON call = jv_invalid();
	SBX_JSON computer = jv_invalid();

	for (size_t i = 0; i < SBX_COUNT(facts); i++) {
		jv given = sbx_json_get(raw, facts[i].name), fact;

		if (!jv_is_valid(given))
			continue;
		if (facts[i].type == SBX_ANY && !sbx_json_is(given, JV_KIND_OBJECT))
			return sbx_fail(err, SBX_INVALID_REQUEST, "%s must be an object",
					facts[i].name);
		if (sbx_param_check(&facts[i], given, &fact, err) < 0)
			return -1;
		sbx_json_set(&caller, facts[i].name, fact);
		sbx_json_set(&raw, facts[i].name, jv_invalid());
	}
	if (sbx_call_check(raw, false, &request->action, &call, err) < 0)
		return -1;
	if (sbx_action_targeted(request->action)) {
		if (!sbx_json_has(call, "computerId"))
			return sbx_fail(err, SBX_TARGET_REQUIRED, "it needs a computerId");
		computer = SBX_OBJECT({ "computerId", sbx_json_copy(call, "computerId") },
				      { "owner", sbx_json_copy(caller, "account") },
				      { "capabilities", sbx_capabilities_list(SBX_CAP_ALL) });
		sbx_json_merge(&computer, sbx_json_get(caller, "computer"));
	}
	return decide(request->action, call, caller, computer, err);
}

static void on_line(struct sbx_request *request, const struct sbx_error *malformed)
{
	struct sbx_error err;

	if (!malformed && decide_line(request, &err) == 0) {
		sbx_reply(request, SBX_OBJECT({ "verdict", jv_string("allow") }));
		return;
	}
	any_refused = true;
	sbx_refuse(request, malformed ?: &err);
}

static void on_closed(struct sbx_session *session)
{
	(void)session;
	sbx_loop_stop();
}

int check_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_server server = {
		.line_max = SBX_CALL_MAX,
		.lines_only = true,
		.request = on_line,
		.closed = on_closed,
	};
	const char *path = sbx_json_text(invocation->options, "policy");

	if (path && access(path, R_OK) < 0)
		return sbx_fail_errno(err, "%s", path);
	if (path)
		policy_use(path);
	if (sbx_paths_find(err) < 0 || sbx_settings_check(err) < 0 || policy_refresh(err) < 0)
		return -1;
	sbx_server_attach(&server, STDIN_FILENO);
	sbx_loop_run();
	sbx_loop_settle();
	return any_refused;
}

/*
 * Where sbx-authz allows a call whatever its arguments, it says that the decision stands. A
 * client's next calls of that action on that computer then go by it, without asking, until anything
 * happens that could change it: a call about tokens, a change to the policy's file, or a second's
 * passing. The computer's state, the handles and the record are each call's own.
 */
#include "lib/file.h"
#include "lib/paths.h"
#include "route.h"

#define STANDS_MS SBX_SECONDS(1)

static uint64_t epoch = 1;

void grants_withdraw(void)
{
	epoch++;
}

uint64_t grants_epoch(void)
{
	static char *policy;
	static struct stat seen;

	if (!policy)
		policy = sbx_format("%s/policy.jq", sbx_paths.etc);
	if (sbx_file_changed(policy, &seen))
		grants_withdraw();
	return epoch;
}

/* NULL for a call that is not for a computer. */
static struct grant *slot_of(struct client *client, const struct call *call)
{
	size_t hash = (uintptr_t)call->action / sizeof(*call->action);

	if (!jv_is_valid(call->computer))
		return NULL;
	return &client->grants[(hash + (unsigned char)call->computer_id[0]) %
			       SBX_COUNT(client->grants)];
}

void grant_keep(struct client *client, const struct call *call, jv decision)
{
	int64_t life_ms = sbx_json_integer(call->caller, "expiresAt", INT64_MAX) - sbx_time_ms();
	struct grant *grant = slot_of(client, call);

	if (!grant || !sbx_json_flag(decision, "stands"))
		return;
	grant->action = call->action;
	snprintf(grant->computer_id, sizeof(grant->computer_id), "%s", call->computer_id);
	grant->epoch = call->epoch;
	grant->until_ms = sbx_uptime_ms() + SBX_MIN(life_ms, STANDS_MS);
	sbx_json_replace(&client->caller, jv_copy(call->caller));
}

bool grant_covers(struct client *client, const struct call *call)
{
	const struct grant *grant = slot_of(client, call);

	/* A call must not overtake an earlier one that still awaits its decision. */
	return grant && !client->undecided && grant->action == call->action &&
	       sbx_equal(grant->computer_id, call->computer_id) && grant->epoch == call->epoch &&
	       sbx_uptime_ms() < grant->until_ms;
}

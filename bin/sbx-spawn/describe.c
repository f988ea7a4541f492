/* What callers are told of a computer, with conditions in the form that Kubernetes gives them. */
#include "spawn.h"

static void add_condition(jv *conditions, jv before, const char *type, bool holds,
			  const char *reason, jv message)
{
	const char *status = holds ? "True" : "False";
	jv old = sbx_json_at(before, sbx_json_size(*conditions));

	sbx_json_append(conditions,
			SBX_OBJECT({ "type", jv_string(type) }, { "status", jv_string(status) },
				   { "reason", sbx_json_of_text(reason) }, { "message", message },
				   { "changedAt", sbx_equal(sbx_json_text(old, "status"), status)
							  ? sbx_json_copy(old, "changedAt")
							  : sbx_json_of_integer(sbx_time_ms()) }));
}

void conditions_update(jv *row)
{
	const char *state = sbx_json_text(*row, "state"), *reason = sbx_json_text(*row, "reason");
	const char *expired = sbx_json_text(*row, "expired");
	jv before = sbx_json_get(*row, "conditions"), ending = sbx_json_get(*row, "ending");
	bool finished = jv_is_valid(ending);
	bool suspended = sbx_equal(state, "paused") || (sbx_equal(state, "stopped") && !finished);
	jv now = jv_array();

	add_condition(&now, before, "Ready", sbx_equal(state, "running"), reason, jv_invalid());
	add_condition(&now, before, "Suspended", suspended, suspended ? reason : "NotSuspended",
		      jv_invalid());
	add_condition(&now, before, "Finished", finished,
		      sbx_json_text(ending, "reason") ?: "NotFinished",
		      sbx_json_copy(ending, "message"));
	add_condition(&now, before, "Expired", expired, expired ?: "NotExpired", jv_invalid());
	sbx_json_set(row, "conditions", now);
}

jv describe(jv row, jv caller)
{
	static const char *const shown[] = {
		"computerId", "name",  "state",	       "reason", "provider", "template",
		"image",      "owner", "capabilities", "labels", "limits",   "limitsUnenforced",
		"createdAt",  "pool",  "conditions",
	};
	jv description = jv_invalid(), plan = sbx_json_get(row, "plan");
	int64_t claim_us = sbx_json_integer(row, "claimUs", -1);

	if (!sbx_caller_reaches(caller, row))
		return description;
	for (size_t i = 0; i < SBX_COUNT(shown); i++)
		sbx_json_set(&description, shown[i],
			     sbx_json_or_null(sbx_json_copy(row, shown[i])));
	sbx_json_set(&description, "claimMs",
		     claim_us < 0 ? jv_null() : jv_number((double)claim_us / 1000));
	sbx_json_set(&description, "mounts", sbx_json_copy(plan, "mounts"));
	sbx_json_set(&description, "volumes", sbx_json_copy(plan, "volumes"));
	sbx_json_set(&description, "exitCode",
		     sbx_json_copy(sbx_json_get(row, "ending"), "exitCode"));
	sbx_json_set(&description, "diskMeasured", sbx_json_of_flag(row_flag(row, "diskMeasured")));
	sbx_json_set(&description, "overQuota", sbx_json_of_flag(row_flag(row, "overQuota")));
	lifetime_describe(sbx_json_get(row, "life"), &description);
	return description;
}

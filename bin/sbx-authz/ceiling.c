/* A token's ceiling: what it may ask, make and pass on. It only narrows. */
#include "authz.h"

unsigned ceiling_rights(jv caller)
{
	jv ceiling = sbx_json_get(caller, "ceiling"), named = sbx_json_get(ceiling, "capabilities");

	if (!jv_is_valid(ceiling))
		return SBX_CAP_ALL | SBX_CAP_CREATE | SBX_CAP_MANAGE |
		       (sbx_json_flag(caller, "operator") ? SBX_CAP_OPERATOR : 0);
	return (jv_is_valid(named) ? sbx_capabilities_parse(named) & SBX_CAP_ALL : SBX_CAP_ALL) |
	       (sbx_json_flag(ceiling, "create") ? SBX_CAP_CREATE : 0) |
	       (sbx_json_flag(ceiling, "manage") ? SBX_CAP_MANAGE : 0);
}

static int check_among(jv ceiling, const char *list, const char *asked, struct sbx_error *err)
{
	jv allowed = sbx_json_get(ceiling, list);

	if (!jv_is_valid(allowed) || sbx_json_contains(allowed, asked))
		return 0;
	return sbx_fail(err, SBX_PERMISSION_DENIED, "%s is not among this token's %s", asked, list);
}

static jv spell_all(jv ids)
{
	jv spelt = jv_is_valid(ids) ? jv_array() : jv_invalid();

	SBX_JSON_EACH(item, ids) {
		jv id = sbx_target_spell(item.value);

		if (jv_is_valid(id))
			sbx_json_append(&spelt, id);
	}
	return spelt;
}

static int check_derived(jv ceiling, jv args, struct sbx_error *err)
{
	const char *task = sbx_json_text(ceiling, "taskId");
	SBX_JSON computers = spell_all(sbx_json_get(args, "computers"));

	SBX_JSON_EACH(item, computers)
		if (check_among(ceiling, "computers", sbx_json_as_text(item.value), err) < 0)
			return -1;
	SBX_JSON_EACH(item, sbx_json_get(args, "templates"))
		if (check_among(ceiling, "templates", sbx_json_as_text(item.value), err) < 0)
			return -1;
	if (task && !sbx_equal(sbx_json_text(args, "taskId") ?: task, task))
		return sbx_fail(err, SBX_PERMISSION_DENIED, "this token is for the task %s alone",
				task);
	return 0;
}

/* A token never chooses a path of the host. Volumes hold what the account's other work left. */
static int check_mounts(jv ceiling, jv args, struct sbx_error *err)
{
	for (const char *const *list = SBX_CHOICES("mounts", "volumes"); *list; list++) {
		bool free_to_choose = sbx_equal(*list, "volumes") &&
				      sbx_json_flag(ceiling, "manage") &&
				      !sbx_json_has(ceiling, *list);

		SBX_JSON_EACH(item, sbx_json_get(args, *list))
			if (!free_to_choose && !sbx_json_contains(sbx_json_get(ceiling, *list),
								  sbx_json_as_text(item.value)))
				return sbx_fail(err, SBX_PERMISSION_DENIED,
						"%.200s is not among the %s that this token was "
						"minted with",
						sbx_json_as_text(item.value), *list);
	}
	return 0;
}

int ceiling_check(const struct sbx_action *action, jv caller, jv args, struct sbx_error *err)
{
	jv ceiling = sbx_json_get(caller, "ceiling");
	unsigned asked = sbx_capabilities_parse(sbx_json_get(args, "capabilities")) |
			 (sbx_json_flag(args, "create") ? SBX_CAP_CREATE : 0);

	if (sbx_json_has(args, "here"))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"\"here\" is for commands; in a call, give mounts");
	if (!jv_is_valid(ceiling) || !sbx_equal(action->action, "create"))
		return 0;
	if (check_mounts(ceiling, args, err) < 0)
		return -1;
	if (sbx_capabilities_check(asked, ceiling_rights(caller), "this token", err) < 0)
		return -1;
	for (size_t i = 0; i < SBX_COUNT(sbx_limit_names); i++) {
		double most = sbx_json_as_number(sbx_json_get(ceiling, sbx_limit_names[i]), 0x1p60);

		if (sbx_json_as_number(sbx_json_get(args, sbx_limit_names[i]), 0) > most)
			return sbx_fail(err, SBX_PERMISSION_DENIED,
					"this token allows %s of at most %.15g", sbx_limit_names[i],
					most);
	}
	if (sbx_equal(action->tool, "token"))
		return check_derived(ceiling, args, err);
	/* A pool brings its own template, which sbx-spawn checks. */
	if (!sbx_json_has(args, "template") && sbx_json_has(args, "warmpool"))
		return 0;
	return check_among(ceiling, "templates", sbx_json_text(args, "template") ?: "default", err);
}

jv ceiling_derive(jv caller, jv args)
{
	jv ceiling = jv_object();
	bool create = sbx_json_has(args, "create")
			      ? sbx_json_flag(args, "create")
			      : !sbx_json_has(args, "computers") &&
					ceiling_rights(caller) & SBX_CAP_CREATE;

	sbx_json_merge(&ceiling, sbx_json_get(caller, "ceiling"));
	sbx_json_merge(&ceiling, args);
	if (sbx_json_has(ceiling, "mounts"))
		sbx_json_set(&ceiling, "user", sbx_json_copy(caller, "user"));
	sbx_json_set(&ceiling, "account", jv_invalid());
	sbx_json_set(&ceiling, "ttlMs", jv_invalid());
	sbx_json_set(&ceiling, "create", jv_bool(create));
	sbx_json_set(&ceiling, "manage", jv_bool(sbx_json_flag(args, "manage")));
	if (sbx_json_has(args, "computers"))
		sbx_json_set(&ceiling, "computers", spell_all(sbx_json_get(args, "computers")));
	return ceiling;
}

/* computer.create: settles what is to be made, writes that down, and then has it made. */
#include "lib/service/config.h"
#include "lib/sock.h"
#include "spawn.h"

/* Options that this release takes with one value only, or with none. */
static const struct {
	const char *name, *only, *also;
} narrow_options[] = {
	{ "provider", "native" },
	{ "image", "host" },
	{ "warmpool", "none", "default" },
	{ "egress", "direct" },
	{ "runtime" },
	{ "mounts" },
	{ "here" },
	{ "volumes" },
	{ "disk" },
	{ "ttlMs" },

};

struct creation {
	struct computer *computer;
	char *holder;
	/* What the provider is to be asked for. */
	jv plan;
};

static int check_supported(const struct sbx_action *action, jv args, struct sbx_error *err)
{
	for (size_t i = 0; i < SBX_COUNT(narrow_options); i++) {
		const char *name = narrow_options[i].name, *given = sbx_json_text(args, name);
		const char *only = narrow_options[i].only;
		const struct sbx_param *param = action->params;

		if (!sbx_json_has(args, name) ||
		    (given && (sbx_equal(given, only) || sbx_equal(given, narrow_options[i].also))))
			continue;
		while (!sbx_equal(param->name, name))
			param++;
		if (only)
			return sbx_fail(err, SBX_UNSUPPORTED, "this release has only --%s %s",
					param->option, only);
		return sbx_fail(err, SBX_UNSUPPORTED, "this release does not have --%s",
				param->option);
	}
	return 0;
}

static int check_name(const char *name, const char *owner, struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();

	if (!name)
		return 0;
	if (sbx_uuid_valid(name) || sbx_equal(name, SBX_LOCAL))
		return sbx_fail(err, SBX_INVALID_REQUEST, "a name must not be a UUID or \"local\"");
	if (sbx_db_row(registry,
		       "SELECT computerId FROM computers WHERE owner = ? AND name = ? AND state != "
		       "'destroyed'",
		       SBX_VALUES(jv_string(owner), jv_string(name)), &row, err) < 0)
		return -1;
	return jv_is_valid(row)
		       ? sbx_fail(err, SBX_CONFLICT, "you have a computer named %s already", name)
		       : 0;
}

static int check_quota(const char *owner, struct sbx_error *err)
{
	int64_t most = sbx_quota(owner, "computers"), count = 0;
	const struct computer *computer;

	LIST_FOREACH(computer, &computers, link)
		count +=
			computer->metered && !computer->doomed && sbx_equal(computer->owner, owner);
	if (count >= most)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"%s has its quota of %d computers; remove one", owner, (int)most);
	if (disk_over_quota(owner))
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"%s is over its disk quota; delete files or remove a computer",
				owner);
	return 0;
}

/* Only a template's own limits may go unenforced, and only if it says so. */
static void plan_limits(jv *plan, jv template, jv args, jv ceiling)
{
	jv limits = jv_object(), required = jv_array();

	for (size_t i = 0; i < SBX_COUNT(sbx_limit_names); i++) {
		const char *name = sbx_limit_names[i];
		jv usual = sbx_json_get(sbx_json_get(template, "limits"), name);
		double most = sbx_json_as_number(sbx_json_get(ceiling, name), 0x1p60);
		double limit = sbx_json_as_number(sbx_json_get(args, name),
						  sbx_json_as_number(usual, most));

		if (limit == 0x1p60)
			continue;
		sbx_json_set(&limits, name, jv_number(SBX_MIN(limit, most)));
		if (sbx_json_has(args, name) || sbx_json_has(ceiling, name) ||
		    sbx_json_has(sbx_json_get(template, "required"), name))
			sbx_json_append(&required, jv_string(name));
	}
	sbx_json_set(plan, "limits", limits);
	sbx_json_set(plan, "required", required);
}

/* What the provider is asked for. */
static jv make_plan(const struct computer *computer, jv template, jv args, jv ceiling)
{
	unsigned capabilities = sbx_capabilities_parse(
		sbx_json_get(sbx_json_has(args, "capabilities") ? args : template, "capabilities"));
	jv env = jv_object(), plan;

	if (sbx_json_has(ceiling, "capabilities"))
		capabilities &= sbx_capabilities_parse(sbx_json_get(ceiling, "capabilities"));
	sbx_json_merge(&env, sbx_json_get(template, "env"));
	sbx_json_merge(&env, sbx_json_get(args, "env"));
	SBX_JSON_EACH(secret, sbx_json_get(args, "secretValues"))
		sbx_json_set(&env, secret.key, jv_invalid());
	plan = SBX_OBJECT({ "op", jv_string("create") }, { "computerId", jv_string(computer->id) },
			  { "slot", jv_number(computer->slot) },
			  { "capabilities", sbx_capabilities_list(capabilities) }, { "env", env });
	plan_limits(&plan, template, args, ceiling);
	return plan;
}

static int record_intent(const struct creation *creation, const struct sbx_request *request,
			 jv plan, struct sbx_error *err)
{
	const struct computer *computer = creation->computer;
	SBX_FREE char *key = sbx_call_key(request->call);
	jv args = request->args;

	return sbx_db_run(
		registry,
		"INSERT INTO computers (computerId, name, state, provider, template, owner,"
		" capabilities, labels, env, madeBy, holder, metered, slot, callKey, fingerprint,"
		" createdAt, taskId, opened) VALUES (?, ?, 'starting', ?, coalesce(?, 'default'),"
		" ?, ?, coalesce(?, '{}'), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		SBX_VALUES(jv_string(computer->id), sbx_json_copy(args, "name"),
			   jv_string(computer->provider), sbx_json_copy(args, "template"),
			   jv_string(computer->owner), sbx_json_copy(plan, "capabilities"),
			   sbx_json_copy(args, "labels"),
			   creation->holder ? jv_null() : sbx_json_copy(plan, "env"),
			   sbx_json_copy(request->caller, "chain"),
			   sbx_json_of_text(creation->holder), jv_bool(computer->metered),
			   jv_number(computer->slot), sbx_json_of_text(key),
			   key ? sbx_json_of_integer((int64_t)sbx_call_fingerprint(request->call))
			       : jv_null(),
			   sbx_json_of_integer(sbx_time_ms()),
			   sbx_json_copy(request->caller, "taskId"), jv_bool(computer->opened)),
		NULL, err);
}

static int finish(struct creation *creation, jv reply, jv *description, struct sbx_error *err)
{
	struct computer *computer = creation->computer;
	jv made;

	if (sbx_reply_open(reply, &made, err) < 0)
		return -1;
	if (computer->doomed)
		return sbx_fail(err, SBX_COMPUTER_DESTROYED, "it was removed while it started");
	/* Last: once it is running, the router may send it calls. */
	if (computer_adopt(computer, creation->holder, err) < 0 ||
	    sbx_db_run(registry,
		       "UPDATE computers SET state = 'running', limits = ?, limitsUnenforced = ? "
		       "WHERE computerId = ?",
		       SBX_VALUES(sbx_json_copy(made, "limits"),
				  sbx_json_copy(made, "limitsUnenforced"), jv_string(computer->id)),
		       NULL, err) < 0 ||
	    registry_describe(computer->id, description, err) < 0)
		return -1;
	sbx_json_set(description, "warning", sbx_json_take(&computer->warning));
	return 0;
}

static void creation_free(struct creation *creation)
{
	jv_free(creation->plan);
	free(creation->holder);
	free(creation);
}

static void on_made(void *data, jv reply)
{
	struct creation *creation = data;
	struct computer *computer = creation->computer;
	struct sbx_error err;
	jv description;

	computer->busy = false;
	if (finish(creation, reply, &description, &err) == 0) {
		waiters_answer(&computer->creators, sbx_reply_ok(description));
	} else {
		waiters_answer(&computer->creators, sbx_reply_error(&err));
		if (computer_destroy(computer, &err) < 0)
			sbx_report(&err);
	}
	creation_free(creation);
}

/* The placeholders of secrets take the place of any variable of their name. */
static void on_opened(void *data, jv reply)
{
	struct creation *creation = data;
	jv opened = sbx_json_get(reply, "result"), env;

	if (!sbx_json_flag(reply, "ok")) {
		on_made(creation, reply);
		return;
	}
	env = sbx_json_copy(creation->plan, "env");
	sbx_json_merge(&env, sbx_json_get(opened, "env"));
	sbx_json_set(&creation->plan, "env", env);
	sbx_json_set(&creation->plan, "trust", sbx_json_copy(opened, "trust"));
	sbx_json_set(&creation->plan, "capture", jv_true());
	provider_ask(creation->computer->provider, jv_copy(creation->plan), on_made, creation);
}

/* Returns 1 if the key has made a computer, or is making one, and the request is seen to. */
static int repeat(struct sbx_request *request, struct sbx_error *err)
{
	SBX_FREE char *key = sbx_call_key(request->call);
	SBX_JSON row = jv_invalid();
	struct computer *computer;
	jv description;

	if (key &&
	    sbx_db_row(registry,
		       "SELECT computerId, fingerprint, madeBy FROM computers WHERE callKey = ?",
		       SBX_VALUES(jv_string(key)), &row, err) < 0)
		return -1;
	if (!jv_is_valid(row))
		return 0;
	if (sbx_json_integer(row, "fingerprint", 0) !=
		    (int64_t)sbx_call_fingerprint(request->call) ||
	    !sbx_caller_reaches(request->caller, row))
		return sbx_fail(err, SBX_CONFLICT,
				"this key was used for another call; use a new one");
	computer = computer_find(sbx_json_text(row, "computerId"));
	if (computer && !SLIST_EMPTY(&computer->creators)) {
		waiters_add(&computer->creators, request);
		return 1;
	}
	if (registry_describe(sbx_json_text(row, "computerId"), &description, err) < 0)
		return -1;
	sbx_reply(request, description);
	return 1;
}

static int begin(struct sbx_request *request, jv template, jv warning, const char *holder,
		 struct sbx_error *err)
{
	struct creation *creation = SBX_NEW(struct creation);
	char id[SBX_UUID_SIZE];

	sbx_uuid_make(id);

	struct computer *computer =
		computer_new(id, "native", sbx_json_text(request->caller, "account"), -1);
	SBX_JSON plan = make_plan(computer, template, request->args,
				  sbx_json_get(request->caller, "ceiling"));

	SBX_JSON opening = egress_opening(id, template, request->args);

	computer->metered = !sbx_json_flag(request->caller, "operator");
	computer->warning = jv_copy(warning);
	computer->opened = jv_is_valid(opening);
	*creation =
		(struct creation){ computer, holder ? sbx_strdup(holder) : NULL, jv_copy(plan) };
	if (record_intent(creation, request, plan, err) < 0) {
		computer_free(computer);
		creation_free(creation);
		return -1;
	}
	computer->busy = true;
	waiters_add(&computer->creators, request);
	if (computer->opened)
		egress_ask(jv_copy(opening), on_opened, creation);
	else
		provider_ask(computer->provider, jv_copy(plan), on_made, creation);
	return 0;
}

int computer_create(struct sbx_request *request, struct sbx_error *err)
{
	const char *owner = sbx_json_text(request->caller, "account") ?: "";
	bool ephemeral = sbx_json_flag(request->args, "ephemeral");
	SBX_FREE char *holder =
		ephemeral ? sbx_process_mark((pid_t)sbx_json_integer(request->caller, "pid", 0))
			  : NULL;
	SBX_JSON warning = jv_invalid();
	int repeated = repeat(request, err);
	jv template;

	if (repeated)
		return SBX_MIN(repeated, 0);
	if (ephemeral && !holder)
		return sbx_fail(
			err, SBX_UNSUPPORTED,
			"sbx-spawn cannot see the calling process, to end the computer with it");
	if (check_supported(request->action, request->args, err) < 0 ||
	    template_find(sbx_json_text(request->args, "template") ?: "default", &template,
			  &warning, err) < 0 ||
	    check_name(sbx_json_text(request->args, "name"), owner, err) < 0 ||
	    (!sbx_json_flag(request->caller, "operator") && check_quota(owner, err) < 0))
		return -1;
	return begin(request, template, warning, holder, err);
}

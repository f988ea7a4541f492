/* Volumes: folders of an account's, made at their first use, that only volume.remove deletes. */
#include "spawn.h"

#define VOLUMES_MAX 1024

/* "ACCOUNT/NAME" of those that are being deleted. */
static jv doomed;

int volumes_enter(jv plan, struct sbx_error *err)
{
	const char *account = sbx_json_text(plan, "account");

	SBX_JSON_EACH(volume, sbx_json_get(plan, "volumes")) {
		const char *name = sbx_json_text(volume.value, "name");
		SBX_FREE char *key = sbx_format("%s/%s", account, name);
		SBX_JSON row = jv_invalid();

		if (sbx_json_has(doomed, key))
			return sbx_fail(err, SBX_CONFLICT, "volume %s is being deleted", name);
		if (sbx_db_row(registry,
			       "SELECT count(*) AS others FROM volumes WHERE account = ? AND name "
			       "!= ?",
			       SBX_VALUES(jv_string(account), jv_string(name)), &row, err) < 0)
			return -1;
		if (sbx_json_integer(row, "others", 0) >= VOLUMES_MAX)
			return sbx_fail(err, SBX_LIMIT_EXCEEDED, "%s has %d volumes already",
					account, VOLUMES_MAX);
		if (sbx_db_run(registry,
			       "INSERT OR IGNORE INTO volumes (account, name, createdAt) VALUES "
			       "(?, ?, ?)",
			       SBX_VALUES(jv_string(account), jv_string(name),
					  sbx_json_of_integer(sbx_time_ms())),
			       NULL, err) < 0)
			return -1;
	}
	return 0;
}

static jv users_of(const char *account, const char *name)
{
	const struct computer *computer;
	jv ids = jv_array();

	LIST_FOREACH(computer, &computers, link)
		SBX_JSON_EACH(volume, computer_planned(computer, "volumes"))
			if (sbx_equal(computer_owner(computer), account) &&
			    !computer_is(computer, "destroyed") &&
			    sbx_equal(sbx_json_text(volume.value, "name"), name))
				sbx_json_append(&ids, jv_string(computer->id));
	return ids;
}

static jv describe_volume(jv row, jv caller)
{
	(void)caller;
	return SBX_OBJECT({ "name", sbx_json_copy(row, "name") },
			  { "account", sbx_json_copy(row, "account") },
			  { "createdAt", sbx_json_copy(row, "createdAt") },
			  { "computers",
			    users_of(sbx_json_text(row, "account"), sbx_json_text(row, "name")) });
}

int volume_list(struct sbx_request *request, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(registry,
		       "SELECT * FROM volumes WHERE seq > ? AND (? OR account = ?) " SBX_PAGE_SQL,
		       SBX_VALUES(sbx_json_of_integer(sbx_json_integer(request->args, "cursor", 0)),
				  jv_bool(sbx_json_flag(request->caller, "operator")),
				  sbx_json_copy(request->caller, "account")),
		       &rows, err) < 0)
		return -1;
	return sbx_reply(request, sbx_page(rows, "volumes", describe_volume, request->caller));
}

static const char *account_named(const struct sbx_request *request)
{
	return sbx_json_text(request->args, "account") ?: sbx_json_text(request->caller, "account");
}

/* Its row goes last, so that a deletion that was cut short can be asked for again. */
static void on_deleted(void *data, jv reply)
{
	struct sbx_request *request = data;
	const char *account = account_named(request), *name = sbx_json_text(request->args, "name");
	SBX_FREE char *key = sbx_format("%s/%s", account, name);
	struct sbx_error err;

	sbx_json_set(&doomed, key, jv_invalid());
	if (sbx_json_flag(reply, "ok") &&
	    sbx_db_run(registry, "DELETE FROM volumes WHERE account = ? AND name = ?",
		       SBX_VALUES(jv_string(account), jv_string(name)), NULL, &err) < 0)
		sbx_refuse(request, &err);
	else
		request_replied(request, reply);
}

int volume_remove(struct sbx_request *request, struct sbx_error *err)
{
	const char *account = account_named(request), *name = sbx_json_text(request->args, "name");
	SBX_FREE char *key = sbx_format("%s/%s", account, name);
	SBX_JSON users = users_of(account, name);
	SBX_JSON row = jv_invalid();

	if (sbx_db_row(registry, "SELECT seq FROM volumes WHERE account = ? AND name = ?",
		       SBX_VALUES(jv_string(account), jv_string(name)), &row, err) < 0)
		return -1;
	if (!jv_is_valid(row) || sbx_json_has(doomed, key))
		return sbx_fail(err, SBX_NOT_FOUND, "there is no volume %s", name);
	if (sbx_json_size(users))
		return sbx_fail(err, SBX_CONFLICT,
				"computer %s has volume %s; remove that, or its pool, first",
				sbx_json_as_text(sbx_json_at(users, 0)), name);
	sbx_json_set(&doomed, key, jv_true());
	provider_ask("native",
		     SBX_OBJECT({ "op", jv_string("removeVolume") },
				{ "account", jv_string(account) }, { "name", jv_string(name) }),
		     on_deleted, request);
	return 0;
}

/* Finds the computer that a call names, in sbx-spawn's database. Nothing is ever chosen for it. */
#include "lib/paths.h"
#include "lib/service/db.h"
#include "route.h"

#define LOCAL_CAPABILITIES (SBX_CAP_SHELL | SBX_CAP_FILE | SBX_CAP_PORT)

/* The last row is kept for as long as the database has not been written. */
static int look_up(const char *id, jv *computer, struct sbx_error *err)
{
	static struct sbx_db *db;
	static jv last;
	int changed;

	if (!db)
		db = sbx_db_open("spawn", NULL, err);
	changed = db ? sbx_db_changed(db, err) : -1;
	if (changed || !sbx_equal(sbx_json_text(last, "computerId"), id))
		sbx_json_free(&last);
	if (changed < 0 ||
	    (!jv_is_valid(last) && sbx_db_row(db, "SELECT * FROM routing WHERE computerId = ?",
					      SBX_VALUES(jv_string(id)), &last, err) < 0))
		return -1;
	*computer = jv_copy(last);
	return 0;
}

static bool provider_exists(const char *provider)
{
	static jv found;
	SBX_FREE char *name = NULL;
	SBX_FREE char *path = NULL;

	if (sbx_json_flag(found, provider))
		return true;
	name = sbx_format("provider-%s", provider);
	path = sbx_program_path(name);
	if (access(path, X_OK) < 0)
		return false;
	sbx_json_set(&found, provider, jv_true());
	return true;
}

static int check_state(const struct sbx_action *action, const char *id, jv computer,
		       struct sbx_error *err)
{
	const char *state = sbx_json_text(computer, "state") ?: "";
	const char *provider = sbx_json_text(computer, "provider") ?: "";

	if (sbx_equal(state, "destroyed"))
		return sbx_fail(err, SBX_COMPUTER_DESTROYED, "computer %s has been removed", id);
	if (sbx_equal(state, "revoked"))
		return sbx_fail(err, SBX_COMPUTER_REVOKED, "computer %s has been revoked", id);
	if (!sbx_equal(state, "running"))
		return target_offline(id, state, err);
	if (!provider_exists(provider))
		return sbx_fail(err, SBX_PROVIDER_MISSING, "provider-%s is not installed",
				provider);
	if (sbx_json_integer(computer, "overQuota", 0) && !action->frugal)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"the computer is over its disk limit, or the account over its disk "
				"quota; delete files or remove a computer");
	return 0;
}

int target_offline(const char *id, const char *state, struct sbx_error *err)
{
	sbx_error_set(err, SBX_COMPUTER_OFFLINE, "computer %s is not running; its state is %s", id,
		      state);
	snprintf(err->state, sizeof(err->state), "%s", state);
	return -1;
}

int target_find(const struct sbx_action *action, const char *id, bool allow_local, jv *computer,
		struct sbx_error *err)
{
	if (!sbx_action_targeted(action))
		return 0;
	if (!id)
		return sbx_fail(err, SBX_TARGET_REQUIRED,
				"it needs a computerId; make a computer with sbx-spawn create");
	if (sbx_equal(id, SBX_LOCAL) && !allow_local)
		return sbx_fail(err, SBX_LOCAL_DISABLED,
				"\"local\" is the caller's own machine, and needs --allow-local");
	if (sbx_equal(id, SBX_LOCAL) && !action->service) {
		*computer =
			SBX_OBJECT({ "computerId", jv_string(id) }, { "provider", jv_string(id) },
				   { "capabilities", sbx_capabilities_list(LOCAL_CAPABILITIES) });
		return 0;
	}
	if (sbx_uuid_valid(id) && look_up(id, computer, err) < 0)
		return sbx_wrap(err, "look the computer up");
	if (!jv_is_valid(*computer))
		return sbx_fail(err, SBX_COMPUTER_NOT_FOUND,
				"there is no computer \"%.64s\"; sbx-spawn ls lists their ids", id);
	return action->service ? 0 : check_state(action, id, *computer, err);
}

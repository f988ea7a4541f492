/*
 * The database of computers. A row is written before anything is made, and keeps its slot until
 * nothing is left on the host: so after a crash, the rows with a slot are all there is to look at.
 */
#include "spawn.h"

/* clang-format off */
static const char *const migrations[] = {
	"CREATE TABLE computers ("
	" seq INTEGER PRIMARY KEY, computerId TEXT NOT NULL UNIQUE, name TEXT, state TEXT NOT NULL,"
	" provider TEXT NOT NULL, template TEXT NOT NULL, owner TEXT NOT NULL,"
	" capabilities JSON_TEXT NOT NULL, labels JSON_TEXT NOT NULL, env JSON_TEXT,"
	" limits JSON_TEXT, limitsUnenforced JSON_TEXT, madeBy JSON_TEXT, holder TEXT,"
	" metered INTEGER NOT NULL, overQuota INTEGER, slot INTEGER, callKey TEXT,"
	" fingerprint INTEGER, createdAt INTEGER NOT NULL, destroyedAt INTEGER);"
	"CREATE UNIQUE INDEX computers_by_name ON computers (owner, name)"
	" WHERE name IS NOT NULL AND state != 'destroyed';"
	"CREATE INDEX computers_by_key ON computers (callKey) WHERE callKey IS NOT NULL;"
	"CREATE INDEX computers_present ON computers (seq) WHERE slot IS NOT NULL;"
	/* All that sbx-route reads. */
	"CREATE VIEW routing AS SELECT computerId, name, state, provider, template, owner,"
	" capabilities, labels, madeBy, overQuota FROM computers",

	"ALTER TABLE computers ADD COLUMN taskId TEXT;"
	"ALTER TABLE computers ADD COLUMN opened INTEGER;"
	/* All that sbx-egressd reads. */
	"CREATE VIEW egress AS SELECT computerId, owner, taskId, madeBy ->> '$[#-1]' AS tokenId,"
	" metered FROM computers WHERE slot IS NOT NULL",
	NULL,
};
/* clang-format on */

struct sbx_db *registry;

int registry_open(struct sbx_error *err)
{
	registry = sbx_db_open("spawn", migrations, err);
	/* A removed computer's variables may have been secret. */
	return registry ? sbx_db_run(registry, "PRAGMA secure_delete = FAST", SBX_NO_VALUES, NULL,
				     err)
			: -1;
}

int registry_set_state(const char *id, const char *state, struct sbx_error *err)
{
	return sbx_db_run(
		registry,
		"UPDATE computers SET state = ? WHERE computerId = ? AND state != 'destroyed'",
		SBX_VALUES(jv_string(state), jv_string(id)), NULL, err);
}

static jv describe(jv row, jv caller)
{
	static const char *const shown[] = {
		"computerId",	"name",	  "state",  "provider",		"template",  "owner",
		"capabilities", "labels", "limits", "limitsUnenforced", "createdAt",
	};
	jv description = jv_invalid();

	if (!sbx_caller_reaches(caller, row))
		return description;
	for (size_t i = 0; i < SBX_COUNT(shown); i++)
		sbx_json_set(&description, shown[i],
			     sbx_json_or_null(sbx_json_copy(row, shown[i])));
	sbx_json_set(&description, "overQuota",
		     sbx_json_of_flag(sbx_json_integer(row, "overQuota", 0)));
	return description;
}

int registry_describe(const char *id, jv *description, struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();

	if (sbx_db_row(registry, "SELECT * FROM computers WHERE computerId = ?",
		       SBX_VALUES(jv_string(id)), &row, err) < 0)
		return -1;
	*description = jv_is_valid(row) ? describe(row, jv_invalid()) : jv_invalid();
	return jv_is_valid(row)
		       ? 0
		       : sbx_fail(err, SBX_COMPUTER_NOT_FOUND, "there is no computer %s", id);
}

int computer_show(struct sbx_request *request, struct sbx_error *err)
{
	jv description;

	if (registry_describe(sbx_json_text(request->call, "computerId") ?: "", &description, err) <
	    0)
		return -1;
	return sbx_reply(request, description);
}

/* Names are each account's own, so a name finds only the caller's, even for the operator. */
int computer_list(struct sbx_request *request, struct sbx_error *err)
{
	bool everyones =
		sbx_json_flag(request->caller, "operator") && !sbx_json_has(request->args, "name");
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(registry,
		       "SELECT * FROM computers INDEXED BY computers_present WHERE slot IS NOT NULL"
		       " AND state != 'destroyed' AND seq > ?1 AND (?2 OR owner = ?3) AND (?4 IS "
		       "NULL OR name = ?4)"
		       " AND NOT EXISTS (SELECT key, value FROM json_each(?5) EXCEPT SELECT key, "
		       "value FROM json_each(labels)) " SBX_PAGE_SQL,
		       SBX_VALUES(sbx_json_of_integer(sbx_json_integer(request->args, "cursor", 0)),
				  jv_bool(everyones), sbx_json_copy(request->caller, "account"),
				  sbx_json_copy(request->args, "name"),
				  sbx_json_copy(request->args, "labels")),
		       &rows, err) < 0)
		return -1;
	return sbx_reply(request, sbx_page(rows, "computers", describe, request->caller));
}

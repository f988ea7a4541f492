/*
 * The database of computers. A row is written before anything is made, and keeps its slot until
 * nothing is left on the host: so after a crash, the rows with a slot are all there is to look at.
 */
#include "lib/service/once.h"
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

	"ALTER TABLE computers ADD COLUMN plan JSON_TEXT;"
	"ALTER TABLE computers ADD COLUMN life JSON_TEXT;"
	"ALTER TABLE computers ADD COLUMN image TEXT;"
	"ALTER TABLE computers ADD COLUMN reason TEXT;"
	"ALTER TABLE computers ADD COLUMN conditions JSON_TEXT;"
	/* How it finished, and the reason for its expiry. */
	"ALTER TABLE computers ADD COLUMN ending JSON_TEXT;"
	"ALTER TABLE computers ADD COLUMN expired TEXT;"
	/* What a restart must finish or undo, and the layer of a snapshot that is being made. */
	"ALTER TABLE computers ADD COLUMN pending TEXT;"
	"ALTER TABLE computers ADD COLUMN layer TEXT;"
	"ALTER TABLE computers ADD COLUMN boot TEXT;"
	"ALTER TABLE computers ADD COLUMN diskMeasured INTEGER;"
	/* Its pool; and until it is claimed, a fingerprint of what it was made from. */
	"ALTER TABLE computers ADD COLUMN pool TEXT;"
	"ALTER TABLE computers ADD COLUMN shape INTEGER;"
	"ALTER TABLE computers ADD COLUMN claimUs INTEGER;"
	"UPDATE computers SET image = 'host', plan = json_object('capabilities', json(capabilities),"
	" 'env', json(env), 'limits', json(limits), 'slot', slot, 'computerId', computerId);"
	"ALTER TABLE computers DROP COLUMN env;"
	"CREATE TABLE pools (owner TEXT NOT NULL, name TEXT NOT NULL, settings JSON_TEXT NOT NULL,"
	" PRIMARY KEY (owner, name));"
	"CREATE TABLE volumes (seq INTEGER PRIMARY KEY AUTOINCREMENT, account TEXT NOT NULL,"
	" name TEXT NOT NULL, createdAt INTEGER NOT NULL, UNIQUE (account, name));"
	SBX_ONCE_SCHEMA ";"
	/* All that sbx-image reads. */
	"CREATE VIEW layers AS SELECT value AS layer FROM computers, json_each(plan, '$.layers')"
	" WHERE slot IS NOT NULL UNION SELECT layer FROM computers"
	" WHERE slot IS NOT NULL AND layer IS NOT NULL",
	NULL,
};

static const char *const columns[] = {
	"computerId", "name", "state", "provider", "template", "owner", "capabilities", "labels",
	"limits", "limitsUnenforced", "madeBy", "holder", "metered", "overQuota", "slot", "callKey",
	"fingerprint", "createdAt", "destroyedAt", "taskId", "opened", "plan", "life", "image",
	"reason", "conditions", "ending", "expired", "pending", "layer", "boot", "diskMeasured",
	"pool", "shape", "claimUs",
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

static char *write_statement(void)
{
	SBX_BUF names = { 0 };
	SBX_BUF values = { 0 };

	for (size_t i = 0; i < SBX_COUNT(columns); i++) {
		SBX_FREE char *value = sbx_format(",?%zu", i + 1);

		sbx_buf_add_text(&names, ",");
		sbx_buf_add_text(&names, columns[i]);
		sbx_buf_add_text(&values, value);
	}
	sbx_buf_text(&names);
	sbx_buf_text(&values);
	/* All but the first are set again. */
	return sbx_format(
		"INSERT INTO computers (%s) VALUES (%s) ON CONFLICT (computerId) DO UPDATE"
		" SET (%s) = (%s)",
		names.data + 1, values.data + 1, strchr(names.data + 1, ',') + 1,
		strchr(values.data + 1, ',') + 1);
}

int registry_write(jv row, struct sbx_error *err)
{
	static const char *sql;
	SBX_JSON stored = jv_copy(row);
	jv values = jv_array();

	/* One that will not start again has no need of its variables, which may be secret. */
	if (sbx_json_has(row, "holder") || sbx_json_has(row, "destroyedAt")) {
		jv plan = sbx_json_copy(row, "plan");

		sbx_json_set(&plan, "env", jv_invalid());
		sbx_json_set(&stored, "plan", plan);
	}
	for (size_t i = 0; i < SBX_COUNT(columns); i++)
		sbx_json_append(&values, sbx_json_copy(stored, columns[i]));
	sql = sql ?: write_statement();
	return sbx_db_run(registry, sql, values, NULL, err);
}

int computer_show(struct sbx_request *request, struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();

	if (sbx_db_row(registry, "SELECT * FROM computers WHERE computerId = ?",
		       SBX_VALUES(sbx_json_copy(request->call, "computerId")), &row, err) < 0)
		return -1;
	if (!jv_is_valid(row))
		return sbx_fail(err, SBX_COMPUTER_NOT_FOUND, "there is no such computer");
	return sbx_reply(request, describe(row, jv_invalid()));
}

/* Names are each account's own, so a name finds only the caller's, even for the operator. */
int computer_list(struct sbx_request *request, struct sbx_error *err)
{
	bool everyones =
		sbx_json_flag(request->caller, "operator") && !sbx_json_has(request->args, "name");
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(registry,
		       "SELECT * FROM computers INDEXED BY computers_present WHERE slot IS NOT NULL"
		       " AND state != 'destroyed' AND shape IS NULL AND seq > ?1 AND (?2 OR owner "
		       "= ?3) AND (?4 IS "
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

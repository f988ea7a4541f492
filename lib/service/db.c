/* SQLite behind a few calls. Values are always bound, never pasted into SQL. */
#include "lib/service/db.h"

#include <sqlite3.h>

#include "lib/paths.h"

#define BUSY_MS 1000
#define PAGE_BYTES SBX_KIB(256)

struct statement {
	SLIST_ENTRY(statement) link;
	const char *sql;
	sqlite3_stmt *prepared;
};

struct sbx_db {
	sqlite3 *handle;
	char *path;
	int64_t version;
	SLIST_HEAD(, statement) statements;
};

static int db_fail(struct sbx_db *db, struct sbx_error *err)
{
	int code = sqlite3_errcode(db->handle);

	return sbx_fail(err,
			code == SQLITE_FULL	    ? SBX_LIMIT_EXCEEDED
			: code == SQLITE_CONSTRAINT ? SBX_CONFLICT
						    : SBX_INTERNAL,
			"%s: %s", db->path, sqlite3_errmsg(db->handle));
}

jv sbx_db_values(const jv *values, size_t count)
{
	jv array = jv_array();

	for (size_t i = 0; i < count; i++)
		sbx_json_append(&array, values[i]);
	return array;
}

static sqlite3_stmt *prepare(struct sbx_db *db, const char *sql)
{
	struct statement *statement;
	sqlite3_stmt *prepared;

	SLIST_FOREACH(statement, &db->statements, link)
		if (statement->sql == sql)
			return statement->prepared;
	if (sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, NULL))
		return NULL;
	statement = SBX_NEW(struct statement);
	*statement = (struct statement){ .sql = sql, .prepared = prepared };
	SLIST_INSERT_HEAD(&db->statements, statement, link);
	return prepared;
}

static int bind_value(sqlite3_stmt *statement, int index, jv value)
{
	SBX_BUF text = { 0 };

	switch (jv_get_kind(value)) {
	case JV_KIND_NULL:
		return sqlite3_bind_null(statement, index);
	case JV_KIND_TRUE:
	case JV_KIND_FALSE:
		return sqlite3_bind_int(statement, index, sbx_json_is(value, JV_KIND_TRUE));
	case JV_KIND_NUMBER:
		return sqlite3_bind_int64(statement, index, (int64_t)sbx_json_as_number(value, 0));
	case JV_KIND_STRING:
		return sqlite3_bind_text(statement, index, sbx_json_as_text(value),
					 (int)sbx_json_size(value), SQLITE_STATIC);
	default:
		sbx_json_print(&text, value);
		return sqlite3_bind_text(statement, index, text.data, (int)text.size,
					 SQLITE_TRANSIENT);
	}
}

static int read_row(sqlite3_stmt *statement, jv *row, struct sbx_error *err)
{
	for (int i = 0; i < sqlite3_column_count(statement); i++) {
		int type = sqlite3_column_type(statement, i);
		jv value;

		if (type == SQLITE_NULL)
			continue;
		if (type == SQLITE_INTEGER) {
			value = sbx_json_of_integer(sqlite3_column_int64(statement, i));
		} else {
			const char *text = (const char *)sqlite3_column_text(statement, i) ?: "";
			int size = sqlite3_column_bytes(statement, i);

			if (!sbx_equal(sqlite3_column_decltype(statement, i), "JSON_TEXT"))
				value = jv_string_sized(text, size);
			else if (sbx_json_parse(text, (size_t)size, &value, err) < 0)
				return sbx_fail(err, SBX_INTERNAL, "a stored row is damaged");
		}
		sbx_json_set(row, sqlite3_column_name(statement, i), value);
	}
	return 0;
}

static int execute(struct sbx_db *db, sqlite3_stmt *statement, jv params, jv *rows,
		   struct sbx_error *err)
{
	int status;

	SBX_JSON_EACH(param, params)
		if (bind_value(statement, param.position + 1, param.value) != SQLITE_OK)
			return db_fail(db, err);
	while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
		SBX_JSON row = jv_object();

		if (read_row(statement, &row, err) < 0)
			return sbx_wrap(err, "%s", db->path);
		sbx_json_append(rows, sbx_json_take(&row));
	}
	return status == SQLITE_DONE ? 0 : db_fail(db, err);
}

int sbx_db_run(struct sbx_db *db, const char *sql, jv params, jv *rows, struct sbx_error *err)
{
	SBX_JSON values = params;
	SBX_JSON found = jv_invalid();
	sqlite3_stmt *statement = prepare(db, sql);
	int status;

	if (!statement)
		return db_fail(db, err);
	status = execute(db, statement, values, &found, err);
	sqlite3_reset(statement);
	sqlite3_clear_bindings(statement);
	if (status == 0 && rows)
		*rows = jv_is_valid(found) ? sbx_json_take(&found) : jv_array();
	return status;
}

int sbx_db_row(struct sbx_db *db, const char *sql, jv params, jv *row, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(db, sql, params, &rows, err) < 0)
		return -1;
	*row = jv_copy(sbx_json_at(rows, 0));
	return 0;
}

int sbx_db_run_texts(struct sbx_db *db, const char *sql, int64_t number, const char *const *texts,
		     struct sbx_error *err)
{
	sqlite3_stmt *statement = prepare(db, sql);

	if (statement)
		sqlite3_bind_int64(statement, 1, number);
	for (int i = 0; statement && texts[i]; i++)
		sqlite3_bind_text(statement, i + 2, texts[i], -1, SQLITE_STATIC);
	return sbx_db_run(db, sql, SBX_NO_VALUES, NULL, err);
}

int sbx_db_changed(struct sbx_db *db, struct sbx_error *err)
{
	sqlite3_stmt *statement = prepare(db, "PRAGMA data_version");
	int64_t before = db->version;
	int status = statement && sqlite3_step(statement) == SQLITE_ROW ? 0 : db_fail(db, err);

	db->version = status < 0 ? -1 : sqlite3_column_int64(statement, 0);
	sqlite3_reset(statement);
	return status < 0 ? -1 : db->version != before;
}

int sbx_db_end(struct sbx_db *db, int status, struct sbx_error *err)
{
	if (status == 0 && sbx_db_run(db, "COMMIT", SBX_NO_VALUES, NULL, err) == 0)
		return 0;
	sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
	return -1;
}

int sbx_db_sync(struct sbx_db *db, struct sbx_error *err)
{
	sqlite3_file *log = NULL;
	int moved = 0;

	sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	if (moved)
		return sbx_fail(err, SBX_INTERNAL, "%s has been removed or replaced", db->path);
	sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
	if (log && log->pMethods && log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK)
		return sbx_fail(err, SBX_INTERNAL, "%s: cannot sync to disk", db->path);
	return 0;
}

static int script(struct sbx_db *db, const char *sql, struct sbx_error *err)
{
	return sqlite3_exec(db->handle, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : db_fail(db, err);
}

static int migrate(struct sbx_db *db, const char *const *migrations, struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();
	int64_t version, latest = 0;

	while (migrations[latest])
		latest++;
	if (sbx_db_row(db, "PRAGMA user_version", SBX_NO_VALUES, &row, err) < 0)
		return -1;
	version = sbx_json_integer(row, "user_version", 0);
	if (version > latest || version < 0)
		return sbx_fail(err, SBX_UNSUPPORTED,
				"%s is of format %d, from a newer release; this one reads up to %d",
				db->path, (int)version, (int)latest);
	if (script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL", err) < 0)
		return -1;
	for (; version < latest; version++) {
		SBX_FREE char *sql = sbx_format("BEGIN IMMEDIATE; %s; PRAGMA user_version = %d",
						migrations[version], (int)version + 1);

		if (sbx_db_end(db, script(db, sql, err), err) < 0)
			return -1;
	}
	return 0;
}

static int connect_to(struct sbx_db *db, const char *const *migrations, struct sbx_error *err)
{
	int mode = migrations ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;

	if (sqlite3_open_v2(db->path, &db->handle, mode | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
		return db_fail(db, err);
	sqlite3_busy_timeout(db->handle, BUSY_MS);
	/* So that one which we refuse stays untouched. */
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	return migrations ? migrate(db, migrations, err) : 0;
}

/* It is never closed: its WAL files stay, which a reader without write access needs. */
struct sbx_db *sbx_db_open(const char *name, const char *const *migrations, struct sbx_error *err)
{
	SBX_FREE char *folder = sbx_format("%s/%s", sbx_paths.state, name);
	struct sbx_db *db = SBX_NEW(struct sbx_db);

	db->path = sbx_format("%s/%s.db", folder, name);
	if ((!migrations || sbx_dir_own(folder, err) == 0) && connect_to(db, migrations, err) == 0)
		return db;
	for (struct statement *each; (each = SLIST_FIRST(&db->statements)); free(each)) {
		SLIST_REMOVE_HEAD(&db->statements, link);
		sqlite3_finalize(each->prepared);
	}
	sqlite3_close(db->handle);
	free(db->path);
	free(db);
	return NULL;
}

jv sbx_page(jv rows, const char *name, jv (*describe)(jv row, jv caller), jv caller)
{
	jv items = jv_array(), cursor = jv_invalid();
	SBX_BUF text = { 0 };

	SBX_JSON_EACH(row, rows) {
		jv item = describe(row.value, caller);

		if (jv_is_valid(item)) {
			sbx_json_print(&text, item);
			sbx_json_append(&items, item);
		}
		/* Large rows make a short page, so that it stays within the limits of a reply. */
		if (row.position + 1 == SBX_PAGE_ROWS || text.size > PAGE_BYTES) {
			cursor = sbx_json_copy(row.value, "seq");
			break;
		}
	}
	return SBX_OBJECT({ name, items }, { "cursor", cursor });
}

/*
 * SQLite, in WAL mode, with one writing service a database. Rows go in and come out as JSON; a
 * column declared JSON_TEXT holds an array or object.
 */
#pragma once

#include "lib/json.h"

struct sbx_db;

/*
 * Opens state/NAME/NAME.db, and brings it up to date: migrations[i] takes it from version i to
 * i + 1, and the list ends with NULL. Without migrations it is opened to be read only.
 */
struct sbx_db *sbx_db_open(const char *name, const char *const *migrations, struct sbx_error *err);

/*
 * Runs one statement, which is prepared once: `sql` must be a constant. Consumes the array of
 * parameters, if there is one. Gives its rows as objects without their NULLs, if `rows` is set.
 */
int sbx_db_run(struct sbx_db *db, const char *sql, jv params, jv *rows, struct sbx_error *err);
/* The same for a query of at most one row. *row is absent if there is none. */
int sbx_db_row(struct sbx_db *db, const char *sql, jv params, jv *row, struct sbx_error *err);
/* For the busiest statement: a number and then strings, with no JSON in between. */
int sbx_db_run_texts(struct sbx_db *db, const char *sql, int64_t number, const char *const *texts,
		     struct sbx_error *err);
/* Returns 1 if another process has committed since the last time that this was asked. */
int sbx_db_changed(struct sbx_db *db, struct sbx_error *err);
/* Commits the open transaction if `status` is 0; otherwise, or failing that, rolls it back. */
int sbx_db_end(struct sbx_db *db, int status, struct sbx_error *err);
/* Makes all that is committed survive a power cut. Fails if the file has left its path. */
int sbx_db_sync(struct sbx_db *db, struct sbx_error *err);

jv sbx_db_values(const jv *values, size_t count);
#define SBX_VALUES(...) \
	sbx_db_values((const jv[]){ __VA_ARGS__ }, SBX_COUNT(((const jv[]){ __VA_ARGS__ })))
#define SBX_NO_VALUES jv_invalid()

/* Ends a query for one page of a listing. Its rows have a "seq", and it asks for "seq > cursor". */
#define SBX_PAGE_ROWS 256
#define SBX_PAGE_SQL "ORDER BY seq LIMIT 256"

/* The result of a list action. `describe` may give an absent value, to leave a row out. */
jv sbx_page(jv rows, const char *name, jv (*describe)(jv row, jv caller), jv caller);

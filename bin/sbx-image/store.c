/* The database of images, and who may change what in it. Trusts the workers' results. */
#include "image.h"
#include "lib/paths.h"
#include "lib/service/config.h"
#include "lib/service/once.h"

#define ACCOUNT_IMAGES_MAX 4096

/* A name is the operator's, or else one account's. */
#define SAME_HOLDER "byOperator = ?2 AND (byOperator OR owner = ?1)"

static const char *const migrations[] = {
	"CREATE TABLE images (seq INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,"
	" imageId TEXT NOT NULL, owner TEXT, byOperator INTEGER NOT NULL,"
	" snapshot INTEGER NOT NULL, host INTEGER NOT NULL, madeBy JSON_TEXT,"
	" config JSON_TEXT NOT NULL, layers JSON_TEXT NOT NULL, createdAt INTEGER NOT NULL);"
	"CREATE INDEX images_by_name ON images (name);"
	"CREATE INDEX images_by_id ON images (imageId);"
	"CREATE TABLE layers (layer TEXT PRIMARY KEY, bytes INTEGER NOT NULL);"
	"CREATE VIEW uses AS SELECT seq, owner, byOperator, snapshot, value AS layer"
	" FROM images, json_each(images.layers);"
	/* Nobody pays for the operator's layers, or twice for one of its own. */
	"CREATE VIEW usage AS SELECT owner, sum(bytes) AS bytes FROM layers JOIN"
	" (SELECT DISTINCT owner, layer FROM uses WHERE NOT byOperator"
	" AND layer NOT IN (SELECT layer FROM uses WHERE byOperator)) USING (layer) GROUP BY "
	"owner;" SBX_ONCE_SCHEMA,
	NULL,
};

struct sbx_db *store;
int layers_fd = -1;

int store_open(struct sbx_error *err)
{
	SBX_FREE char *path = sbx_format("%s/image/layers", sbx_paths.state);

	store = sbx_db_open("image", migrations, err);
	if (!store || sbx_dir_own(path, err) < 0)
		return -1;
	layers_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return layers_fd < 0 ? sbx_fail_errno(err, "open %s", path) : 0;
}

bool caller_is_operator(jv caller)
{
	return !jv_is_valid(caller) || sbx_json_flag(caller, "operator");
}

int store_layers_of(jv caller, jv *layers, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(store,
		       "SELECT * FROM layers WHERE layer IN"
		       " (SELECT layer FROM uses WHERE NOT snapshot AND " SBX_IMAGES_USABLE ")",
		       SBX_VALUES(sbx_json_copy(caller, "account")), &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows)
		sbx_json_set(layers, sbx_json_text(row.value, "layer"),
			     sbx_json_copy(row.value, "bytes"));
	return 0;
}

int store_room(jv caller, int64_t *room, struct sbx_error *err)
{
	const char *account = sbx_json_text(caller, "account");
	SBX_JSON row = jv_invalid();

	*room = IMAGE_BYTES_MAX;
	if (caller_is_operator(caller))
		return 0;
	if (sbx_db_row(store,
		       "SELECT (SELECT bytes FROM usage WHERE owner = ?1) AS bytes,"
		       " count(*) AS count FROM images WHERE owner = ?1 AND NOT byOperator",
		       SBX_VALUES(jv_string(account)), &row, err) < 0)
		return -1;
	*room = SBX_MIN(*room, sbx_quota(account, "disk") - sbx_json_integer(row, "bytes", 0));
	if (*room < 0)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"%s would be over its disk quota; remove an image or snapshot",
				account);
	if (sbx_json_integer(row, "count", 0) > ACCOUNT_IMAGES_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"an account may have %d images and snapshots; remove one",
				ACCOUNT_IMAGES_MAX);
	return 0;
}

/* An image that loses its name is removed. A snapshot holds someone's work, and keeps its id. */
static int free_name(jv caller, jv name, bool for_snapshot, struct sbx_error *err)
{
	SBX_JSON old = jv_invalid();

	if (sbx_db_row(store, "SELECT * FROM images WHERE name = ?3 AND " SAME_HOLDER,
		       SBX_VALUES(sbx_json_copy(caller, "account"),
				  jv_bool(caller_is_operator(caller)), jv_copy(name)),
		       &old, err) < 0)
		return -1;
	if (!jv_is_valid(old))
		return 0;

	bool was_snapshot = sbx_json_integer(old, "snapshot", 0);

	if (was_snapshot ? !sbx_caller_reaches(caller, old) : for_snapshot)
		return sbx_fail(err, SBX_CONFLICT, "the name %s is taken; choose another",
				sbx_json_as_text(name));
	return sbx_db_run(store,
			  was_snapshot ? "UPDATE images SET name = imageId WHERE seq = ?"
				       : "DELETE FROM images WHERE seq = ?",
			  SBX_VALUES(sbx_json_copy(old, "seq")), NULL, err);
}

static int insert(jv caller, jv name, jv image, struct sbx_error *err)
{
	bool snapshot = sbx_json_flag(image, "snapshot");
	SBX_JSON names = jv_array();
	int64_t room;

	SBX_JSON_EACH(layer, sbx_json_get(image, "layers")) {
		sbx_json_append(&names, sbx_json_copy(layer.value, "name"));
		if (sbx_db_run(store, "INSERT OR IGNORE INTO layers VALUES (?, ?)",
			       SBX_VALUES(sbx_json_copy(layer.value, "name"),
					  sbx_json_copy(layer.value, "bytes")),
			       NULL, err) < 0)
			return -1;
	}
	if (free_name(caller, name, snapshot, err) < 0 ||
	    sbx_db_run(
		    store,
		    "INSERT INTO images (name, imageId, owner, byOperator, snapshot, host, madeBy,"
		    " config, layers, createdAt) VALUES (?, ?, ?, ?, ?, ?, ?, coalesce(?, '{}'), "
		    "?, ?)",
		    SBX_VALUES(jv_copy(name), sbx_json_copy(image, "imageId"),
			       sbx_json_copy(caller, "account"),
			       jv_bool(caller_is_operator(caller)), jv_bool(snapshot),
			       jv_bool(sbx_json_flag(image, "host")),
			       sbx_json_copy(caller, "chain"), sbx_json_copy(image, "config"),
			       jv_copy(names), sbx_json_of_integer(sbx_time_ms())),
		    NULL, err) < 0)
		return -1;
	return store_room(caller, &room, err);
}

/* Where another job was first, our copy keeps its temporary name, and goes with the job. */
static int name_layers(jv layers, struct sbx_error *err)
{
	bool renamed = false;

	SBX_JSON_EACH(layer, layers) {
		const char *folder = sbx_json_text(layer.value, "folder");

		if (folder &&
		    renameat2(layers_fd, folder, layers_fd, sbx_json_text(layer.value, "name"),
			      RENAME_NOREPLACE) < 0 &&
		    errno != EEXIST)
			return sbx_fail_errno(err, "store a layer");
		renamed |= folder != NULL;
	}
	return renamed && fsync(layers_fd) < 0 ? sbx_fail_errno(err, "sync the layers") : 0;
}

int store_add(const struct work *work, jv *result, struct sbx_error *err)
{
	jv name = sbx_json_get(work->args, "name");
	int status = sbx_db_run(store, "BEGIN IMMEDIATE", SBX_NO_VALUES, NULL, err);

	status = status ?: insert(work->caller, name, *result, err);
	status = status ?: name_layers(sbx_json_get(*result, "layers"), err);
	if (sbx_db_end(store, status, err) < 0 || sbx_db_sync(store, err) < 0)
		return -1;
	sbx_json_replace(result, SBX_OBJECT({ "name", jv_copy(name) },
					    { "imageId", sbx_json_copy(*result, "imageId") }));
	return 0;
}

static jv describe(jv row, jv caller)
{
	bool snapshot = sbx_json_integer(row, "snapshot", 0);

	if (snapshot && !sbx_caller_reaches(caller, row))
		return jv_invalid();
	return SBX_OBJECT({ "name", sbx_json_copy(row, "name") },
			  { "imageId", sbx_json_copy(row, "imageId") },
			  { "kind", jv_string(snapshot ? "snapshot" : "image") },
			  { "owner", sbx_json_copy(row, "owner") },
			  { "bytes", sbx_json_copy(row, "bytes") },
			  { "layers", sbx_json_copy(row, "layers") },
			  { "host", jv_bool(sbx_json_integer(row, "host", 0) != 0) },
			  { "createdAt", sbx_json_copy(row, "createdAt") });
}

int store_list(struct sbx_request *request, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(
		    store,
		    "SELECT seq, name, imageId, owner, snapshot, host, madeBy, layers, createdAt,"
		    " (SELECT sum(bytes) FROM json_each(images.layers) JOIN layers ON layer = "
		    "value)"
		    " AS bytes FROM images WHERE (?2 OR " SBX_IMAGES_USABLE
		    ") AND seq > ?3 " SBX_PAGE_SQL,
		    SBX_VALUES(sbx_json_copy(request->caller, "account"),
			       jv_bool(caller_is_operator(request->caller)),
			       sbx_json_of_integer(sbx_json_integer(request->args, "cursor", 0))),
		    &rows, err) < 0)
		return -1;
	return sbx_reply(request, sbx_page(rows, "images", describe, request->caller));
}

int store_remove(jv caller, jv args, struct sbx_error *err)
{
	const char *name = sbx_json_text(args, "name");
	SBX_JSON holder = caller_is_operator(caller) && sbx_json_has(args, "account")
				  ? SBX_OBJECT({ "account", sbx_json_copy(args, "account") })
				  : jv_copy(caller);
	SBX_JSON image = jv_invalid();
	struct sbx_reference reference;

	if (sbx_reference_parse(name, &reference, err) < 0 ||
	    sbx_image_find(holder, name, &image, err) < 0)
		return -1;
	if (sbx_json_flag(image, "byOperator") && !caller_is_operator(holder))
		return sbx_fail(err, SBX_NOT_OWNER, "%s is the operator's",
				sbx_json_text(image, "name"));
	/* An id stands for all its names. */
	return sbx_db_run(
		store,
		"DELETE FROM images WHERE imageId = ?3 AND ?4 IN ('', name) AND " SAME_HOLDER,
		SBX_VALUES(sbx_json_copy(image, "owner"), sbx_json_copy(image, "byOperator"),
			   sbx_json_copy(image, "imageId"), jv_string(reference.name)),
		NULL, err);
}

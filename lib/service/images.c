/* Reads sbx-image's database, so that making a computer need not wait for that service. */
#include "lib/service/images.h"

#include <sys/file.h>

#include "lib/call.h"
#include "lib/file.h"
#include "lib/paths.h"
#include "lib/service/db.h"

/* There are no rows until sbx-image has first run, and has made its tables. */
static int query(const char *sql, jv params, jv *rows, struct sbx_error *err)
{
	static struct sbx_db *db;
	static bool ready;
	SBX_JSON values = params;

	if (!ready) {
		SBX_FREE char *path = sbx_format("%s/image/image.db", sbx_paths.state);
		SBX_JSON row = jv_invalid();

		if (access(path, F_OK) < 0 && errno == ENOENT)
			return 0;
		db = db ?: sbx_db_open("image", NULL, err);
		if (!db || sbx_db_row(db, "PRAGMA user_version", SBX_NO_VALUES, &row, err) < 0)
			return -1;
		ready = sbx_json_integer(row, "user_version", 0) > 0;
	}
	return ready ? sbx_db_run(db, sql, sbx_json_take(&values), rows, err) : 0;
}

int sbx_image_find(jv caller, const char *reference, jv *image, struct sbx_error *err)
{
	static const char *const flags[] = { "host", "snapshot", "byOperator" };
	SBX_JSON rows = jv_invalid();
	struct sbx_reference parsed;

	/* What a token has named never stands in for the operator's own image. */
	if (sbx_reference_parse(reference, &parsed, err) < 0 ||
	    query("SELECT * FROM images WHERE " SBX_IMAGES_USABLE
		  " AND (name = ?2 OR (imageId >= ?3 AND imageId < ?3 || 'g'))"
		  " ORDER BY byOperator = ?4 DESC, seq DESC",
		  SBX_VALUES(sbx_json_copy(caller, "account"), jv_string(parsed.name),
			     parsed.id[0] ? jv_string(parsed.id) : jv_null(),
			     jv_bool(sbx_json_flag(caller, "operator"))),
		  &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows) {
		if (sbx_json_integer(row.value, "snapshot", 0) &&
		    !sbx_caller_reaches(caller, row.value))
			continue;
		*image = jv_copy(row.value);
		for (size_t i = 0; i < SBX_COUNT(flags); i++)
			sbx_json_set(image, flags[i],
				     jv_bool(sbx_json_integer(row.value, flags[i], 0) != 0));
		return 0;
	}
	return sbx_fail(err, SBX_NOT_FOUND, "there is no image %s; sbx-image ls lists them",
			parsed.id[0] ? parsed.id : parsed.name);
}

int64_t sbx_images_bytes(const char *account, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (query("SELECT bytes FROM usage WHERE owner = ?", SBX_VALUES(jv_string(account)), &rows,
		  err) < 0)
		return -1;
	return sbx_json_integer(sbx_json_at(rows, 0), "bytes", 0);
}

int sbx_images_lock(bool exclusive, struct sbx_error *err)
{
	SBX_FREE char *path = sbx_format("%s/image", sbx_paths.state);
	SBX_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT && sbx_dir_make(path, 0700) == 0)
		fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, exclusive ? LOCK_EX | LOCK_NB : LOCK_SH)) == 0)
		return sbx_fd_take(&fd);
	if (errno == EWOULDBLOCK)
		return sbx_fail(err, SBX_CONFLICT, "computers are being made from the images");
	return sbx_fail_errno(err, "lock %s", path);
}

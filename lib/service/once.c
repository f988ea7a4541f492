/* A key is written down before its call runs, and the reply after: a crash between loses the reply.
 */
#include "lib/service/once.h"

struct running {
	struct sbx_db *db;
	char *key;
};

static void keep_reply(void *data, jv reply)
{
	struct running *running = data;
	jv result = sbx_json_get(reply, "result");
	struct sbx_error err;

	sbx_error_set(&err, SBX_OUTCOME_UNKNOWN,
		      "this key minted token %s, whose secret is not kept",
		      sbx_json_text(result, "tokenId") ?: "");
	if (sbx_db_run(running->db, "UPDATE once SET reply = ? WHERE callKey = ?",
		       SBX_VALUES(sbx_json_has(result, "token") ? sbx_reply_error(&err)
								: jv_copy(reply),
				  jv_string(running->key)),
		       NULL, &err) < 0)
		sbx_report(&err);
	free(running->key);
	free(running);
}

static int repeat(jv row, struct sbx_request *request, struct sbx_error *err)
{
	if (sbx_json_integer(row, "fingerprint", 0) != (int64_t)sbx_call_fingerprint(request->call))
		return sbx_fail(err, SBX_CONFLICT,
				"this key was used for another call; use a new one");
	if (!sbx_json_has(row, "reply"))
		return sbx_fail(err, SBX_OUTCOME_UNKNOWN,
				"a call with this key has run, and its result is not kept");
	sbx_answer(request, sbx_json_copy(row, "reply"));
	return 0;
}

int sbx_once(struct sbx_db *db, sbx_handler *handler, struct sbx_request *request,
	     struct sbx_error *err)
{
	SBX_FREE char *key = sbx_call_key(request->call);
	SBX_JSON row = jv_invalid();
	struct running *running;

	if (!key)
		return handler(request, err);
	if (sbx_db_run(db, "DELETE FROM once WHERE at < ?",
		       SBX_VALUES(sbx_json_of_integer(sbx_time_ms() - SBX_HOURS(1))), NULL,
		       err) < 0 ||
	    sbx_db_row(db, "SELECT * FROM once WHERE callKey = ?", SBX_VALUES(jv_string(key)), &row,
		       err) < 0)
		return -1;
	if (jv_is_valid(row))
		return repeat(row, request, err);
	if (sbx_db_run(db, "INSERT INTO once VALUES (?, ?, ?, NULL)",
		       SBX_VALUES(jv_string(key),
				  sbx_json_of_integer((int64_t)sbx_call_fingerprint(request->call)),
				  sbx_json_of_integer(sbx_time_ms())),
		       NULL, err) < 0)
		return -1;
	running = SBX_NEW(struct running);
	*running = (struct running){ db, sbx_strdup(key) };
	request->observe = keep_reply;
	request->observer = running;
	return handler(request, err);
}

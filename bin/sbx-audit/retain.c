/*
 * Removes the oldest records once they are past the retention time and every sink has them. The
 * last one removed becomes the anchor, and a new record in the chain says so: so the chain still
 * verifies, and nobody can move the anchor unseen.
 */
#include "audit.h"
#include "lib/service/config.h"

#define USUAL_RETENTION_MS SBX_DAYS(90)
#define ROUND_ROWS 5000
#define PERIOD_MS SBX_SECONDS(60)

static struct sbx_timer timer;

static int cut(jv last, struct sbx_error *err)
{
	SBX_BUF record = { 0 };

	if (sbx_db_run(store, "BEGIN IMMEDIATE", SBX_NO_VALUES, NULL, err) < 0 ||
	    sbx_db_run(store, "DELETE FROM records WHERE seq <= ?",
		       SBX_VALUES(sbx_json_copy(last, "seq")), NULL, err) < 0 ||
	    sbx_db_run(store, "UPDATE anchor SET seq = ?, hash = ?",
		       SBX_VALUES(sbx_json_copy(last, "seq"), sbx_json_copy(last, "hash")), NULL,
		       err) < 0)
		return -1;
	sbx_buf_add_text(&record, "{\"kind\":\"retention\"");
	sbx_json_put(&record, "at", sbx_json_of_integer(sbx_time_ms()));
	sbx_json_put(&record, "through", sbx_json_get(last, "seq"));
	sbx_json_put(&record, "throughHash", sbx_json_get(last, "hash"));
	sbx_buf_add(&record, "}", 1);
	return store_insert(record.data, record.size, err);
}

/* Returns 1 if there may be more to remove. */
static int prune(int64_t retention_ms, struct sbx_error *err)
{
	SBX_JSON last = jv_invalid();
	struct chain_end anchor;
	int64_t bound;

	if (store_anchor(&anchor, err) < 0)
		return -1;
	bound = SBX_MIN(anchor.seq + ROUND_ROWS, sinks_delivered());
	/* Only a run from the start: the clock may have stepped. */
	if (sbx_db_row(store,
		       "SELECT seq, hash FROM records WHERE seq < coalesce("
		       " (SELECT seq FROM records WHERE seq <= ?1 AND body ->> 'at' >= ?2"
		       " ORDER BY seq LIMIT 1), ?1 + 1) ORDER BY seq DESC LIMIT 1",
		       SBX_VALUES(sbx_json_of_integer(bound),
				  sbx_json_of_integer(sbx_time_ms() - retention_ms)),
		       &last, err) < 0)
		return -1;
	if (!jv_is_valid(last))
		return 0;
	if (store_end(cut(last, err), err) < 0)
		return -1;
	return sbx_json_integer(last, "seq", 0) == anchor.seq + ROUND_ROWS;
}

static void on_timer(void *unused)
{
	int64_t retention_ms =
		sbx_json_integer(sbx_settings("audit"), "retention", USUAL_RETENTION_MS);
	struct sbx_error err;
	int more = verify_running() ? 1 : prune(retention_ms, &err);

	(void)unused;
	if (more < 0)
		sbx_log("remove old records: %s", err.message);
	sbx_timer_start(&timer, more > 0 ? 20 : SBX_MIN(retention_ms / 2, PERIOD_MS), on_timer,
			NULL);
}

void retain_start(void)
{
	on_timer(NULL);
}

/*
 * Appends records to the chain. A record is acknowledged only after its commit, which survives our
 * being killed; it reaches the disk within a second, or before the acknowledgement if so set.
 */
#include "audit.h"
#include "lib/service/config.h"

#define SYNC_DELAY_MS 500

static const char *const migrations[] = {
	"CREATE TABLE records (seq INTEGER PRIMARY KEY, hash TEXT NOT NULL, body TEXT NOT NULL);"
	"CREATE TABLE anchor (seq INTEGER NOT NULL, hash TEXT NOT NULL);"
	"INSERT INTO anchor VALUES (0, lower(hex(zeroblob(32))));"
	"CREATE TABLE sinks (name TEXT PRIMARY KEY, seq INTEGER NOT NULL)",
	NULL,
};

struct acknowledgement {
	STAILQ_ENTRY(acknowledgement) link;
	struct sbx_request *request;
	jv result;
};

struct sbx_db *store;
struct chain_end store_head;

/* The head as the open transaction would leave it. */
static struct chain_end tip;
static jv batch;
static STAILQ_HEAD(, acknowledgement) waiting = STAILQ_HEAD_INITIALIZER(waiting);
static struct sbx_deferred commit_soon;
static struct sbx_timer sync_soon;

static int read_end(const char *sql, struct chain_end *end, struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();

	if (sbx_db_row(store, sql, SBX_NO_VALUES, &row, err) < 0)
		return -1;
	if (jv_is_valid(row)) {
		end->seq = sbx_json_integer(row, "seq", 0);
		snprintf(end->hash, sizeof(end->hash), "%s", sbx_json_text(row, "hash") ?: "");
	}
	return 0;
}

int store_anchor(struct chain_end *anchor, struct sbx_error *err)
{
	*anchor = (struct chain_end){ 0 };
	return read_end("SELECT seq, hash FROM anchor", anchor, err);
}

int store_open(struct sbx_error *err)
{
	store = sbx_db_open("audit", migrations, err);
	if (!store || store_anchor(&store_head, err) < 0 ||
	    read_end("SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1", &store_head, err) <
		    0)
		return -1;
	tip = store_head;
	return 0;
}

int store_insert(jv record, struct sbx_error *err)
{
	SBX_BUF body = { 0 };
	char before[SBX_DIGEST_SIZE];

	memcpy(before, tip.hash, sizeof(before));
	sbx_json_set(&record, "seq", sbx_json_of_integer(++tip.seq));
	sbx_json_print(&body, record);
	jv_free(record);
	sbx_digest(tip.hash, before, body.data, body.size);
	return sbx_db_run(store, "INSERT INTO records VALUES (?, ?, ?)",
			  SBX_VALUES(sbx_json_of_integer(tip.seq), jv_string(tip.hash),
				     jv_string_sized(body.data, (int)body.size)),
			  NULL, err);
}

static void sync_now(void *unused)
{
	struct sbx_error err;

	(void)unused;
	if (sbx_db_sync(store, &err) < 0)
		sbx_report(&err);
}

int store_end(int status, struct sbx_error *err)
{
	if (sbx_db_end(store, status, err) < 0) {
		tip = store_head;
		return -1;
	}
	store_head = tip;
	query_notify();
	sinks_notify();
	if (sbx_equal(sbx_json_text(sbx_settings("audit"), "sync"), "each"))
		return sbx_db_sync(store, err);
	sbx_timer_ensure(&sync_soon, SYNC_DELAY_MS, sync_now, NULL);
	return 0;
}

static int write_batch(struct sbx_error *err)
{
	SBX_JSON records = sbx_json_take(&batch);
	int status;

	if (!jv_is_valid(records))
		return 0;
	status = sbx_db_run(store, "BEGIN IMMEDIATE", SBX_NO_VALUES, NULL, err);
	SBX_JSON_EACH(record, records)
		if (status == 0)
			status = store_insert(jv_copy(record.value), err);
	return store_end(status, err);
}

void store_commit(void)
{
	struct sbx_error err;
	bool failed = write_batch(&err) < 0;

	if (failed)
		sbx_report(&err);
	for (struct acknowledgement *next; (next = STAILQ_FIRST(&waiting)); free(next)) {
		STAILQ_REMOVE_HEAD(&waiting, link);
		sbx_answer(next->request,
			   failed ? sbx_reply_error(&err) : sbx_reply_ok(jv_copy(next->result)));
		jv_free(next->result);
	}
}

static void on_turn_end(void *unused)
{
	(void)unused;
	store_commit();
}

void store_add(jv record)
{
	sbx_json_append(&batch, record);
	sbx_defer(&commit_soon, on_turn_end, NULL);
}

void store_acknowledge(struct sbx_request *request, jv result)
{
	struct acknowledgement *acknowledgement = SBX_NEW(struct acknowledgement);

	*acknowledgement = (struct acknowledgement){ .request = request, .result = result };
	STAILQ_INSERT_TAIL(&waiting, acknowledgement, link);
	sbx_defer(&commit_soon, on_turn_end, NULL);
}

void store_stop(void)
{
	sync_now(NULL);
}

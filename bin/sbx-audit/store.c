/*
 * Appends records to the chain. A record is acknowledged only after its commit, which survives our
 * being killed; it reaches the disk within a second, or before the acknowledgement if so set.
 */
#include "audit.h"
#include "lib/service/config.h"

#define SYNC_DELAY_MS 500
#define LASTING_MAX SBX_MIB(16)

static const char *const migrations[] = {
	"CREATE TABLE records (seq INTEGER PRIMARY KEY, hash TEXT NOT NULL, body TEXT NOT NULL);"
	"CREATE TABLE anchor (seq INTEGER NOT NULL, hash TEXT NOT NULL);"
	"INSERT INTO anchor VALUES (0, lower(hex(zeroblob(32))));"
	"CREATE TABLE sinks (name TEXT PRIMARY KEY, seq INTEGER NOT NULL)",
	NULL,
};

struct sbx_db *store;
struct chain_end store_head;

/* The head as the open transaction would leave it. */
static struct chain_end tip;
/* Lines: all that the next commit writes, and those of them that are kept if it fails. */
static struct sbx_buf batch, lasting;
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

int store_insert(const char *record, size_t size, struct sbx_error *err)
{
	char before[SBX_DIGEST_SIZE];
	SBX_BUF body = { 0 };

	memcpy(before, tip.hash, sizeof(before));
	sbx_buf_add(&body, record, size - 1);
	sbx_json_put(&body, "seq", sbx_json_of_integer(++tip.seq));
	sbx_buf_add(&body, "}", 1);
	sbx_digest(tip.hash, before, body.data, body.size);
	return sbx_db_run_texts(store, "INSERT INTO records VALUES (?, ?, ?)", tip.seq,
				SBX_CHOICES(tip.hash, sbx_buf_text(&body)), err);
}

static void sync_now(void *unused)
{
	struct sbx_error err;

	(void)unused;
	if (sbx_db_sync(store, &err) == 0)
		return;
	/* What we go on committing could be lost. The next call starts us on what is on disk. */
	sbx_report(&err);
	sbx_loop_stop();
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
	sbx_timer_ensure(&sync_soon, SYNC_DELAY_MS, sync_now, NULL);
	if (sbx_equal(sbx_json_text(sbx_settings("audit"), "sync"), "each"))
		return sbx_db_sync(store, err);
	return 0;
}

static int write_batch(struct sbx_error *err)
{
	int status = sbx_db_run(store, "BEGIN IMMEDIATE", SBX_NO_VALUES, NULL, err);

	while (batch.size) {
		size_t size = (size_t)((char *)memchr(batch.data, '\n', batch.size) - batch.data);

		if (status == 0)
			status = store_insert(batch.data, size, err);
		sbx_buf_drop(&batch, size + 1);
	}
	return store_end(status, err);
}

void store_commit(void)
{
	int64_t before = store_head.seq;
	struct sbx_error err;
	bool failed = batch.size && write_batch(&err) < 0;

	if (failed)
		sbx_report(&err);
	if (failed && store_head.seq == before && lasting.size <= LASTING_MAX)
		sbx_buf_add(&batch, lasting.data, lasting.size);
	else
		lasting.size = 0;
	intake_settle(failed ? &err : NULL);
}

static void on_turn_end(void *unused)
{
	(void)unused;
	store_commit();
}

void store_add(const char *record, size_t size)
{
	sbx_buf_add(&batch, record, size);
	sbx_buf_add(&batch, "\n", size > 0);
	sbx_defer(&commit_soon, on_turn_end, NULL);
}

void store_add_lasting(const char *record, size_t size)
{
	sbx_buf_add(&lasting, record, size);
	sbx_buf_add(&lasting, "\n", size > 0);
	store_add(record, size);
}

void store_add_json(jv record)
{
	SBX_BUF text = { 0 };

	sbx_json_print(&text, record);
	store_add_lasting(text.data, text.size);
	jv_free(record);
}

void store_stop(void)
{
	sync_now(NULL);
}

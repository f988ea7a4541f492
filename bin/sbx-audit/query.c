/* Reads records in bounded steps, so that no listing holds up a call's record. */
#include "audit.h"

#define STEP_ROWS 1000
#define STEP_MATCHES 128
#define STEP_BYTES SBX_KIB(256)
#define PAGE_STEPS 50

struct reader {
	LIST_ENTRY(reader) link;
	struct sbx_conn *conn;
	struct query query;
	struct sbx_timer next;
	bool follow;
};

static LIST_HEAD(, reader) readers;

/* clang-format off */
/* The instr() spares most rows the parsing. */
#define MATCHES(value, key) \
	" AND (" value " IS NULL OR (instr(body, " value ") AND body ->> '" key "' = " value "))"

static const char step_sql[] =
	"SELECT seq, substr(body, 1, length(body) - 1) || ',\"hash\":\"' || hash || '\"}' AS line"
	" FROM records WHERE seq > ?1 AND seq <= ?2"
	MATCHES("?3", "account")
	MATCHES("?4", "taskId")
	MATCHES("?5", "computerId")
	" AND (?6 IS NULL OR body ->> 'computerId' IN (SELECT value FROM json_each(?6)))"
	" AND (?7 IS NULL OR body ->> 'at' >= ?7)"
	" ORDER BY seq LIMIT ?8";
/* clang-format on */

int query_step(struct query *query, struct sbx_buf *lines, struct sbx_error *err)
{
	int64_t last = SBX_MIN(query->end, query->cursor + STEP_ROWS);
	jv filter = query->filter;
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(store, step_sql,
		       SBX_VALUES(sbx_json_of_integer(query->cursor), sbx_json_of_integer(last),
				  sbx_json_copy(filter, "account"), sbx_json_copy(filter, "taskId"),
				  sbx_json_copy(filter, "computerId"),
				  sbx_json_copy(filter, "computers"),
				  sbx_json_copy(filter, "since"), jv_number(STEP_MATCHES)),
		       &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows) {
		sbx_buf_add_text(lines, sbx_json_text(row.value, "line") ?: "null");
		sbx_buf_add(lines, "\n", 1);
		query->cursor = sbx_json_integer(row.value, "seq", last);
		if (row.position + 1 == STEP_MATCHES || lines->size >= STEP_BYTES)
			return 0;
	}
	query->cursor = SBX_MAX(last, query->cursor);
	return 0;
}

/* A token sees no more of the audit than it could have caused. */
static int query_open(struct query *query, const struct sbx_request *request, struct sbx_error *err)
{
	jv args = request->args, caller = request->caller,
	   ceiling = sbx_json_get(caller, "ceiling");
	int64_t age_ms = sbx_json_integer(args, "sinceMs", -1);
	SBX_JSON id = sbx_target_spell(sbx_json_get(args, "computer"));
	struct chain_end anchor;

	meter_flush();
	store_commit();
	if (store_anchor(&anchor, err) < 0)
		return -1;
	query->cursor = SBX_MAX(sbx_json_integer(args, "cursor", 0), anchor.seq);
	query->end = store_head.seq;
	query->filter = SBX_OBJECT(
		{ "account",
		  sbx_json_copy(sbx_json_flag(caller, "operator") ? args : caller, "account") },
		{ "taskId", sbx_json_copy(ceiling, "taskId") },
		{ "computers", sbx_json_copy(ceiling, "computers") },
		{ "computerId", jv_copy(jv_is_valid(id) ? id : sbx_json_get(args, "computer")) },
		{ "since",
		  age_ms < 0 ? jv_invalid() : sbx_json_of_integer(sbx_time_ms() - age_ms) });
	return 0;
}

static void reader_free(void *data)
{
	struct reader *reader = data;

	LIST_REMOVE(reader, link);
	sbx_timer_stop(&reader->next);
	jv_free(reader->query.filter);
	free(reader);
}

static void reader_end(struct reader *reader, jv reply)
{
	sbx_conn_send_frame(reader->conn, SBX_STDOUT, "", 0);
	sbx_conn_send_result(reader->conn, reply);
	sbx_conn_finish(reader->conn);
	jv_free(reply);
	reader_free(reader);
}

/* Takes a few milliseconds at a time, and leaves the next to the writers. */
static void reader_step(void *data)
{
	struct reader *reader = data;
	struct query *query = &reader->query;
	int64_t until_ms = sbx_uptime_ms() + 4;
	struct sbx_error err;

	if (reader->follow)
		query->end = store_head.seq;
	while (query->cursor < query->end) {
		SBX_BUF lines = { 0 };

		if (sbx_conn_congested(reader->conn))
			return;
		if (sbx_uptime_ms() > until_ms) {
			sbx_timer_ensure(&reader->next, 1, reader_step, reader);
			return;
		}
		if (query_step(query, &lines, &err) < 0) {
			reader_end(reader, sbx_reply_error(&err));
			return;
		}
		if (lines.size)
			sbx_conn_send_frame(reader->conn, SBX_STDOUT, lines.data, lines.size);
	}
	if (!reader->follow)
		reader_end(reader, sbx_reply_ok(SBX_OBJECT(
					   { "cursor", sbx_json_of_integer(query->cursor) })));
}

void query_notify(void)
{
	struct reader *reader;

	LIST_FOREACH(reader, &readers, link)
		if (reader->follow)
			sbx_timer_ensure(&reader->next, 10, reader_step, reader);
}

static void ignore_frame(void *data, enum sbx_channel channel, const char *bytes, size_t size)
{
	(void)data, (void)channel, (void)bytes, (void)size;
}

static void reader_start(struct sbx_request *request, struct query query)
{
	static const struct sbx_conn_ops ops = { .frame = ignore_frame,
						 .drained = reader_step,
						 .closed = reader_free };
	struct reader *reader = SBX_NEW(struct reader);

	reader->query = query;
	reader->follow = sbx_json_flag(request->args, "follow");
	reader->conn = sbx_answer_stream(request, sbx_reply_ok(jv_object()));
	LIST_INSERT_HEAD(&readers, reader, link);
	sbx_conn_adopt(reader->conn, &ops, reader);
	reader_step(reader);
}

static int read_page(struct query *query, jv *records, struct sbx_error *err)
{
	SBX_BUF lines = { 0 };

	for (int i = 0; i < PAGE_STEPS && query->cursor < query->end && lines.size < STEP_BYTES;
	     i++)
		if (query_step(query, &lines, err) < 0)
			return -1;
	for (char *rest = sbx_buf_text(&lines), *line; *(line = strsep(&rest, "\n"));) {
		jv record;

		if (sbx_json_parse(line, strlen(line), &record, err) < 0)
			return sbx_fail(err, SBX_INTERNAL, "a stored record is damaged");
		sbx_json_append(records, record);
	}
	return 0;
}

int audit_list(struct sbx_request *request, struct sbx_error *err)
{
	SBX_JSON records = jv_array();
	struct query query;
	int status;

	if (query_open(&query, request, err) < 0)
		return -1;
	if (sbx_json_flag(request->call, "stream")) {
		reader_start(request, query);
		return 0;
	}
	status = read_page(&query, &records, err);
	jv_free(query.filter);
	if (status < 0)
		return -1;
	return sbx_reply(request, SBX_OBJECT({ "records", jv_copy(records) },
					     { "cursor", sbx_json_of_integer(query.cursor) },
					     { "more", jv_bool(query.cursor < query.end) }));
}

/* computer.events. A reader that falls behind is told so and let go: nobody waits for it. */
#include "spawn.h"

#define BEHIND_MAX 4096

struct reader {
	LIST_ENTRY(reader) link;
	struct sbx_conn *conn;
	jv caller, only;
	/* Events since its connection was last free. */
	int behind;
};

static LIST_HEAD(, reader) readers;

static void reader_free(void *data)
{
	struct reader *reader = data;

	LIST_REMOVE(reader, link);
	jv_free(reader->caller);
	jv_free(reader->only);
	free(reader);
}

static void send_event(struct reader *reader, jv row)
{
	const char *only = sbx_json_as_text(reader->only);
	SBX_JSON event = jv_invalid();
	SBX_BUF line = { 0 };

	if (sbx_json_has(row, "shape") ||
	    (only && !sbx_equal(only, sbx_json_text(row, "computerId"))) ||
	    (!sbx_json_flag(reader->caller, "operator") &&
	     !sbx_equal(sbx_json_text(row, "owner"), sbx_json_text(reader->caller, "account"))))
		return;
	event = describe(row, reader->caller);
	if (!jv_is_valid(event))
		return;
	sbx_json_set(&event, "at", sbx_json_of_integer(sbx_time_ms()));
	sbx_json_print(&line, event);
	sbx_buf_add_text(&line, "\n");
	reader->behind = sbx_conn_congested(reader->conn) ? reader->behind + 1 : 0;
	sbx_conn_send_frame(reader->conn, SBX_STDOUT, line.data, line.size);
}

static void let_go(struct reader *reader)
{
	struct sbx_error err;

	sbx_error_set(&err, SBX_LIMIT_EXCEEDED, "the reader fell %d events behind", BEHIND_MAX);

	SBX_JSON reply = sbx_reply_error(&err);

	sbx_conn_send_result(reader->conn, reply);
	sbx_conn_finish(reader->conn);
	reader_free(reader);
}

void events_tell(jv row)
{
	for (struct reader *reader = LIST_FIRST(&readers), *next; reader; reader = next) {
		next = LIST_NEXT(reader, link);
		send_event(reader, row);
		if (reader->behind > BEHIND_MAX)
			let_go(reader);
	}
}

static void ignore_frame(void *data, enum sbx_channel channel, const char *bytes, size_t size)
{
	(void)data, (void)channel, (void)bytes, (void)size;
}

int computer_events(struct sbx_request *request, struct sbx_error *err)
{
	static const struct sbx_conn_ops ops = { .frame = ignore_frame, .closed = reader_free };
	const struct computer *computer;
	struct reader *reader;

	if (!sbx_json_flag(request->call, "stream"))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"it is only a stream; add \"stream\": true");
	reader = SBX_NEW(struct reader);
	reader->caller = jv_copy(request->caller);
	reader->only = sbx_target_spell(sbx_json_get(request->args, "computer"));
	reader->conn = sbx_answer_stream(request, sbx_reply_ok(jv_object()));
	LIST_INSERT_HEAD(&readers, reader, link);
	sbx_conn_adopt(reader->conn, &ops, reader);
	LIST_FOREACH(computer, &computers, link)
		if (!computer_is(computer, "destroyed"))
			send_event(reader, computer->row);
	reader->behind = 0;
	return 0;
}

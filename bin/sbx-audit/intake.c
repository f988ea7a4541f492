/*
 * Takes records from the router and sbx-egressd, which are trusted to have written them well. They
 *are on every call's way, so they are not parsed. After the op "append" a connection carries three
 *kinds of line:
 *
 *	{...}			an outcome: always kept, as its call was, and not acknowledged
 *	ACCOUNT REASON {...}	a call. ACCOUNT is empty for the operator, REASON if it is allowed
 *	ACCOUNT - {...}		a connection: it has happened, so it is kept even past the quota
 *
 * Each of the last two is answered in turn, after the commit: by an empty line, or by an error
 *reply.
 */
#include "audit.h"

struct intake {
	LIST_ENTRY(intake) link;
	struct sbx_conn *conn;
	/* The lines that the next commit will send, if it succeeds. */
	struct sbx_buf answers;
};

static LIST_HEAD(, intake) intakes;

void intake_settle(const struct sbx_error *failure)
{
	struct intake *intake;

	LIST_FOREACH(intake, &intakes, link) {
		struct sbx_buf *answers = &intake->answers;

		for (size_t at = 0; failure && at < answers->size; at++) {
			struct sbx_error err = *failure;

			err.code = SBX_AUDIT_UNAVAILABLE;

			SBX_JSON reply = sbx_reply_error(&err);

			if (answers->data[at] == '\n')
				sbx_conn_send(intake->conn, reply);
		}
		if (!failure && answers->size)
			sbx_conn_send_text(intake->conn, answers->data, answers->size - 1);
		answers->size = 0;
	}
}

static void on_line(void *data, const char *line, size_t size)
{
	struct intake *intake = data;
	const char *record = memchr(line, '{', size) ?: line + size;
	size_t record_size = (size_t)(line + size - record);
	char words[256], *reason = words;
	struct sbx_error err;
	int admitted = 1;

	if (record == line) {
		store_add_lasting(line, size);
		return;
	}
	snprintf(words, sizeof(words), "%.*s", (int)(record - line), line);

	const char *account = strsep(&reason, " ");

	bool happened = reason && *reason == '-';

	if (*account && reason)
		admitted = meter_admit(account,
				       *reason == ' ' || happened ? NULL : strsep(&reason, " "),
				       record_size, &err);
	if (admitted < 0) {
		SBX_JSON reply = sbx_reply_error(&err);

		sbx_json_print(&intake->answers, reply);
	}
	sbx_buf_add(&intake->answers, "\n", 1);
	store_add(record, admitted > 0 || happened ? record_size : 0);
}

static void on_closed(void *data)
{
	struct intake *intake = data;

	LIST_REMOVE(intake, link);
	sbx_buf_free(&intake->answers);
	free(intake);
}

int intake_open(struct sbx_request *request, struct sbx_error *err)
{
	static const struct sbx_conn_ops ops = { .text = on_line, .closed = on_closed };
	struct intake *intake = SBX_NEW(struct intake);

	(void)err;
	intake->conn = sbx_answer_stream(request, jv_invalid());
	LIST_INSERT_HEAD(&intakes, intake, link);
	sbx_conn_adopt(intake->conn, &ops, intake);
	return 0;
}

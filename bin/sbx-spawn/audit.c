/* Puts on record what no call asked for: a template's commands, and the ends that come unasked. */
#include "lib/service/intake.h"
#include "spawn.h"

struct entry {
	STAILQ_ENTRY(entry) link;
	sbx_rpc_done *done;
	void *data;
};

static STAILQ_HEAD(, entry) unrecorded = STAILQ_HEAD_INITIALIZER(unrecorded);
static struct sbx_conn *audit;

static void conclude_first(bool recorded)
{
	SBX_FREE struct entry *entry = STAILQ_FIRST(&unrecorded);
	struct sbx_error err;

	if (!entry)
		return;
	STAILQ_REMOVE_HEAD(&unrecorded, link);
	sbx_error_set(&err, SBX_AUDIT_UNAVAILABLE,
		      "a computer's own command could not be recorded, and did not run");

	SBX_JSON reply = recorded ? sbx_reply_ok(jv_object()) : sbx_reply_error(&err);

	if (entry->done)
		entry->done(entry->data, reply);
	else if (!recorded)
		sbx_log("the end of a computer could not be recorded");
}

static void on_acknowledged(void *unused, const char *line, size_t size)
{
	(void)unused, (void)line;
	conclude_first(size == 0);
}

static void on_closed(void *unused)
{
	(void)unused;
	audit = NULL;
	while (!STAILQ_EMPTY(&unrecorded))
		conclude_first(false);
}

void audit_record(const struct computer *computer, const char *action, const char *reason, jv args,
		  sbx_rpc_done *done, void *data)
{
	static const struct sbx_conn_ops ops = { .text = on_acknowledged, .closed = on_closed };
	struct entry *entry = SBX_NEW(struct entry);
	SBX_JSON record = SBX_OBJECT(
		{ "kind", jv_string("lifecycle") }, { "tool", jv_string("computer") },
		{ "action", jv_string(action) }, { "computerId", jv_string(computer->id) },
		{ "at", sbx_json_of_integer(sbx_time_ms()) },
		{ "account", sbx_json_copy(computer->row, "owner") },
		{ "taskId", sbx_json_copy(computer->row, "taskId") },
		{ "reason", sbx_json_of_text(reason) }, { "args", args });
	SBX_BUF line = { 0 };
	struct sbx_error err;

	*entry = (struct entry){ .done = done, .data = data };
	STAILQ_INSERT_TAIL(&unrecorded, entry, link);
	if (!audit && !(audit = sbx_intake_open(&ops, &err))) {
		on_closed(NULL);
		return;
	}
	sbx_buf_add_text(&line, row_flag(computer->row, "metered") ? computer_owner(computer) : "");
	sbx_buf_add_text(&line, done ? "  " : " - ");
	sbx_json_print(&line, record);
	sbx_conn_send_text(audit, line.data, line.size);
}

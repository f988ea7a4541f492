/*
 * Writes audit records, and sends them to sbx-audit in the form that its intake.c describes. Only
 * what the table marks as audited gets in, and no message does.
 */
#include "lib/service/intake.h"
#include "route.h"

#define ARGS_MAX SBX_KIB(256)
#define OUTCOME_DELAY_MS 20
#define OUTCOMES_MAX SBX_KIB(64)

static struct sbx_conn *audit;
static STAILQ_HEAD(, call) unrecorded = STAILQ_HEAD_INITIALIZER(unrecorded);
static struct sbx_timer silence, outcome_timer;
/* Lines, without the last newline. They wait here so as to share a call's commit. */
static struct sbx_buf outcomes;

static void conclude(struct call *call, const struct sbx_error *cause)
{
	struct sbx_error err;

	if (cause && cause->code != SBX_LIMIT_EXCEEDED) {
		sbx_error_set(&err, SBX_AUDIT_UNAVAILABLE,
			      "it could not be recorded, and did not run: %s", cause->message);
		cause = &err;
	}
	call->recorded(call, cause);
}

static void on_closed(void *unused)
{
	struct call *call = STAILQ_FIRST(&unrecorded), *next;
	struct sbx_error err;

	(void)unused;
	audit = NULL;
	STAILQ_INIT(&unrecorded);
	sbx_error_set(&err, SBX_AUDIT_UNAVAILABLE, "sbx-audit does not answer");

	SBX_JSON reply = sbx_reply_error(&err);

	for (; call; call = next) {
		next = STAILQ_NEXT(call, unrecorded);
		/* Its record may yet be committed, and must not be read as a call that ran. */
		if (!call->refusal.code)
			record_outcome(call, reply);
		conclude(call, &err);
	}
}

static void on_silence(void *unused)
{
	if (STAILQ_EMPTY(&unrecorded))
		return;
	sbx_conn_close(audit);
	on_closed(unused);
}

static void on_acknowledged(void *unused, const char *line, size_t size)
{
	struct call *call = STAILQ_FIRST(&unrecorded);
	SBX_JSON reply = jv_invalid();
	struct sbx_error err;

	(void)unused;
	if (!call)
		return;
	STAILQ_REMOVE_HEAD(&unrecorded, unrecorded);
	if (!STAILQ_EMPTY(&unrecorded))
		sbx_timer_start(&silence, PATIENCE_MS, on_silence, NULL);
	if (size && sbx_json_parse(line, size, &reply, &err) == 0)
		sbx_error_from_json(&err, sbx_json_get(reply, "error"));
	conclude(call, size ? &err : NULL);
}

static int send_outcomes(struct sbx_error *err)
{
	static const struct sbx_conn_ops ops = { .text = on_acknowledged, .closed = on_closed };

	if (!audit && !(audit = sbx_intake_open(&ops, err)))
		return -1;
	if (outcomes.size)
		sbx_conn_send_text(audit, outcomes.data, outcomes.size);
	outcomes.size = 0;
	return 0;
}

void record_flush(void)
{
	struct sbx_error err;

	/* Where sbx-audit cannot be reached, they wait for the next call while there is room. */
	if (!outcomes.size || send_outcomes(&err) == 0 || outcomes.size <= OUTCOMES_MAX)
		return;
	sbx_log("outcomes were not recorded: %s", err.message);
	outcomes.size = 0;
}

static void on_outcome_timer(void *unused)
{
	(void)unused;
	record_flush();
}

static void put_caller(struct sbx_buf *line, const struct call *call)
{
	sbx_json_put(line, "at", sbx_json_of_integer(sbx_time_ms()));
	sbx_json_put(line, "account", sbx_json_get(call->caller, "account"));
	sbx_json_put(line, "taskId", sbx_json_get(call->caller, "taskId"));
	sbx_json_put_text(line, "callId", call->id);
}

/* Refuses a call that is too large to keep. */
static void print_args(struct call *call, struct sbx_buf *text)
{
	SBX_JSON args = sbx_schema_audited(call->action->params, sbx_json_get(call->json, "args"));

	if (jv_is_valid(args))
		sbx_json_print(text, args);
	if (text->size <= ARGS_MAX)
		return;
	sbx_buf_free(text);
	if (!call->refusal.code)
		sbx_error_set(&call->refusal, SBX_LIMIT_EXCEEDED,
			      "its command, paths and names come to more than 256 KiB");
}

static void print_call(struct call *call, struct sbx_buf *line)
{
	const struct sbx_action *action = call->action;
	SBX_BUF args = { 0 };

	if (action)
		print_args(call, &args);

	const char *reason = call->refusal.code ? sbx_code_name(call->refusal.code) : NULL;

	sbx_buf_add_text(line, sbx_json_flag(call->caller, "operator")
				       ? ""
				       : sbx_json_text(call->caller, "account"));
	sbx_buf_add_text(line, " ");
	sbx_buf_add_text(line, reason ?: "");
	sbx_buf_add_text(line, " {\"kind\":\"call\"");
	sbx_json_put_text(line, "tool", action ? action->tool : NULL);
	sbx_json_put_text(line, "action", action ? action->action : NULL);
	sbx_json_put_text(line, "computerId", call->computer_id);
	for (size_t i = 0; i < SBX_COUNT(sbx_handle_names); i++)
		sbx_json_put(line, sbx_handle_names[i],
			     sbx_json_get(call->json, sbx_handle_names[i]));
	put_caller(line, call);
	sbx_json_put(line, "tokenId", sbx_json_get(call->caller, "tokenId"));
	sbx_json_put_text(line, "verdict", reason ? "deny" : "allow");
	sbx_json_put_text(line, "reason", reason);
	sbx_buf_add_text(line, args.size ? ",\"args\":" : "");
	sbx_buf_add(line, args.data, args.size);
	sbx_buf_add_text(line, "}");
}

void record_call(struct call *call, record_done *done)
{
	SBX_BUF line = { 0 };
	struct sbx_error err;

	call->recorded = done;
	if (send_outcomes(&err) < 0) {
		err.code = SBX_AUDIT_UNAVAILABLE;
		conclude(call, &err);
		return;
	}
	if (STAILQ_EMPTY(&unrecorded)) {
		sbx_timer_start(&silence, PATIENCE_MS, on_silence, NULL);
		sbx_loop_expect();
	}
	STAILQ_INSERT_TAIL(&unrecorded, call, unrecorded);
	print_call(call, &line);
	sbx_conn_send_text(audit, line.data, line.size);
}

/* A computer chose these, so only numbers and flags are taken. */
static void put_ending(struct sbx_buf *line, jv reply, bool of_command)
{
	static const char *const keys[] = { SBX_ENDING_KEYS };
	struct sbx_error err;
	jv result;
	bool ok = sbx_reply_open(reply, &result, &err) == 0;

	sbx_json_put(line, "ok", jv_bool(ok));
	sbx_json_put_text(line, "code", ok ? NULL : sbx_code_name(err.code));
	if (!ok || !of_command || !sbx_json_has(result, keys[0]))
		return;
	sbx_json_put(line, keys[0], sbx_json_of_integer(sbx_json_integer(result, keys[0], -1)));
	for (size_t i = 1; i < SBX_COUNT(keys); i++)
		sbx_json_put(line, keys[i], sbx_json_of_flag(sbx_json_flag(result, keys[i])));
}

void record_outcome(const struct call *call, jv reply)
{
	/* Only a service is believed on what it made. */
	jv made = call->action->service ? sbx_json_get(reply, "result") : jv_invalid();

	sbx_buf_add(&outcomes, "\n", outcomes.size > 0);
	sbx_buf_add_text(&outcomes, "{\"kind\":\"outcome\"");
	sbx_json_put_text(&outcomes, "computerId",
			  call->computer_id ?: sbx_json_text(made, "computerId"));
	put_caller(&outcomes, call);
	put_ending(&outcomes, reply, !call->action->service);
	if (call->computer_id && !sbx_equal(call->computer_id, sbx_json_text(made, "computerId")))
		sbx_json_put(&outcomes, "madeComputerId", sbx_json_get(made, "computerId"));
	sbx_json_put(&outcomes, "madeSnapshotId", sbx_json_get(made, "snapshotId"));
	sbx_json_put(&outcomes, "madeTokenId", sbx_json_get(made, "tokenId"));
	sbx_json_put(&outcomes, "revokedTokenId", sbx_json_get(made, "revokedTokenId"));
	sbx_json_put(&outcomes, "durationMs",
		     sbx_json_of_integer(sbx_uptime_ms() - call->started_ms));
	sbx_buf_add_text(&outcomes, "}");
	if (outcomes.size > OUTCOMES_MAX)
		record_flush();
	else
		sbx_timer_ensure(&outcome_timer, OUTCOME_DELAY_MS, on_outcome_timer, NULL);
}

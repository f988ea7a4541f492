/*
 * One record for each connection, at its end, and for each refusal, in the form that sbx-audit's
 * intake.c describes. Each is kept until it is acknowledged, and sent again after an outage; while
 * they are not getting through, no connection begins.
 */
#include "egressd.h"
#include "lib/id.h"
#include "lib/service/intake.h"

/* Under load, records are gathered for this long to share a commit. */
#define GATHER_MS 10
#define RETRY_MS 250
#define PATIENCE_MS SBX_SECONDS(5)
#define BACKLOG_MAX SBX_MIB(8)
/* In each window, a source's first refusals are kept whole, and the others counted by reason. */
#define WINDOW_MS SBX_SECONDS(10)
#define WHOLE_REFUSALS_MAX 200
#define REFUSED_KEPT 64

static struct sbx_conn *audit;
/* Lines that await their answer; the last `unsent` bytes have not gone out. */
static struct sbx_buf backlog;
static size_t unsent;
static int64_t sent_ms, heard_ms, failed_ms;
static struct sbx_timer send_timer;
static bool finishing;

static void send_backlog(void *unused);

static void on_closed(void *unused)
{
	(void)unused;
	audit = NULL;
	unsent = backlog.size;
	if (unsent)
		sbx_timer_start(&send_timer, RETRY_MS, send_backlog, NULL);
}

static void on_answer(void *unused, const char *line, size_t size)
{
	SBX_JSON reply = jv_invalid();
	struct sbx_error err;

	if (backlog.size == unsent)
		return;
	if (size && sbx_json_parse(line, size, &reply, &err) == 0)
		sbx_error_from_json(&err, sbx_json_get(reply, "error"));
	if (size && err.code != SBX_LIMIT_EXCEEDED) {
		sbx_conn_close(audit);
		on_closed(unused);
		return;
	}
	if (size) {
		SBX_FREE char *account =
			sbx_format("%.*s", (int)strcspn(backlog.data, " "), backlog.data);

		account_suspend(account);
	}
	heard_ms = sbx_uptime_ms();
	sbx_buf_drop(&backlog,
		     (size_t)((char *)memchr(backlog.data, '\n', backlog.size) - backlog.data) + 1);
	if (finishing && !backlog.size)
		sbx_loop_stop();
}

static bool reach_audit(void)
{
	static const struct sbx_conn_ops ops = { .text = on_answer, .closed = on_closed };
	struct sbx_error err;

	if (audit || sbx_uptime_ms() - failed_ms < RETRY_MS)
		return audit;
	audit = sbx_intake_open(&ops, &err);
	if (!audit)
		failed_ms = sbx_uptime_ms();
	return audit;
}

static void send_backlog(void *unused)
{
	(void)unused;
	if (!unsent)
		return;
	if (!reach_audit()) {
		sbx_timer_start(&send_timer, RETRY_MS, send_backlog, NULL);
		return;
	}
	sbx_conn_send_text(audit, backlog.data + backlog.size - unsent, unsent - 1);
	unsent = 0;
	sent_ms = sbx_uptime_ms();
}

bool record_possible(void)
{
	return reach_audit() && backlog.size < BACKLOG_MAX &&
	       (!backlog.size || sbx_uptime_ms() - heard_ms < PATIENCE_MS);
}

static void add(const struct source *source, const struct event *event, int64_t count)
{
	const struct reason_info *reason = &reasons[event->reason];
	size_t before = backlog.size;
	char id[SBX_UUID_SIZE];

	if (!before)
		heard_ms = sbx_uptime_ms();
	sbx_uuid_make(id);
	sbx_buf_add_text(&backlog,
			 source->metered ? sbx_json_text(source->identity, "account") : "");
	sbx_buf_add_text(&backlog, source->identity_text[0] ? " - {\"kind\":\"egress\","
							    : " - {\"kind\":\"egress\"");
	sbx_buf_add_text(&backlog, source->identity_text);
	sbx_json_put(&backlog, "at", sbx_json_of_integer(sbx_time_ms()));
	sbx_json_put_text(&backlog, "connectionId", id);
	sbx_json_put_text(&backlog, "target", event->host);
	sbx_json_put(&backlog, "port", event->port ? jv_number(event->port) : jv_invalid());
	sbx_json_put_text(&backlog, "verdict", reason->denial ? "deny" : "allow");
	sbx_json_put_text(&backlog, "reason", reason->name);
	sbx_json_put(&backlog, "count", count ? sbx_json_of_integer(count) : jv_invalid());
	sbx_json_put(&backlog, "bytesOut", sbx_json_of_integer(event->bytes_out));
	sbx_json_put(&backlog, "bytesIn", sbx_json_of_integer(event->bytes_in));
	sbx_json_put(&backlog, "latencyMs", sbx_json_of_integer(event->latency_ms));
	sbx_json_put(&backlog, "durationMs", sbx_json_of_integer(event->duration_ms));
	sbx_buf_add_text(&backlog, "}\n");
	unsent += backlog.size - before;
	if (sbx_uptime_ms() - sent_ms >= GATHER_MS && !send_timer.handle)
		send_backlog(NULL);
	else
		sbx_timer_ensure(&send_timer, GATHER_MS, send_backlog, NULL);
}

static LIST_HEAD(, source) merging;

static void record_merged(void *unused)
{
	(void)unused;
	for (struct source *source; (source = LIST_FIRST(&merging)); source_put(source)) {
		LIST_REMOVE(source, merging);
		for (enum reason reason = 0; reason < REASON_COUNT; reason++)
			if (source->merged[reason])
				add(source, &(struct event){ .reason = reason },
				    source->merged[reason]);
		free(source->merged);
		source->merged = NULL;
	}
}

/* Returns whether it has only been counted. */
static bool merge(struct source *source, enum reason reason)
{
	static struct sbx_timer timer;
	int64_t now_ms = sbx_uptime_ms();

	if (now_ms - source->window_ms > WINDOW_MS) {
		source->window_ms = now_ms;
		source->refusals = 0;
	}
	if (++source->refusals <= WHOLE_REFUSALS_MAX && backlog.size < BACKLOG_MAX)
		return false;
	if (!source->merged) {
		source->merged = sbx_alloc(REASON_COUNT * sizeof(int64_t));
		source_hold(source);
		LIST_INSERT_HEAD(&merging, source, merging);
	}
	source->merged[reason]++;
	sbx_timer_ensure(&timer, SBX_SECONDS(1), record_merged, NULL);
	return true;
}

/* For a person's eyes: what an option could have allowed. */
static void remember(struct source *source, const struct event *event)
{
	struct sbx_rule exact = { .port = event->port };

	if (!event->host || standalone ||
	    (event->reason != REASON_NOT_ALLOWED && event->reason != REASON_PRIVATE_ADDRESS))
		return;
	snprintf(exact.host, sizeof(exact.host), "%s", event->host);

	SBX_FREE char *target = sbx_rule_text(&exact);

	if (sbx_json_size(source->refused) < REFUSED_KEPT || sbx_json_has(source->refused, target))
		sbx_json_set(&source->refused, target, jv_string(reasons[event->reason].name));
}

void record_event(struct source *source, const struct event *event)
{
	remember(source, event);
	/* One that got as far as carrying bytes always has its own record. */
	if (!reasons[event->reason].denial || event->bytes_out || event->bytes_in ||
	    !merge(source, event->reason))
		add(source, event, 0);
}

void record_finish(void)
{
	static struct sbx_timer deadline;

	record_merged(NULL);
	send_backlog(NULL);
	finishing = true;
	sbx_timer_start(&deadline, SBX_SECONDS(2), sbx_loop_stop_callback, NULL);
	while (backlog.size && deadline.handle)
		sbx_loop_run();
	if (backlog.size)
		sbx_log("%zu bytes of records were not acknowledged", backlog.size);
}

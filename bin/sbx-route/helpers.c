/* The connections to sbx-authz and sbx-audit, which all calls share. Trusts both. */
#include "lib/launch.h"
#include "route.h"

#define PATIENCE_MS SBX_SECONDS(5)
#define OUTCOME_DELAY_MS 20
#define OUTCOMES_MAX 512

static struct sbx_rpc authz = { .patience_ms = PATIENCE_MS },
		      audit = { .patience_ms = PATIENCE_MS };
static jv outcomes;
static struct sbx_timer outcome_timer;

/* One that cannot start is tried again by the first call that needs it. */
void helpers_start(void)
{
	static const char *const services[] = { "authz", "audit", "spawn" };
	struct sbx_error err;

	for (size_t i = 0; i < SBX_COUNT(services); i++) {
		SBX_FD int fd = sbx_launch_connect(services[i], &err);

		if (fd < 0)
			sbx_report(&err);
	}
}

static void ask(struct sbx_rpc *rpc, const char *service, jv line, sbx_rpc_done *done, void *data)
{
	struct sbx_error err;

	if (sbx_rpc_reach(rpc, service, &err) == 0) {
		sbx_rpc_send(rpc, line, done, data);
		return;
	}

	SBX_JSON reply = sbx_reply_error(&err);

	jv_free(line);
	done(data, reply);
}

void authz_ask(jv question, sbx_rpc_done *done, void *data)
{
	sbx_json_set(&question, "op", jv_string("decide"));
	ask(&authz, "authz", question, done, data);
}

void audit_commit(jv record, bool metered, sbx_rpc_done *done, void *data)
{
	ask(&audit, "audit",
	    SBX_OBJECT({ "op", jv_string("append") }, { "outcomes", sbx_json_take(&outcomes) },
		       { "record", record }, { "metered", sbx_json_of_flag(metered) }),
	    done, data);
}

static void on_outcomes_kept(void *data, jv reply)
{
	struct sbx_error err;
	jv result;

	(void)data;
	if (sbx_reply_open(reply, &result, &err) < 0)
		sbx_log("outcomes were not recorded: %s", err.message);
}

void audit_flush(void)
{
	if (!jv_is_valid(outcomes))
		return;
	audit_commit(jv_invalid(), false, on_outcomes_kept, NULL);
	if (audit.conn)
		sbx_conn_flush(audit.conn);
}

static void on_outcome_timer(void *unused)
{
	(void)unused;
	audit_flush();
}

void audit_add(jv record)
{
	sbx_json_append(&outcomes, record);
	if (sbx_json_size(outcomes) >= OUTCOMES_MAX)
		audit_flush();
	else
		sbx_timer_ensure(&outcome_timer, OUTCOME_DELAY_MS, on_outcome_timer, NULL);
}

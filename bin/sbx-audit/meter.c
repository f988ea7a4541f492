/* Keeps one account from filling the audit: a quota of bytes a day, and counts for its refusals. */
#include <search.h>

#include "audit.h"
#include "lib/service/config.h"

/* In each window, an account's first refusals are kept whole, and the others counted by reason. */
#define WINDOW_MS SBX_SECONDS(10)
#define WHOLE_REFUSALS_MAX 50
/* What a call costs beyond its own text: its outcome, and both hashes. */
#define CALL_OVERHEAD 384

struct meter {
	/* First, for the tree. */
	char *account;
	/* Calls with a dead token are metered apart: its holder must not stop the account. */
	int64_t day_started_ms, bytes, unauthenticated_bytes;
	int64_t window_started_ms, refusals;
	jv counts;
};

static void *meters;
static struct sbx_timer flush_soon;

static struct meter *meter_of(const char *account)
{
	struct meter **known = tfind(&account, &meters, sbx_compare_names), *meter;

	if (known)
		return *known;
	meter = SBX_NEW(struct meter);
	meter->account = sbx_strdup(account);
	meter->day_started_ms = sbx_uptime_ms();
	if (!tsearch(meter, &meters, sbx_compare_names))
		abort();
	return meter;
}

static void flush_one(const void *node, VISIT visit, int depth)
{
	struct meter *meter = *(struct meter *const *)node;

	(void)depth;
	if (visit != postorder && visit != leaf)
		return;
	SBX_JSON_EACH(count, meter->counts)
		store_add_json(SBX_OBJECT(
			{ "kind", jv_string("call") }, { "at", sbx_json_of_integer(sbx_time_ms()) },
			{ "account", jv_string(meter->account) }, { "verdict", jv_string("deny") },
			{ "reason", jv_string(count.key) }, { "count", jv_copy(count.value) }));
	sbx_json_free(&meter->counts);
}

void meter_flush(void)
{
	twalk(meters, flush_one);
}

static void on_flush(void *unused)
{
	(void)unused;
	meter_flush();
}

static void count(struct meter *meter, const char *reason)
{
	sbx_json_set(&meter->counts, reason,
		     sbx_json_of_integer(sbx_json_integer(meter->counts, reason, 0) + 1));
	sbx_timer_ensure(&flush_soon, WINDOW_MS, on_flush, NULL);
}

int meter_admit(const char *account, const char *reason, size_t size, struct sbx_error *err)
{
	struct meter *meter = meter_of(account);
	int64_t *bytes = sbx_equal(reason, sbx_code_name(SBX_UNAUTHENTICATED))
				 ? &meter->unauthenticated_bytes
				 : &meter->bytes;
	int64_t now = sbx_uptime_ms();

	if (now - meter->day_started_ms > SBX_DAYS(1)) {
		meter->day_started_ms = now;
		meter->bytes = meter->unauthenticated_bytes = 0;
	}
	if (now - meter->window_started_ms > WINDOW_MS) {
		meter->window_started_ms = now;
		meter->refusals = 0;
	}
	if (reason && ++meter->refusals > WHOLE_REFUSALS_MAX) {
		count(meter, reason);
		return 0;
	}
	if (*bytes >= sbx_quota(account, "auditPerDay")) {
		count(meter, reason ?: sbx_code_name(SBX_LIMIT_EXCEEDED));
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"%s has used up its audit quota for the day", meter->account);
	}
	*bytes += (int64_t)size + CALL_OVERHEAD;
	return 1;
}

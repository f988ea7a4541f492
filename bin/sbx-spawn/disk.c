/*
 * The disk quota of accounts, and the disk limit of an ordinary user's computers. No file system
 * quota is open to such a user, so we measure: whenever the free space has moved, and now and then
 * in case two moves cancelled out. A computer found over either has its commands killed, and may
 * only read and delete until it is under.
 */
#include <sys/statvfs.h>

#include "lib/paths.h"
#include "lib/service/config.h"
#include "spawn.h"

#define TICK_MS SBX_SECONDS(1)
/* While a computer runs whose own limit is measured. */
#define CLOSE_TICK_MS 100
#define ANYWAY_MS SBX_SECONDS(300)
/* Measuring takes at most one part in this many of the time. */
#define DUTY 5

static struct sbx_timer timer;
static bool measuring;
static int64_t measured_ms, free_bytes;
/* The least room that any account had left. */
static int64_t margin;
static int64_t tick_ms = TICK_MS;
/* By account, as last measured. */
static jv exceeding;

static bool is_metered(const struct computer *computer)
{
	return row_flag(computer->row, "metered");
}

static bool is_limited(const struct computer *computer)
{
	return row_flag(computer->row, "diskMeasured") && computer->device.conn;
}

static bool counts(const struct computer *computer)
{
	return (is_metered(computer) || is_limited(computer)) &&
	       !computer_is(computer, "destroyed");
}

bool disk_over_quota(const char *account)
{
	const struct computer *computer;

	LIST_FOREACH(computer, &computers, link)
		if (counts(computer) && row_flag(computer->row, "overQuota") &&
		    sbx_equal(computer_owner(computer), account))
			return sbx_json_flag(exceeding, account) ||
			       !row_flag(computer->row, "diskMeasured");
	return false;
}

static void enforce(struct computer *computer, int64_t bytes)
{
	int64_t limit = row_flag(computer->row, "diskMeasured")
				? sbx_json_integer(sbx_json_get(computer->row, "limits"), "disk", 0)
				: INT64_MAX;
	bool was = row_flag(computer->row, "overQuota");
	bool exceeded = bytes > limit || (is_metered(computer) &&
					  sbx_json_flag(exceeding, computer_owner(computer)));
	/* A command that was on its way at the last halt has escaped it. */
	bool halt = exceeded && (!was || bytes > computer->bytes);
	struct sbx_error err;

	margin = SBX_MIN(margin, SBX_MAX(limit - bytes, 0));
	computer->bytes = bytes;
	if (exceeded != was &&
	    computer_save(computer, SBX_OBJECT({ "overQuota", row_of_flag(exceeded) }), &err) < 0)
		sbx_report(&err);
	if (halt && computer->device.conn) {
		sbx_log("%s takes too much disk; ending its commands", computer->id);
		sbx_rpc_send(&computer->device, SBX_OBJECT({ "op", jv_string("halt") }), NULL,
			     NULL);
	}
}

static void judge(jv bytes)
{
	SBX_JSON totals = sbx_json_copy(bytes, "volumes");
	struct computer *computer;

	margin = INT64_MAX;
	sbx_json_free(&exceeding);
	LIST_FOREACH(computer, &computers, link)
		if (counts(computer) && is_metered(computer))
			sbx_json_set(&totals, computer_owner(computer),
				     sbx_json_of_integer(
					     sbx_json_integer(totals, computer_owner(computer), 0) +
					     sbx_json_integer(bytes, computer->id, 0)));
	SBX_JSON_EACH(total, totals) {
		int64_t room =
			sbx_quota(total.key, "disk") - sbx_json_integer(totals, total.key, 0);

		margin = SBX_MIN(margin, SBX_MAX(room, 0));
		sbx_json_set(&exceeding, total.key, sbx_json_of_flag(room < 0));
	}
	LIST_FOREACH(computer, &computers, link)
		if (counts(computer))
			enforce(computer, sbx_json_integer(bytes, computer->id, 0));
}

static void tick(void *unused);

static void on_measured(void *unused, jv reply)
{
	struct sbx_error err;
	jv bytes;

	(void)unused;
	measuring = false;
	if (sbx_reply_open(reply, &bytes, &err) < 0)
		sbx_log("measure the computers' files: %s", err.message);
	else
		judge(bytes);
	sbx_timer_start(&timer, SBX_MAX(tick_ms, (sbx_uptime_ms() - measured_ms) * (DUTY - 1)),
			tick, NULL);
}

static bool space_has_moved(void)
{
	static int64_t moved;
	struct statvfs fs;
	int64_t now = statvfs(sbx_paths.state, &fs) < 0 ? 0 : (int64_t)(fs.f_bfree * fs.f_frsize);

	moved += llabs(now - free_bytes);
	free_bytes = now;
	if (moved < margin / 2 && sbx_uptime_ms() - measured_ms < ANYWAY_MS)
		return false;
	moved = 0;
	return true;
}

static void tick(void *unused)
{
	SBX_JSON ids = jv_invalid();
	SBX_JSON accounts = jv_object();
	const struct computer *computer;

	(void)unused;
	tick_ms = TICK_MS;
	LIST_FOREACH(computer, &computers, link) {
		if (!counts(computer))
			continue;
		sbx_json_append(&ids, jv_string(computer->id));
		if (is_metered(computer))
			sbx_json_set(&accounts, computer_owner(computer), jv_true());
		if (is_limited(computer))
			tick_ms = CLOSE_TICK_MS;
	}
	if (!jv_is_valid(ids))
		return;
	if (space_has_moved()) {
		measuring = true;
		measured_ms = sbx_uptime_ms();
		provider_ask("native",
			     SBX_OBJECT({ "op", jv_string("measure") },
					{ "computerIds", jv_copy(ids) },
					{ "accounts", jv_keys(jv_copy(accounts)) }),
			     on_measured, NULL);
	} else {
		sbx_timer_start(&timer, tick_ms, tick, NULL);
	}
}

void disk_watch(const struct computer *computer)
{
	if (!counts(computer))
		return;
	/* It may be of an account that we have not measured. */
	margin = 0;
	if (is_limited(computer) && tick_ms != CLOSE_TICK_MS) {
		tick_ms = CLOSE_TICK_MS;
		sbx_timer_stop(&timer);
	}
	if (!measuring)
		sbx_timer_ensure(&timer, tick_ms, tick, NULL);
}

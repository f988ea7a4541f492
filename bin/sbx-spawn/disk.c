/*
 * The disk quota of accounts. No file system quota is open to an ordinary user, so we measure:
 * whenever the free space has moved, and now and then in case two moves cancelled out. An account
 * found over its quota has its commands killed, and may only read and delete until it is under.
 */
#include <sys/statvfs.h>

#include "lib/paths.h"
#include "lib/service/config.h"
#include "spawn.h"

#define TICK_MS SBX_SECONDS(1)
#define ANYWAY_MS SBX_SECONDS(300)
/* Measuring takes at most one part in this many of the time. */
#define DUTY 5

static struct sbx_timer timer;
static bool measuring;
static int64_t measured_ms, free_bytes;
/* The least room that any account had left. */
static int64_t margin;

static bool counts(const struct computer *computer)
{
	return computer->metered && !computer->doomed;
}

bool disk_over_quota(const char *account)
{
	const struct computer *computer;

	LIST_FOREACH(computer, &computers, link)
		if (counts(computer) && computer->over_quota && sbx_equal(computer->owner, account))
			return true;
	return false;
}

static void enforce(struct computer *computer, int64_t bytes, bool exceeded)
{
	/* A command that was on its way at the last halt has escaped it. */
	bool halt = exceeded && (!computer->over_quota || bytes > computer->bytes);
	struct sbx_error err;

	computer->bytes = bytes;
	if (exceeded != computer->over_quota &&
	    sbx_db_run(registry, "UPDATE computers SET overQuota = ? WHERE computerId = ?",
		       SBX_VALUES(jv_bool(exceeded), jv_string(computer->id)), NULL, &err) < 0)
		sbx_report(&err);
	else
		computer->over_quota = exceeded;
	if (halt && computer->device.conn) {
		sbx_log("%s is over its disk quota; ending the commands of %s", computer->owner,
			computer->id);
		sbx_rpc_send(&computer->device, SBX_OBJECT({ "op", jv_string("halt") }), NULL,
			     NULL);
	}
}

static void judge(jv bytes)
{
	SBX_JSON totals = jv_object();
	SBX_JSON exceeding = jv_object();
	struct computer *computer;

	margin = INT64_MAX;
	LIST_FOREACH(computer, &computers, link)
		if (counts(computer))
			sbx_json_set(
				&totals, computer->owner,
				sbx_json_of_integer(sbx_json_integer(totals, computer->owner, 0) +
						    sbx_json_integer(bytes, computer->id, 0)));
	SBX_JSON_EACH(total, totals) {
		int64_t room =
			sbx_quota(total.key, "disk") - sbx_json_integer(totals, total.key, 0);

		margin = SBX_MIN(margin, SBX_MAX(room, 0));
		sbx_json_set(&exceeding, total.key, sbx_json_of_flag(room < 0));
	}
	LIST_FOREACH(computer, &computers, link)
		if (counts(computer))
			enforce(computer, sbx_json_integer(bytes, computer->id, 0),
				sbx_json_flag(exceeding, computer->owner));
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
	sbx_timer_start(&timer, SBX_MAX(TICK_MS, (sbx_uptime_ms() - measured_ms) * (DUTY - 1)),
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
	const struct computer *computer;

	(void)unused;
	LIST_FOREACH(computer, &computers, link)
		if (counts(computer))
			sbx_json_append(&ids, jv_string(computer->id));
	if (!jv_is_valid(ids))
		return;
	if (space_has_moved()) {
		measuring = true;
		measured_ms = sbx_uptime_ms();
		provider_ask(
			"native",
			SBX_OBJECT({ "op", jv_string("measure") }, { "computerIds", jv_copy(ids) }),
			on_measured, NULL);
	} else {
		sbx_timer_start(&timer, TICK_MS, tick, NULL);
	}
}

void disk_watch(void)
{
	/* The new computer may be of an account that we have not measured. */
	margin = 0;
	if (!measuring)
		sbx_timer_ensure(&timer, TICK_MS, tick, NULL);
}

/*
 * Forwards records from the database, each sink from its own stored position, so that an outage of
 * either side loses nothing. A command gets one batch on its stdin for each run, and has taken it
 * if it exits 0. After a crash a batch may come twice; "seq" tells. Trusts the operator's commands.
 */
#include <signal.h>
#include <sys/mman.h>

#include "audit.h"
#include "lib/child.h"
#include "lib/file.h"
#include "lib/service/config.h"

#define GATHER_MS 100
#define BATCH_BYTES SBX_KIB(256)
#define RUN_MS SBX_SECONDS(60)
#define BACKOFF_MAX_MS SBX_SECONDS(60)
/* No name in the settings can be empty. */
#define STDERR_SINK ""

struct sink {
	SLIST_ENTRY(sink) link;
	char *name;
	/* The last record that it has taken, and the last of the batch that it is given. */
	int64_t seq, offered;
	struct sbx_child child;
	/* While a command runs, its deadline; otherwise the wait before the next try. */
	struct sbx_timer timer;
	int64_t backoff_ms;
};

static SLIST_HEAD(, sink) sinks;
static struct sbx_timer gather;

static struct sink *sink_named(const char *name)
{
	SBX_JSON row = jv_invalid();
	struct sbx_error err;
	struct sink *sink;

	SLIST_FOREACH(sink, &sinks, link)
		if (sbx_equal(sink->name, name))
			return sink;
	sink = SBX_NEW(struct sink);
	sink->name = sbx_strdup(name);
	if (sbx_db_row(store,
		       "SELECT max(seq) AS seq FROM (SELECT seq FROM sinks WHERE name = ? UNION "
		       "SELECT seq FROM anchor)",
		       SBX_VALUES(jv_string(name)), &row, &err) < 0)
		sbx_report(&err);
	sink->seq = sbx_json_integer(row, "seq", 0);
	SLIST_INSERT_HEAD(&sinks, sink, link);
	return sink;
}

/* Commands by name; the one for stderr is null. */
static jv configured(void)
{
	jv settings = sbx_settings("audit"), all = jv_object();

	sbx_json_merge(&all, sbx_json_get(settings, "sinks"));
	if (!sbx_json_is(sbx_json_get(settings, "stderr"), JV_KIND_FALSE))
		sbx_json_set(&all, STDERR_SINK, jv_null());
	return all;
}

int64_t sinks_delivered(void)
{
	SBX_JSON all = configured();
	int64_t seq = store_head.seq;

	SBX_JSON_EACH(each, all)
		seq = SBX_MIN(seq, sink_named(each.key)->seq);
	return seq;
}

static void feed_all(void *unused);

static void succeed(struct sink *sink)
{
	struct sbx_error err;

	sink->seq = sink->offered;
	sink->backoff_ms = 0;
	if (sbx_db_run(store, "REPLACE INTO sinks VALUES (?, ?)",
		       SBX_VALUES(jv_string(sink->name), sbx_json_of_integer(sink->seq)), NULL,
		       &err) < 0)
		sbx_report(&err);
	if (sink->seq < store_head.seq)
		sbx_timer_start(&gather, 1, feed_all, NULL);
}

static void back_off(struct sink *sink, const char *why)
{
	sink->backoff_ms = SBX_MIN(2 * sink->backoff_ms + 250, BACKOFF_MAX_MS);
	sbx_log("sink \"%s\": %s; trying again in %d ms", sink->name, why, (int)sink->backoff_ms);
	sbx_timer_start(&sink->timer, sink->backoff_ms, feed_all, NULL);
}

static void on_command_ended(void *data, int status)
{
	struct sink *sink = data;

	sbx_timer_stop(&sink->timer);
	if (status == 0)
		succeed(sink);
	else
		back_off(sink, "its command failed");
}

static void on_command_late(void *data)
{
	kill(-((struct sink *)data)->child.pid, SIGKILL);
}

static int run_command(struct sink *sink, const char *command, const struct sbx_buf *batch,
		       struct sbx_error *err)
{
	SBX_FD int input = memfd_create("records", MFD_CLOEXEC);
	pid_t pid;

	if (input < 0 || sbx_fd_write(input, batch->data, batch->size) < 0 ||
	    lseek(input, 0, SEEK_SET) < 0)
		return sbx_fail_errno(err, "prepare its input");
	pid = sbx_child_start(SBX_CHOICES("/bin/sh", "-c", command),
			      (int[]){ input, -1, STDERR_FILENO }, 3, err);
	if (pid < 0)
		return -1;
	sbx_child_watch(&sink->child, pid, on_command_ended, sink);
	sbx_timer_start(&sink->timer, RUN_MS, on_command_late, sink);
	return 0;
}

static int feed(struct sink *sink, const char *command, struct sbx_error *err)
{
	struct query query = { sink->seq, store_head.seq, jv_invalid() };
	SBX_BUF batch = { 0 };

	while (query.cursor < query.end && batch.size < BATCH_BYTES)
		if (query_step(&query, &batch, err) < 0)
			return -1;
	sink->offered = query.cursor;
	if (command && batch.size)
		return run_command(sink, command, &batch, err);
	sbx_log_rotate();
	if (sbx_fd_write(STDERR_FILENO, batch.data, batch.size) < 0)
		return sbx_fail_errno(err, "write");
	succeed(sink);
	return 0;
}

static void feed_all(void *unused)
{
	SBX_JSON all = configured();
	struct sbx_error err;

	(void)unused;
	SBX_JSON_EACH(each, all) {
		struct sink *sink = sink_named(each.key);

		if (sink->seq < store_head.seq && !sink->child.pid && !sink->timer.handle &&
		    feed(sink, sbx_json_as_text(each.value), &err) < 0)
			back_off(sink, err.message);
	}
}

void sinks_notify(void)
{
	sbx_timer_ensure(&gather, GATHER_MS, feed_all, NULL);
}

/* Commands get the rest after the next start. */
void sinks_stop(void)
{
	struct sbx_error err;
	struct sink *sink;

	SLIST_FOREACH(sink, &sinks, link) {
		if (sink->child.pid)
			on_command_late(sink);
		if (sbx_equal(sink->name, STDERR_SINK) && sink->seq < store_head.seq &&
		    !sbx_json_is(sbx_json_get(sbx_settings("audit"), "stderr"), JV_KIND_FALSE))
			feed(sink, NULL, &err);
	}
}

/* The life of a computer after its create: watching it, stopping it, and removing it. */
#include "lib/paths.h"
#include "lib/sock.h"
#include "spawn.h"

/* How long the router can say that a computer was destroyed, and not just that it is unknown. */
#define REMEMBER_MS SBX_DAYS(7)
/* A removal that fails is tried again, ever less often. */
#define RETRY_FIRST_MS 100
#define RETRY_MOST_MS SBX_SECONDS(30)

struct computers computers;

static struct sbx_buf slots_taken;

void waiters_add(struct waiters *waiters, struct sbx_request *request)
{
	struct waiter *waiter = SBX_NEW(struct waiter);

	waiter->request = request;
	SLIST_INSERT_HEAD(waiters, waiter, link);
}

void waiters_answer(struct waiters *waiters, jv reply)
{
	for (struct waiter *waiter; (waiter = SLIST_FIRST(waiters)); free(waiter)) {
		struct sbx_error err;
		jv result;

		SLIST_REMOVE_HEAD(waiters, link);
		if (sbx_reply_open(reply, &result, &err) < 0)
			sbx_refuse(waiter->request, &err);
		else
			sbx_reply(waiter->request, jv_copy(result));
	}
	jv_free(reply);
}

struct computer *computer_new(const char *id, const char *provider, const char *owner, int slot)
{
	struct computer *computer = SBX_NEW(struct computer);

	if (slot < 0)
		slot = (int)strlen(sbx_buf_text(&slots_taken));
	while (slots_taken.size <= (size_t)slot)
		sbx_buf_add(&slots_taken, "", 1);
	slots_taken.data[slot] = 1;
	snprintf(computer->id, sizeof(computer->id), "%s", id);
	computer->provider = sbx_strdup(provider);
	computer->owner = sbx_strdup(owner);
	computer->slot = slot;
	LIST_INSERT_HEAD(&computers, computer, link);
	return computer;
}

struct computer *computer_find(const char *id)
{
	struct computer *computer;

	LIST_FOREACH(computer, &computers, link)
		if (sbx_equal(computer->id, id))
			break;
	return computer;
}

static void stop_watching(struct computer *computer)
{
	sbx_rpc_close(&computer->device);
	sbx_timer_stop(&computer->await);
	sbx_watch_close(&computer->holder);
}

void computer_free(struct computer *computer)
{
	stop_watching(computer);
	sbx_timer_stop(&computer->retry);
	LIST_REMOVE(computer, link);
	slots_taken.data[computer->slot] = 0;
	jv_free(computer->warning);
	free(computer->provider);
	free(computer->owner);
	free(computer);
}

static void ask_provider(struct computer *computer, const char *op, sbx_rpc_done *done)
{
	computer->busy = true;
	provider_ask(computer->provider,
		     SBX_OBJECT({ "op", jv_string(op) }, { "computerId", jv_string(computer->id) }),
		     done, computer);
}

static int forget_old(struct sbx_error *err)
{
	static int64_t last_ms;

	if (last_ms && sbx_uptime_ms() - last_ms < SBX_HOURS(1))
		return 0;
	last_ms = sbx_uptime_ms();
	return sbx_db_run(registry, "DELETE FROM computers WHERE slot IS NULL AND destroyedAt < ?",
			  SBX_VALUES(sbx_json_of_integer(sbx_time_ms() - REMEMBER_MS)), NULL, err);
}

static void on_removed(void *data, jv reply);

/* Its rules and secrets go last, when nothing can use them any more. */
static void on_unmade(void *data, jv reply)
{
	struct computer *computer = data;

	if (computer->opened && sbx_json_flag(reply, "ok"))
		egress_ask(SBX_OBJECT({ "op", jv_string("close") },
				      { "computerId", jv_string(computer->id) }),
			   on_removed, computer);
	else
		on_removed(computer, reply);
}

/* Whatever the provider is doing for it ends by coming here again. */
static void remove_when_free(void *data)
{
	struct computer *computer = data;

	if (!computer->busy)
		ask_provider(computer, "remove", on_unmade);
}

static void on_removed(void *data, jv reply)
{
	struct computer *computer = data;
	struct sbx_error err;
	jv result;

	computer->busy = false;
	if (sbx_reply_open(reply, &result, &err) < 0 ||
	    sbx_db_run(registry, "UPDATE computers SET slot = NULL WHERE computerId = ?",
		       SBX_VALUES(jv_string(computer->id)), NULL, &err) < 0 ||
	    forget_old(&err) < 0) {
		sbx_log("remove %s: %s", computer->id, err.message);
		waiters_answer(&computer->removers, sbx_reply_error(&err));
		computer->retry_ms =
			SBX_MIN(2 * computer->retry_ms + RETRY_FIRST_MS, RETRY_MOST_MS);
		sbx_timer_start(&computer->retry, computer->retry_ms, remove_when_free, computer);
		return;
	}
	waiters_answer(&computer->removers, sbx_reply_ok(jv_object()));
	computer_free(computer);
}

int computer_destroy(struct computer *computer, struct sbx_error *err)
{
	if (!computer->doomed &&
	    sbx_db_run(registry,
		       "UPDATE computers SET callKey = iif(state = 'starting', NULL, callKey), "
		       "state = 'destroyed',"
		       " env = NULL, destroyedAt = ? WHERE computerId = ?",
		       SBX_VALUES(sbx_json_of_integer(sbx_time_ms()), jv_string(computer->id)),
		       NULL, err) < 0)
		return -1;
	computer->doomed = true;
	stop_watching(computer);
	remove_when_free(computer);
	return 0;
}

int computer_remove(struct sbx_request *request, struct sbx_error *err)
{
	struct computer *computer = computer_find(sbx_json_text(request->call, "computerId"));

	if (!computer)
		return sbx_reply(request, jv_object());
	waiters_add(&computer->removers, request);
	if (computer_destroy(computer, err) < 0)
		waiters_answer(&computer->removers, sbx_reply_error(err));
	return 0;
}

static void destroy_unasked(struct computer *computer)
{
	struct sbx_error err;

	if (computer_destroy(computer, &err) < 0) {
		stop_watching(computer);
		sbx_report(&err);
	}
}

static void on_holder_gone(void *data, int events)
{
	(void)events;
	destroy_unasked(data);
}

static void on_device_lost(void *data)
{
	struct computer *computer = data;
	struct sbx_error err;

	sbx_log("computer %s has crashed", computer->id);
	if (registry_set_state(computer->id, "crashed", &err) < 0)
		sbx_report(&err);
}

/* Fails if the holder has ended already. */
static int watch_holder(struct computer *computer, const char *holder, struct sbx_error *err)
{
	int fd = holder ? sbx_process_open(holder) : -1;

	if (!holder)
		return 0;
	if (fd < 0)
		return sbx_fail(err, SBX_NOT_FOUND, "the process that asked for it has ended");
	sbx_watch_open(&computer->holder, fd, on_holder_gone, computer);
	sbx_watch_set(&computer->holder, SBX_READABLE);
	return 0;
}

static int watch_device(struct computer *computer, struct sbx_error *err)
{
	SBX_FREE char *path = sbx_computer_socket_path(computer->id);
	int fd = sbx_sock_connect(path);

	if (fd < 0)
		return sbx_fail_errno(err, "reach computer %s", computer->id);
	computer->device = (struct sbx_rpc){ .lost = on_device_lost, .data = computer };
	sbx_rpc_open(&computer->device, fd);
	egress_await(computer);
	return 0;
}

int computer_adopt(struct computer *computer, const char *holder, struct sbx_error *err)
{
	if (computer->metered)
		disk_watch();
	return watch_holder(computer, holder, err) < 0 ? -1 : watch_device(computer, err);
}

static void reconcile(jv row)
{
	const char *state = sbx_json_text(row, "state");
	struct computer *computer =
		computer_new(sbx_json_text(row, "computerId"), sbx_json_text(row, "provider"),
			     sbx_json_text(row, "owner"), (int)sbx_json_integer(row, "slot", 0));
	struct sbx_error err;

	computer->metered = sbx_json_integer(row, "metered", 0);
	computer->over_quota = sbx_json_integer(row, "overQuota", 0);
	computer->opened = sbx_json_integer(row, "opened", 0);
	computer->doomed = sbx_equal(state, "destroyed");
	if (computer->metered)
		disk_watch();
	/* Nobody was told of one that was still starting. */
	if (computer->doomed || sbx_equal(state, "starting") ||
	    watch_holder(computer, sbx_json_text(row, "holder"), &err) < 0)
		destroy_unasked(computer);
	else if (sbx_equal(state, "running") && watch_device(computer, &err) < 0 &&
		 err.code == SBX_NOT_FOUND)
		on_device_lost(computer);
}

int computers_reconcile(struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(
		    registry,
		    "SELECT computerId, provider, owner, state, slot, metered, overQuota, holder,"
		    " opened FROM computers WHERE slot IS NOT NULL",
		    SBX_NO_VALUES, &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows)
		reconcile(row.value);
	return 0;
}

/* Why a computer could not be stopped, for those who asked. */
static struct sbx_error stop_fault;

static void on_stopped(void *data, jv reply)
{
	struct computer *computer = data;
	struct sbx_error err;
	jv result;

	computer->busy = false;
	computer->stopped = true;
	if (sbx_reply_open(reply, &result, &err) < 0) {
		sbx_error_wrap(&err, "stop %s", computer->id);
		stop_fault = err;
	}
	if (computer->doomed)
		remove_when_free(computer);
}

/* Goes round until every computer has been seen to, and no provider is at work. */
static void stop_all(void *data)
{
	static struct sbx_timer again;
	struct sbx_error err;
	bool waiting = false;

	for (struct computer *computer = LIST_FIRST(&computers), *next; computer; computer = next) {
		next = LIST_NEXT(computer, link);
		waiting |= computer->busy || !computer->stopped;
		if (computer->busy || computer->stopped)
			continue;
		if (computer->device.conn && registry_set_state(computer->id, "stopped", &err) < 0)
			sbx_report(&err);
		sbx_rpc_close(&computer->device);
		ask_provider(computer, "stop", on_stopped);
	}
	if (waiting)
		sbx_timer_start(&again, 5, stop_all, data);
	else
		waiters_answer(data, stop_fault.code ? sbx_reply_error(&stop_fault)
						     : sbx_reply_ok(jv_object()));
}

int computers_stop(struct sbx_request *request, struct sbx_error *err)
{
	static struct waiters stoppers;
	struct computer *computer;

	(void)err;
	if (SLIST_EMPTY(&stoppers)) {
		stop_fault.code = SBX_OK;
		LIST_FOREACH(computer, &computers, link)
			computer->stopped = false;
	}
	waiters_add(&stoppers, request);
	stop_all(&stoppers);
	return 0;
}

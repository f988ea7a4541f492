/* Pausing, stopping and removing. Each may be asked for again, and is finished after a restart. */
#include "spawn.h"

#define USUAL_GRACE_MS SBX_SECONDS(5)
/* Beyond the grace: for its processes to take SIGTERM, and for it to say so. */
#define DRAIN_SLACK_MS SBX_SECONDS(3)
#define SERVICES_GRACE_MS 500
/* How long the router can say that a computer was destroyed, and not just that it is unknown. */
#define REMEMBER_MS SBX_DAYS(7)
/* A stop or a removal that fails is tried again, ever less often. */
#define RETRY_FIRST_MS 100
#define RETRY_MOST_MS SBX_SECONDS(30)

int computer_refuse_state(const struct computer *computer, const char *wanted,
			  struct sbx_error *err)
{
	return sbx_fail(err, SBX_CONFLICT, "computer %s is %s, and only one that is %s can be",
			computer->id, sbx_json_text(computer->row, "state"), wanted);
}

/* The state comes first, so that no call is sent to wait on it. */
static int freeze(struct task *task, struct sbx_error *err)
{
	struct computer *computer = task->computer;

	if (!computer_is(computer, "paused") && !computer_is(computer, "running"))
		return computer_refuse_state(computer, "running", err);
	if (computer_is(computer, "running") &&
	    computer_become(computer, "paused", "Paused", jv_invalid(), err) < 0)
		return -1;
	return task_ask_provider(task, "pause", jv_invalid());
}

static void undo_pause(struct task *task, const struct sbx_error *cause)
{
	(void)cause;
	if (computer_is(task->computer, "paused"))
		task_queue(task->computer, &resuming, jv_invalid());
}

const struct recipe pausing = { STEPS(freeze), undo_pause };

static int thaw(struct task *task, struct sbx_error *err)
{
	if (!computer_is(task->computer, "paused") && !computer_is(task->computer, "running"))
		return computer_refuse_state(task->computer, "paused", err);
	return task_ask_provider(task, "resume", jv_invalid());
}

static int mark_resumed(struct task *task, struct sbx_error *err)
{
	if (!computer_is(task->computer, "paused"))
		return STEP_DONE;
	if (computer_become(task->computer, "running", "Resumed", jv_invalid(), err) < 0)
		return -1;
	watch_lifetime(task->computer);
	return STEP_DONE;
}

const struct recipe resuming = { STEPS(thaw, mark_resumed) };

int computer_pause(struct sbx_request *request, struct sbx_error *err)
{
	return task_request(request, &pausing, err);
}

int computer_resume(struct sbx_request *request, struct sbx_error *err)
{
	return task_request(request, &resuming, err);
}

static const char *reason_of(const struct task *task)
{
	return sbx_json_text(task->args, "reason") ?: "Stopped";
}

static int64_t grace_of(const struct task *task)
{
	return sbx_json_integer(task->args, "graceMs", USUAL_GRACE_MS);
}

static int begin_draining(struct task *task, struct sbx_error *err)
{
	struct computer *computer = task->computer;
	bool paused = computer_is(computer, "paused");

	if (computer_is(computer, "stopped") || computer_is(computer, "crashed"))
		return task_skip(task);
	if (computer_become(computer, "draining", reason_of(task),
			    SBX_OBJECT({ "pending", jv_string(sbx_json_text(task->args, "pending")
								      ?: "stop") },
				       { "ending", sbx_json_copy(task->args, "ending") }),
			    err) < 0)
		return -1;
	return paused && grace_of(task) ? task_ask_provider(task, "resume", jv_invalid())
					: STEP_DONE;
}

/* Files that are about to be deleted need no tidy end, but those outside the computer do. */
static int drain(struct task *task, struct sbx_error *err)
{
	const struct computer *computer = task->computer;
	bool terminate = !sbx_json_has(task->args, "pending") ||
			 jv_is_valid(computer_planned(computer, "mounts")) ||
			 jv_is_valid(computer_planned(computer, "volumes"));

	if (!grace_of(task) || !computer->device.conn)
		return STEP_DONE;
	sbx_json_set(&task->args, "regardless", jv_true());
	return task_ask_device(task,
			       SBX_OBJECT({ "op", jv_string("drain") },
					  { "terminate", jv_bool(terminate) },
					  { "ms", sbx_json_of_integer(grace_of(task)) }),
			       grace_of(task) + DRAIN_SLACK_MS, err);
}

static int end_processes(struct task *task, struct sbx_error *err)
{
	(void)err;
	watch_end(task->computer);
	return task_ask_provider(task, "stop", jv_invalid());
}

static int mark_stopped(struct task *task, struct sbx_error *err)
{
	if (computer_become(task->computer, "stopped", reason_of(task),
			    SBX_OBJECT({ "pending", jv_null() }), err) < 0)
		return -1;
	task->computer->retry_ms = 0;
	watch_lifetime(task->computer);
	return STEP_DONE;
}

static void retry(struct computer *computer, sbx_callback *again)
{
	computer->retry_ms = SBX_MIN(2 * computer->retry_ms + RETRY_FIRST_MS, RETRY_MOST_MS);
	sbx_timer_start(&computer->retry, computer->retry_ms, again, computer);
}

static int unless_stopped(struct task *task, struct sbx_error *err)
{
	(void)err;
	return computer_is(task->computer, "draining") ? STEP_DONE : task_skip(task);
}

static void retry_stop(struct task *task, const struct sbx_error *cause);

static const struct recipe finishing = { STEPS(unless_stopped, end_processes, mark_stopped),
					 retry_stop };

static void stop_again(void *data)
{
	struct computer *computer = data;

	task_queue(computer, &finishing,
		   SBX_OBJECT({ "reason", sbx_json_copy(computer->row, "reason") }));
}

static void retry_stop(struct task *task, const struct sbx_error *cause)
{
	if (!computer_is(task->computer, "draining"))
		return;
	sbx_log("stop %s: %s", task->computer->id, cause->message);
	retry(task->computer, stop_again);
}

const struct recipe stopping = { STEPS(begin_draining, drain, end_processes, mark_stopped),
				 retry_stop };

static const struct recipe draining = { STEPS(begin_draining, drain) };

/* A new stop or removal has to wait for those before it, so none of them gets longer than it. */
static void hasten(struct computer *computer, int64_t grace_ms)
{
	struct task *task;

	STAILQ_FOREACH(task, &computer->tasks, link) {
		if ((task->recipe != &stopping && task->recipe != &draining) ||
		    grace_of(task) <= grace_ms)
			continue;
		sbx_json_set(&task->args, "graceMs", sbx_json_of_integer(grace_ms));
		task_hurry_device(task,
				  SBX_OBJECT({ "op", jv_string("hurry") },
					     { "ms", sbx_json_of_integer(grace_ms) }),
				  grace_ms + DRAIN_SLACK_MS);
	}
}

int computer_stop(struct sbx_request *request, struct sbx_error *err)
{
	struct computer *computer = computer_of(request, err);

	if (!computer)
		return -1;
	hasten(computer, sbx_json_integer(request->args, "graceMs", USUAL_GRACE_MS));
	return task_request(request, &stopping, err);
}

static int unless_started(struct task *task, struct sbx_error *err)
{
	(void)err;
	return computer_is(task->computer, "crashed") ? STEP_DONE : task_skip(task);
}

const struct recipe tidying = { STEPS(unless_started, end_processes) };

static int delete_files(struct task *task, struct sbx_error *err)
{
	(void)err;
	watch_end(task->computer);
	return task_ask_provider(task, "remove", jv_invalid());
}

/* Its rules and secrets go last, when nothing can use them any more. */
static int close_egress(struct task *task, struct sbx_error *err)
{
	(void)err;
	return row_flag(task->computer->row, "opened")
		       ? task_ask_egress(task, "close", jv_invalid())
		       : STEP_DONE;
}

static int release(struct task *task, struct sbx_error *err)
{
	static int64_t forgot_ms;

	task->result = jv_object();
	if (!forgot_ms || sbx_uptime_ms() - forgot_ms > SBX_HOURS(1)) {
		forgot_ms = sbx_uptime_ms();
		if (sbx_db_run(registry,
			       "DELETE FROM computers WHERE slot IS NULL AND destroyedAt < ?",
			       SBX_VALUES(sbx_json_of_integer(sbx_time_ms() - REMEMBER_MS)), NULL,
			       err) < 0)
			return -1;
	}
	return sbx_db_run(registry,
			  sbx_json_has(task->computer->row, "shape")
				  ? "DELETE FROM computers WHERE computerId = ?"
				  : "UPDATE computers SET slot = NULL WHERE computerId = ?",
			  SBX_VALUES(jv_string(task->computer->id)), NULL, err);
}

static void remove_again(void *computer)
{
	computer_discard(computer, NULL);
}

static void retry_removal(struct task *task, const struct sbx_error *cause)
{
	sbx_log("remove %s: %s", task->computer->id, cause->message);
	retry(task->computer, remove_again);
}

static const struct recipe removing = { STEPS(delete_files, close_egress, release), retry_removal,
					.last = true };

struct task *computer_destroy(struct computer *computer, const char *reason, struct sbx_error *err)
{
	/* Nobody has been told of one whose create is not over, so its key is free again. */
	bool untold = computer_is(computer, "starting") && !sbx_json_has(computer->row, "pending");
	struct task *task;

	STAILQ_FOREACH(task, &computer->tasks, link)
		if (task->recipe == &removing)
			return task;
	if (!computer_is(computer, "destroyed") &&
	    computer_become(computer, "destroyed", reason,
			    SBX_OBJECT({ "destroyedAt", sbx_json_of_integer(sbx_time_ms()) },
				       { "callKey", untold ? jv_null() : jv_invalid() }),
			    err) < 0)
		return NULL;
	pool_leave(computer);
	if (row_flag(computer->row, "metered"))
		pools_tend_own(computer_owner(computer));
	watch_end(computer);
	sbx_timer_stop(&computer->retry);
	sbx_watch_close(&computer->holder);
	return task_queue(computer, &removing, jv_invalid());
}

void computer_discard(struct computer *computer, const char *reason)
{
	struct sbx_error err;

	if (computer_destroy(computer, reason ?: "Removed", &err))
		return;
	/* The database refuses. A restart would find it as it was, and decide again. */
	sbx_report(&err);
	pool_leave(computer);
	sbx_watch_close(&computer->holder);
	sbx_timer_start(&computer->retry, RETRY_MOST_MS, remove_again, computer);
}

struct retirement {
	char id[SBX_UUID_SIZE];
	const char *reason;
	struct sbx_request *request;
};

/* However the draining went. */
static void on_drained(void *data, jv reply)
{
	SBX_FREE struct retirement *retirement = data;
	struct computer *computer = computer_find(retirement->id);
	struct sbx_request *request = retirement->request;
	struct sbx_error err;
	struct task *task;

	(void)reply;
	if (!request && computer)
		computer_discard(computer, retirement->reason);
	else if (request && !computer)
		sbx_reply(request, jv_object());
	else if (request && (task = computer_destroy(computer, retirement->reason, &err)))
		task_answer(task, request);
	else if (request)
		sbx_refuse(request, &err);
}

void computer_retire(struct computer *computer, const char *reason, jv args,
		     struct sbx_request *request)
{
	struct retirement *retirement = SBX_NEW(struct retirement);
	int64_t grace_ms = sbx_json_integer(args, "graceMs", USUAL_GRACE_MS);

	*retirement = (struct retirement){ .reason = reason, .request = request };
	memcpy(retirement->id, computer->id, sizeof(retirement->id));
	hasten(computer, grace_ms);
	/* The calls of one that is paused were not going to end. */
	if (!grace_ms || !(computer_is(computer, "running") || computer_is(computer, "draining")))
		on_drained(retirement, jv_invalid());
	else
		task_listen(task_queue(computer, &draining,
				       SBX_OBJECT({ "reason", jv_string(reason) },
						  { "pending", jv_string("remove") },
						  { "graceMs", sbx_json_of_integer(grace_ms) })),
			    on_drained, retirement);
}

int computer_remove(struct sbx_request *request, struct sbx_error *err)
{
	struct computer *computer = computer_find(sbx_json_text(request->call, "computerId"));

	(void)err;
	if (!computer)
		return sbx_reply(request, jv_object());
	computer_retire(computer, "Removed", request->args, request);
	return 0;
}

struct shutdown {
	struct sbx_request *request;
	int waiting;
	/* The last failure. */
	jv reply;
};

static void on_one_stopped(void *data, jv reply)
{
	struct shutdown *shutdown = data;
	const char *code = sbx_json_text(sbx_json_get(reply, "error"), "code");

	if (code && sbx_code_parse(code) != SBX_COMPUTER_DESTROYED)
		sbx_json_replace(&shutdown->reply, jv_copy(reply));
	if (--shutdown->waiting)
		return;
	sbx_answer(shutdown->request, shutdown->reply);
	free(shutdown);
}

int computers_stop(struct sbx_request *request, struct sbx_error *err)
{
	struct shutdown *shutdown = SBX_NEW(struct shutdown);
	struct computer *computer;

	*shutdown = (struct shutdown){ request, 1, sbx_reply_ok(jv_object()) };
	pools_halt();
	LIST_FOREACH(computer, &computers, link) {
		bool unowned = computer->pool || computer_is(computer, "destroyed") ||
			       (computer_is(computer, "starting") &&
				!sbx_json_has(computer->row, "pending"));
		struct task *task =
			unowned ? computer_destroy(computer, "ServicesStopped", err) : NULL;

		hasten(computer, SERVICES_GRACE_MS);
		if (!task)
			task = task_queue(computer, &stopping,
					  SBX_OBJECT({ "reason", jv_string("ServicesStopped") },
						     { "graceMs", jv_number(SERVICES_GRACE_MS) }));
		shutdown->waiting++;
		task_listen(task, on_one_stopped, shutdown);
	}
	on_one_stopped(shutdown, jv_invalid());
	return 0;
}

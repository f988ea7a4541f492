/*
 * The three ways in which a computer comes to run: it is created, it is adopted from a pool, or it
 * is started again. Its state says so last, since from then on the router sends it calls.
 */
#include <time.h>

#include "spawn.h"

#define ANSWER_MS SBX_SECONDS(10)
#define WARM_MS SBX_SECONDS(120)

int64_t clock_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* What steps learn is gathered, and written with the state. Consumes the value. */
static void note(struct task *task, const char *column, jv value)
{
	jv notes = sbx_json_copy(task->args, "notes");

	sbx_json_set(&notes, column, sbx_json_or_null(value));
	sbx_json_set(&task->args, "notes", notes);
}

/* The caller's own copy of the plan, with what has been noted. */
static jv plan_of(const struct task *task)
{
	jv notes = sbx_json_get(task->args, "notes");

	return sbx_json_copy(sbx_json_has(notes, "plan") ? notes : task->computer->row, "plan");
}

static int open_egress(struct task *task, struct sbx_error *err)
{
	(void)err;
	if (!sbx_json_has(task->args, "opening"))
		return STEP_DONE;
	return task_ask_egress(task, "open", sbx_json_copy(task->args, "opening"));
}

/* The placeholders of secrets take the place of any variable of their name. */
static int take_secrets(struct task *task, struct sbx_error *err)
{
	jv plan, env;

	(void)err;
	if (!sbx_json_has(task->args, "opening") || sbx_json_has(task->args, "parent"))
		return STEP_DONE;
	plan = plan_of(task);
	env = sbx_json_copy(plan, "env");
	sbx_json_merge(&env, sbx_json_get(task->heard, "env"));
	sbx_json_set(&plan, "env", env);
	sbx_json_set(&plan, "trust", sbx_json_copy(task->heard, "trust"));
	sbx_json_set(&plan, "capture", jv_true());
	note(task, "plan", plan);
	return STEP_DONE;
}

static int make(struct task *task, struct sbx_error *err)
{
	jv request = plan_of(task);

	(void)err;
	sbx_json_set(&request, "parent", sbx_json_copy(task->args, "parent"));
	return task_ask_provider(task, "create", request);
}

static void note_limits(struct task *task)
{
	note(task, "limits", sbx_json_copy(task->heard, "limits"));
	note(task, "limitsUnenforced", sbx_json_copy(task->heard, "limitsUnenforced"));
	note(task, "diskMeasured", row_of_flag(sbx_json_flag(task->heard, "diskMeasured")));
}

static int reach(struct task *task, struct sbx_error *err)
{
	note_limits(task);
	note(task, "boot", boot_name());
	/* A claim may bring rules, which need it. */
	if (task->computer->pool && sbx_json_flag(task->heard, "captured")) {
		jv plan = plan_of(task);

		sbx_json_set(&plan, "capture", jv_true());
		note(task, "plan", plan);
	}
	return watch_device(task->computer, err);
}

static int hold(struct task *task, struct sbx_error *err)
{
	return watch_holder(task->computer, err);
}

static int record_setup(struct task *task, struct sbx_error *err)
{
	(void)err;
	if (!sbx_json_has(task->args, "setup"))
		return STEP_DONE;
	audit_record(task->computer, "setup", NULL,
		     SBX_OBJECT({ "command", sbx_json_copy(task->args, "setup") }), task_replied,
		     task);
	return STEP_WAITS;
}

static int run_setup(struct task *task, struct sbx_error *err)
{
	const char *command = sbx_json_text(task->args, "setup");
	int64_t timeout_ms = sbx_json_integer(task->args, "setupTimeoutMs", 0);

	if (!command)
		return STEP_DONE;
	return task_ask_device(task, lifecycle_call(task->computer, "setup", command, timeout_ms),
			       timeout_ms + ANSWER_MS, err);
}

static int judge_setup(struct task *task, struct sbx_error *err)
{
	if (!sbx_json_has(task->args, "setup") ||
	    sbx_json_integer(task->heard, "exitCode", -1) == 0)
		return STEP_DONE;

	SBX_FREE char *ending = lifecycle_ending(task->heard);

	return sbx_fail(err, sbx_json_flag(task->heard, "timedOut") ? SBX_TIMEOUT : SBX_INTERNAL,
			"the setup of template %s %s",
			sbx_json_text(task->computer->row, "template"), ending);
}

/*
 * So that a claim finds the browser running, and a first command the display. Outside a pool a
 * failure is left for the first desktop call to explain.
 */
static int warm_helpers(struct task *task, struct sbx_error *err)
{
	bool pooled = task->computer->pool;
	unsigned wanted = sbx_capabilities_parse(computer_planned(task->computer, "capabilities")) &
			  (SBX_CAP_DESKTOP | (pooled ? SBX_CAP_BROWSER | SBX_CAP_CDP : 0));

	if (!wanted)
		return STEP_DONE;
	sbx_json_set(&task->args, "regardless", sbx_json_of_flag(!pooled));
	return task_ask_device(task,
			       SBX_OBJECT({ "op", jv_string("warm") },
					  { "capabilities", sbx_capabilities_list(wanted) }),
			       WARM_MS, err);
}

static int mark_ready(struct task *task, struct sbx_error *err)
{
	struct computer *computer = task->computer;

	if (!computer->device.conn)
		return sbx_fail(err, SBX_INTERNAL, "the computer crashed as it started");
	note(task, "pending", jv_null());
	if (sbx_json_has(task->args, "beganUs"))
		note(task, "claimUs",
		     sbx_json_of_integer(clock_us() - sbx_json_integer(task->args, "beganUs", 0)));
	if (computer_become(computer, computer->pool ? "idle" : "running",
			    computer->pool ? "Pooled" : "Started",
			    sbx_json_copy(task->args, "notes"), err) < 0)
		return -1;
	if (!computer->pool && row_flag(computer->row, "metered"))
		pools_tend_own(computer_owner(computer));
	disk_watch(computer);
	watch_command(computer);
	watch_lifetime(computer);
	return STEP_DONE;
}

static void discard(struct task *task, const struct sbx_error *cause)
{
	(void)cause;
	computer_discard(task->computer, "StartFailed");
}

const struct recipe creating = {
	STEPS(hold, open_egress, take_secrets, make, reach, record_setup, run_setup, judge_setup,
	      warm_helpers, watch_record_command, mark_ready),
	discard,
};

static jv planned_before(const struct task *task, const char *member)
{
	return sbx_json_get(sbx_json_get(sbx_json_get(task->args, "before"), "plan"), member);
}

static bool has_changed(const struct task *task, const char *member)
{
	return !jv_equal(jv_copy(planned_before(task, member)),
			 jv_copy(computer_planned(task->computer, member)));
}

static int change_limits(struct task *task, struct sbx_error *err)
{
	(void)err;
	if (!has_changed(task, "limits") && !has_changed(task, "required"))
		return STEP_DONE;
	return task_ask_provider(task, "limit", plan_of(task));
}

/* sbx-egressd is to forget the pool's rules, and whose computer it took this for. */
static int close_egress(struct task *task, struct sbx_error *err)
{
	(void)err;
	if (jv_is_valid(task->heard))
		note_limits(task);
	if (!row_flag(sbx_json_get(task->args, "before"), "opened"))
		return STEP_DONE;
	return task_ask_egress(task, "close", jv_invalid());
}

static int tell_device(struct task *task, struct sbx_error *err)
{
	jv env = computer_planned(task->computer, "env"), unset = jv_invalid();

	if (!has_changed(task, "env") && !has_changed(task, "capabilities"))
		return STEP_DONE;
	SBX_JSON_EACH(variable, planned_before(task, "env"))
		if (!sbx_json_has(env, variable.key))
			sbx_json_append(&unset, jv_string(variable.key));
	return task_ask_device(
		task,
		SBX_OBJECT({ "op", jv_string("claim") }, { "env", jv_copy(env) },
			   { "unset", unset },
			   { "capabilities",
			     jv_copy(computer_planned(task->computer, "capabilities")) }),
		ANSWER_MS, err);
}

const struct recipe adopting = {
	STEPS(hold, change_limits, close_egress, open_egress, tell_device, warm_helpers,
	      watch_record_command, mark_ready),
	discard,
};

static int start_again(struct task *task, struct sbx_error *err)
{
	struct computer *computer = task->computer;
	jv plan = plan_of(task);
	int status = 0;

	/* It has outlived what it was made for, so its files are to be kept as others' are. */
	if (!sbx_json_has(computer->row, "holder"))
		sbx_json_set(&plan, "volatile", jv_invalid());
	note(task, "plan", plan);
	if (computer_is(computer, "running"))
		return task_skip(task);
	if (!computer_is(computer, "stopped") && !computer_is(computer, "crashed"))
		status = computer_refuse_state(computer, "stopped or crashed", err);
	else if (sbx_json_has(computer->row, "expired"))
		status = sbx_fail(
			err, SBX_CONFLICT,
			"computer %s has expired; first give it more time with sbx-spawn update",
			computer->id);
	if (status < 0 ||
	    computer_become(computer, "starting", "Starting",
			    SBX_OBJECT({ "pending", jv_string("start") }, { "ending", jv_null() }),
			    err) < 0)
		return -1;
	return task_ask_provider(task, "start", plan_of(task));
}

static void stop_again(struct task *task, const struct sbx_error *cause)
{
	(void)cause;
	if (computer_is(task->computer, "starting"))
		task_queue(task->computer, &stopping,
			   SBX_OBJECT({ "reason", jv_string("StartFailed") },
				      { "graceMs", jv_number(0) }));
}

static const struct recipe starting = {
	STEPS(start_again, reach, warm_helpers, watch_record_command, mark_ready), stop_again
};

int computer_start(struct sbx_request *request, struct sbx_error *err)
{
	return task_request(request, &starting, err);
}

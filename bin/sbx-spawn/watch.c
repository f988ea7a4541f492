/* Notices what befalls a computer: a crash, the end of its holder or its command, idleness, expiry.
 */
#include "lib/paths.h"
#include "lib/sock.h"
#include "lib/text.h"
#include "spawn.h"

#define OUTPUT_BYTES 512
/* Timers do not follow the clock when it is set, or count while the host sleeps. */
#define CLOCK_LOOK_MS SBX_SECONDS(60)

void watch_end(struct computer *computer)
{
	sbx_rpc_close(&computer->device);
	sbx_timer_stop(&computer->await);
}

/* Consumes the message. */
static jv ending_of(const char *reason, jv message)
{
	return SBX_OBJECT({ "reason", jv_string(reason) }, { "message", message },
			  { "at", sbx_json_of_integer(sbx_time_ms()) });
}

void watch_crashed(void *data)
{
	struct computer *computer = data;
	struct sbx_error err;

	/* In any other state a task is at work on it, and finds out. */
	if (computer_is(computer, "idle") && computer->pool)
		pool_lose(computer);
	if (!computer_is(computer, "running") && !computer_is(computer, "paused"))
		return;
	sbx_log("computer %s has crashed", computer->id);
	audit_record(computer, "stop", "Crashed", jv_invalid(), NULL, NULL);
	if (computer_become(computer, "crashed", "Crashed",
			    SBX_OBJECT({ "ending", ending_of("Crashed", jv_invalid()) }), &err) < 0)
		sbx_report(&err);
	task_queue(computer, &tidying, jv_invalid());
	watch_lifetime(computer);
}

int watch_device(struct computer *computer, struct sbx_error *err)
{
	SBX_FREE char *path = sbx_computer_socket_path(computer->id);
	int fd = sbx_sock_connect(path);

	if (fd < 0)
		return sbx_fail_errno(err, "reach computer %s", computer->id);
	computer->device = (struct sbx_rpc){ .lost = watch_crashed, .data = computer };
	sbx_rpc_open(&computer->device, fd);
	egress_await(computer);
	return 0;
}

static void on_holder_gone(void *data, int events)
{
	(void)events;
	computer_discard(data, "HolderEnded");
}

int watch_holder(struct computer *computer, struct sbx_error *err)
{
	const char *holder = sbx_json_text(computer->row, "holder");
	int fd = holder ? sbx_process_open(holder) : -1;

	if (!holder)
		return 0;
	if (fd < 0)
		return sbx_fail(err, SBX_NOT_FOUND, "the process that asked for it has ended");
	sbx_watch_open(&computer->holder, fd, on_holder_gone, computer);
	sbx_watch_set(&computer->holder, SBX_READABLE);
	return 0;
}

/* By its key it runs once at each start, however often we are restarted and ask again. */
jv lifecycle_call(const struct computer *computer, const char *key, const char *command,
		  int64_t timeout_ms)
{
	jv call = sbx_call_make("shell", "exec", computer->id,
				SBX_OBJECT({ "command", jv_string(command) },
					   { "timeoutMs", sbx_json_of_integer(timeout_ms) },
					   { "maxOutputBytes", jv_number(OUTPUT_BYTES) }));

	sbx_json_set(&call, "key", jv_string(key));
	sbx_json_set(&call, "caller", SBX_OBJECT({ "lifecycle", jv_true() }));
	return call;
}

char *lifecycle_ending(jv result)
{
	const char *errors = sbx_json_text(result, "stderr") ?: "";
	SBX_FREE char *said = sbx_text_trimmed(*errors ? errors : sbx_json_text(result, "stdout") ?: "");

	said[sbx_utf8_whole(said, strnlen(said, OUTPUT_BYTES))] = '\0';
	if (sbx_json_flag(result, "timedOut"))
		return sbx_format("timed out%s%s", *said ? ": " : "", said);
	return sbx_format("exited with %d%s%s",
			  (int)(sbx_json_integer(result, "exitCode", 125) & 0xff),
			  *said ? ": " : "", said);
}

static const char *command_of(const struct computer *computer)
{
	return sbx_json_text(sbx_json_get(computer->row, "life"), "command");
}

int watch_record_command(struct task *task, struct sbx_error *err)
{
	const char *command = command_of(task->computer);

	(void)err;
	if (!command)
		return STEP_DONE;
	audit_record(task->computer, "command", NULL, SBX_OBJECT({ "command", jv_string(command) }),
		     task_replied, task);
	return STEP_WAITS;
}

static void on_command_ended(void *data, jv reply)
{
	struct computer *computer = data;
	jv result = sbx_json_get(reply, "result"), ending;
	int64_t code = sbx_json_integer(result, "exitCode", 125) & 0xff;
	const char *reason = code ? "Failed" : "Succeeded";

	/* A stop ends it too. */
	if (!jv_is_valid(reply) ||
	    !(computer_is(computer, "running") || computer_is(computer, "paused")))
		return;

	SBX_FREE char *message = lifecycle_ending(result);

	ending = ending_of(reason, jv_string(message));
	sbx_json_set(&ending, "exitCode", sbx_json_of_integer(code));
	audit_record(computer, "stop", reason, jv_invalid(), NULL, NULL);
	task_queue(computer, &stopping,
		   SBX_OBJECT({ "reason", jv_string(reason) }, { "ending", ending }));
}

void watch_command(struct computer *computer)
{
	if (command_of(computer) && computer->device.conn)
		sbx_rpc_send(
			&computer->device,
			lifecycle_call(computer, "command", command_of(computer), SBX_DAYS(36500)),
			on_command_ended, computer);
}

static int64_t idle_timeout_ms(const struct computer *computer)
{
	return computer_is(computer, "running")
		       ? sbx_json_integer(sbx_json_get(computer->row, "life"), "idleTimeoutMs", 0)
		       : 0;
}

static void on_idle(void *data, jv reply);

static void ask_idle(struct computer *computer)
{
	if (!idle_timeout_ms(computer) || !computer->device.conn)
		return;
	computer->idle_questions++;
	sbx_rpc_send(&computer->device,
		     SBX_OBJECT({ "op", jv_string("idle") },
				{ "ms", sbx_json_of_integer(idle_timeout_ms(computer)) }),
		     on_idle, computer);
}

/* Only the answer to the last question counts: an earlier one may have run out during a pause. */
static void on_idle(void *data, jv reply)
{
	struct computer *computer = data;

	if (--computer->idle_questions || !sbx_json_flag(reply, "ok") || !idle_timeout_ms(computer))
		return;
	audit_record(computer, "stop", "IdleTimeout", jv_invalid(), NULL, NULL);
	task_queue(computer, &stopping, SBX_OBJECT({ "reason", jv_string("IdleTimeout") }));
}

static void look_at_clock(void *data)
{
	struct computer *computer = data;
	const char *reason;
	bool deletes;
	int64_t deadline_ms = lifetime_deadline(computer->row, &reason, &deletes);
	int64_t left_ms = deadline_ms - sbx_time_ms();
	struct sbx_error err;

	if (!deadline_ms || computer_is(computer, "destroyed") ||
	    (sbx_json_has(computer->row, "expired") && !deletes && !computer->device.conn))
		return;
	if (left_ms > 0 ||
	    computer_save(computer,
			  SBX_OBJECT({ "expired", jv_string(reason) },
				     { "state", sbx_json_copy(computer->row, "state") }),
			  &err) < 0) {
		sbx_timer_start(&computer->expiry,
				left_ms > 0 ? SBX_MIN(left_ms, CLOCK_LOOK_MS) : SBX_SECONDS(1),
				look_at_clock, computer);
		return;
	}
	audit_record(computer, deletes ? "remove" : "stop", "Expired", jv_invalid(), NULL, NULL);
	if (deletes)
		computer_retire(computer, "Expired", jv_invalid(), NULL);
	else
		task_queue(computer, &stopping, SBX_OBJECT({ "reason", jv_string("Expired") }));
}

void watch_lifetime(struct computer *computer)
{
	ask_idle(computer);
	if (sbx_json_has(computer->row, "life"))
		sbx_timer_start(&computer->expiry, 0, look_at_clock, computer);
}

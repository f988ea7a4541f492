/*
 * Runs the tasks of a computer in order, and the steps of each in order. Steps run from the loop,
 * never from within their caller or a reply. A computer is freed only by its last task, so whatever
 * a task waits for finds it still there.
 */
#include "spawn.h"

struct listener {
	SLIST_ENTRY(listener) link;
	sbx_rpc_done *done;
	void *data;
};

static void advance(void *data);

static jv outcome_of(const struct task *task)
{
	jv result;

	if (task->fault.code)
		return sbx_reply_error(&task->fault);
	result = jv_is_valid(task->result) ? jv_copy(task->result)
					   : describe(task->computer->row, jv_invalid());
	sbx_json_set(&result, "warning", sbx_json_copy(task->args, "warning"));
	return sbx_reply_ok(result);
}

static void conclude(struct task *task)
{
	struct computer *computer = task->computer;
	SBX_JSON reply = SLIST_EMPTY(&task->listeners) ? jv_invalid() : outcome_of(task);
	struct task *next;

	STAILQ_REMOVE_HEAD(&computer->tasks, link);
	if ((next = STAILQ_FIRST(&computer->tasks)))
		sbx_defer(&next->turn, advance, next);
	if (task->fault.code && task->recipe->failed)
		task->recipe->failed(task, &task->fault);
	else if (task->fault.code && !jv_is_valid(reply) && !computer_is(computer, "destroyed"))
		sbx_log("computer %s: %s", computer->id, task->fault.message);
	if (task->recipe->last && !task->fault.code)
		computer_free(computer);
	for (struct listener *each; (each = SLIST_FIRST(&task->listeners)); free(each)) {
		SLIST_REMOVE_HEAD(&task->listeners, link);
		each->done(each->data, reply);
	}
	jv_free(task->args);
	jv_free(task->heard);
	jv_free(task->result);
	free(task);
}

static void advance(void *data)
{
	struct task *task = data;
	struct sbx_error err;

	while (!task->over && *task->next) {
		int status = STEP_DONE;

		if (computer_is(task->computer, "destroyed") && !task->recipe->last)
			sbx_error_set(&task->fault, SBX_COMPUTER_DESTROYED,
				      "it was removed meanwhile");
		else if (!task->fault.code && (status = (*task->next++)(task, &err)) < 0)
			task->fault = err;
		if (status == STEP_WAITS)
			return;
		task->over |= task->fault.code != SBX_OK;
	}
	conclude(task);
}

struct task *task_queue(struct computer *computer, const struct recipe *recipe, jv args)
{
	struct task *task = SBX_NEW(struct task);

	*task = (struct task){
		.computer = computer, .recipe = recipe, .next = recipe->steps, .args = args
	};
	if (STAILQ_EMPTY(&computer->tasks))
		sbx_defer(&task->turn, advance, task);
	STAILQ_INSERT_TAIL(&computer->tasks, task, link);
	return task;
}

void task_listen(struct task *task, sbx_rpc_done *done, void *data)
{
	struct listener *listener = SBX_NEW(struct listener);

	*listener = (struct listener){ .done = done, .data = data };
	SLIST_INSERT_HEAD(&task->listeners, listener, link);
}

void request_replied(void *request, jv reply)
{
	struct sbx_error err;
	jv result;

	if (sbx_reply_open(reply, &result, &err) < 0)
		sbx_refuse(request, &err);
	else
		sbx_reply(request, jv_copy(result));
}

int task_answer(struct task *task, struct sbx_request *request)
{
	task_listen(task, request_replied, request);
	return 0;
}

int task_request(struct sbx_request *request, const struct recipe *recipe, struct sbx_error *err)
{
	struct computer *computer = computer_of(request, err);

	return computer ? task_answer(task_queue(computer, recipe, jv_copy(request->args)), request)
			: -1;
}

void task_replied(void *data, jv reply)
{
	struct task *task = data;
	struct sbx_error err;
	jv result;

	if (sbx_reply_open(reply, &result, &err) < 0)
		task->fault = err;
	else
		sbx_json_replace(&task->heard, jv_copy(result));
	sbx_defer(&task->turn, advance, task);
}

int task_skip(struct task *task)
{
	task->over = true;
	return STEP_DONE;
}

static jv addressed(const struct task *task, const char *op, jv request)
{
	sbx_json_set(&request, "op", jv_string(op));
	sbx_json_set(&request, "computerId", jv_string(task->computer->id));
	return request;
}

int task_ask_provider(struct task *task, const char *op, jv request)
{
	provider_ask(task->computer->provider, addressed(task, op, request), task_replied, task);
	return STEP_WAITS;
}

int task_ask_egress(struct task *task, const char *op, jv request)
{
	egress_ask(addressed(task, op, request), task_replied, task);
	return STEP_WAITS;
}

static void on_impatient(void *data)
{
	struct computer *computer = data;

	sbx_rpc_close(&computer->device);
}

/* Whatever it says went wrong, it speaks only for itself. */
static void on_device_replied(void *data, jv reply)
{
	struct task *task = data;

	sbx_timer_stop(&task->computer->patience);
	if (sbx_json_flag(task->args, "regardless"))
		sbx_defer(&task->turn, advance, task);
	else
		task_replied(task, reply);
	if (task->fault.code)
		sbx_error_set(&task->fault, SBX_INTERNAL, "the computer failed: %s",
			      jv_is_valid(reply) ? task->fault.message
						 : "it ended, or does not answer");
}

int task_ask_device(struct task *task, jv request, int64_t patience_ms, struct sbx_error *err)
{
	struct computer *computer = task->computer;

	if (!computer->device.conn) {
		jv_free(request);
		return sbx_fail(err, SBX_INTERNAL, "the computer has crashed");
	}
	sbx_rpc_send(&computer->device, request, on_device_replied, task);
	sbx_timer_start(&computer->patience, patience_ms, on_impatient, computer);
	return STEP_WAITS;
}

void task_hurry_device(struct task *task, jv request, int64_t patience_ms)
{
	struct computer *computer = task->computer;

	if (task != STAILQ_FIRST(&computer->tasks) || !computer->patience.handle ||
	    !computer->device.conn) {
		jv_free(request);
		return;
	}
	sbx_timer_start(&computer->patience, patience_ms, on_impatient, computer);
	sbx_rpc_send(&computer->device, request, NULL, NULL);
}

/* computer.create: a claim, which a computer from a pool meets or else a new one. */
#include "lib/sock.h"
#include "spawn.h"

/* What a claim has been through, since it may start over. */
struct claim {
	struct sbx_request *request;
	int64_t began_us;
	bool pulled, cold;
};

jv claim_of(const struct sbx_request *request)
{
	SBX_FREE char *key = sbx_call_key(request->call);
	jv caller = request->caller;

	return SBX_OBJECT({ "name", sbx_json_or_null(sbx_json_copy(request->args, "name")) },
			  { "madeBy", sbx_json_or_null(sbx_json_copy(caller, "chain")) },
			  { "taskId", sbx_json_or_null(sbx_json_copy(caller, "taskId")) },
			  { "metered", row_of_flag(!sbx_json_flag(caller, "operator")) },
			  { "callKey", sbx_json_or_null(sbx_json_of_text(key)) },
			  { "fingerprint",
			    key ? sbx_json_of_integer((int64_t)sbx_call_fingerprint(request->call))
				: jv_null() });
}

int claim_repeat(jv call, sbx_rpc_done *done, void *data, struct sbx_error *err)
{
	SBX_FREE char *key = sbx_call_key(call);
	SBX_JSON row = jv_invalid();
	struct computer *computer;

	if (key && sbx_db_row(registry, "SELECT * FROM computers WHERE callKey = ?",
			      SBX_VALUES(jv_string(key)), &row, err) < 0)
		return -1;
	if (!jv_is_valid(row))
		return 0;
	if (sbx_json_integer(row, "fingerprint", 0) != (int64_t)sbx_call_fingerprint(call) ||
	    !sbx_caller_reaches(sbx_json_get(call, "caller"), row))
		return sbx_fail(err, SBX_CONFLICT,
				"this key was used for another call; use a new one");
	computer = computer_find(sbx_json_text(row, "computerId"));
	if (computer && computer_is(computer, "starting") && !STAILQ_EMPTY(&computer->tasks)) {
		task_listen(STAILQ_FIRST(&computer->tasks), done, data);
		return 1;
	}

	SBX_JSON reply = sbx_reply_ok(describe(row, jv_invalid()));

	done(data, reply);
	return 1;
}

static void pursue(struct claim *claim);

static void on_made(void *data, jv reply)
{
	SBX_FREE struct claim *claim = data;

	request_replied(claim->request, reply);
}

static void on_pulled(void *claim, jv reply)
{
	if (sbx_json_flag(reply, "ok"))
		pursue(claim);
	else
		on_made(claim, reply);
}

/* What a waiting computer could not be made into, a new one may be. */
static void on_adopted(void *data, jv reply)
{
	struct claim *claim = data;
	const char *code = sbx_json_text(sbx_json_get(reply, "error"), "code");

	claim->cold = true;
	if (code && sbx_code_parse(code) != SBX_COMPUTER_DESTROYED)
		pursue(claim);
	else
		on_made(claim, reply);
}

/* It keeps the image that it has, which under OnReplenish may be the template's last one. */
static int adopt(struct claim *claim, struct order *order, struct computer *computer,
		 struct sbx_error *err)
{
	jv plan = sbx_json_copy(computer->row, "plan"), changes = jv_copy(order->row);
	struct task *task;

	for (const char *const *name =
		     SBX_CHOICES("capabilities", "env", "limits", "required", "tied");
	     *name; name++)
		sbx_json_set(&plan, *name, sbx_json_copy(sbx_json_get(order->row, "plan"), *name));
	sbx_json_set(&order->errand, "before", jv_copy(computer->row));
	sbx_json_set(&changes, "plan", plan);
	sbx_json_set(&changes, "image", jv_invalid());
	sbx_json_set(&changes, "shape", jv_null());
	sbx_json_set(&changes, "createdAt", sbx_json_of_integer(sbx_time_ms()));
	if (row_flag(computer->row, "opened"))
		sbx_json_set(&changes, "opened", jv_invalid());
	/* This one write takes it from the pool for good, whatever comes after. */
	if (computer_become(computer, "starting", "Starting", changes, err) < 0)
		return -1;
	pool_leave(computer);
	task = task_queue(computer, &adopting, jv_copy(order->errand));
	task_listen(task, on_adopted, claim);
	return 0;
}

static int choose_pool(const struct sbx_request *request, struct pool **pool, struct sbx_error *err)
{
	const char *name = sbx_json_text(request->args, "warmpool") ?: "default";
	const char *template = sbx_json_text(request->args, "template"), *its;

	if (sbx_equal(name, "default") || sbx_equal(name, "none"))
		return 0;
	*pool = pool_find(sbx_json_text(request->caller, "account"), name, true);
	if (!*pool)
		return sbx_fail(err, SBX_NOT_FOUND,
				"there is no pool %s; sbx-spawn pool ls lists them", name);
	its = sbx_json_text((*pool)->row, "template");
	if (template && !sbx_equal(template, its))
		return sbx_fail(err, SBX_CONFLICT, "pool %s is of template %s, not %s", name, its,
				template);
	return 0;
}

static int meet(struct claim *claim, struct order *order, struct pool *pool, struct sbx_error *err)
{
	const struct sbx_request *request = claim->request;
	bool ephemeral = sbx_json_flag(request->args, "ephemeral");
	SBX_FREE char *holder =
		ephemeral ? sbx_process_mark((pid_t)sbx_json_integer(request->caller, "pid", 0))
			  : NULL;
	SBX_JSON asked = claim_of(request);
	struct computer *computer = NULL;

	if (ephemeral && !holder)
		return sbx_fail(
			err, SBX_UNSUPPORTED,
			"sbx-spawn cannot see the calling process, to end the computer with it");
	sbx_json_merge(&order->row, asked);
	sbx_json_set(&order->row, "holder", sbx_json_of_text(holder));
	sbx_json_set(&order->errand, "beganUs", sbx_json_of_integer(claim->began_us));
	if (!claim->cold && !sbx_equal(sbx_json_text(request->args, "warmpool"), "none"))
		computer = pools_offer(order, pool);
	if (computer)
		return adopt(claim, order, computer, err);
	computer = computer_new(order->row, err);
	if (!computer)
		return -1;
	task_listen(task_queue(computer, &creating, jv_copy(order->errand)), on_made, claim);
	return 0;
}

static int attempt(struct claim *claim, struct sbx_error *err)
{
	const struct sbx_request *request = claim->request;
	int repeated = claim_repeat(request->call, on_made, claim, err);
	struct pool *pool = NULL;

	if (repeated)
		return SBX_MIN(repeated, 0);
	if (labels_check(sbx_json_get(request->args, "labels"), err) < 0 ||
	    choose_pool(request, &pool, err) < 0)
		return -1;

	ORDER(order, request->args, request->caller,
	      sbx_json_text(pool ? pool->row : request->args, "template") ?: "default",
	      sbx_json_text(request->caller, "account") ?: "");

	if (template_permitted(request->caller, order.template_name, err) < 0 ||
	    room_check(request->caller, sbx_json_text(request->args, "name"), err) < 0)
		return -1;
	if (order_settle(&order, err) == 0)
		return meet(claim, &order, pool, err);
	if (!jv_is_valid(order.wanted) || claim->pulled)
		return -1;
	claim->pulled = true;
	sbx_fd_close(&order.lock_fd);
	image_ask(jv_copy(order.wanted), on_pulled, claim);
	return 0;
}

static void pursue(struct claim *claim)
{
	struct sbx_error err;

	if (attempt(claim, &err) == 0)
		return;
	sbx_refuse(claim->request, &err);
	free(claim);
}

int computer_create(struct sbx_request *request, struct sbx_error *err)
{
	struct claim *claim = SBX_NEW(struct claim);

	(void)err;
	*claim = (struct claim){ request, clock_us() };
	pursue(claim);
	return 0;
}

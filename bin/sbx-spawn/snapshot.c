/*
 * Snapshots and forks. Each is a task of the computer that is copied, so nothing else happens to
 * that meanwhile. The provider freezes it for the copy; "pending" says so, in case it is killed.
 */
#include "lib/service/config.h"
#include "lib/service/images.h"
#include "lib/service/once.h"
#include "spawn.h"

static jv call_part(const struct task *task, const char *part)
{
	return sbx_json_get(sbx_json_get(task->args, "call"), part);
}

static int begin_copy(struct task *task, struct sbx_error *err)
{
	if (computer_is(task->computer, "draining") || computer_is(task->computer, "starting"))
		return computer_refuse_state(task->computer, "running, paused or stopped", err);
	return computer_save(task->computer,
			     SBX_OBJECT({ "pending", jv_string("copy") },
					{ "layer", sbx_json_copy(task->args, "layer") }),
			     err);
}

static int end_copy(struct task *task, struct sbx_error *err)
{
	if (!sbx_equal(sbx_json_text(task->computer->row, "pending"), "copy"))
		return STEP_DONE;
	return computer_save(task->computer,
			     SBX_OBJECT({ "pending", jv_null() }, { "layer", jv_null() }), err);
}

static int end_failed_copy(struct task *task, struct sbx_error *err)
{
	bool layered = sbx_json_has(task->computer->row, "layer");

	if (end_copy(task, err) < 0)
		return -1;
	if (layered)
		image_ask(SBX_OBJECT({ "op", jv_string("collect") }), NULL, NULL);
	return STEP_DONE;
}

static int thaw(struct task *task, struct sbx_error *err)
{
	(void)err;
	return computer_is(task->computer, "running")
		       ? task_ask_provider(task, "resume", jv_invalid())
		       : STEP_DONE;
}

const struct recipe uncopying = { STEPS(thaw, end_failed_copy) };

static void undo_copy(struct task *task, const struct sbx_error *cause)
{
	(void)cause;
	if (!computer_is(task->computer, "destroyed"))
		task_queue(task->computer, &uncopying, jv_invalid());
}

/* What the provider needs to know of the computer that it is to copy. */
static jv original_of(const struct computer *computer)
{
	jv plan = sbx_json_copy(computer->row, "plan");

	sbx_json_set(&plan, "env", jv_invalid());
	sbx_json_set(&plan, "paused", sbx_json_of_flag(computer_is(computer, "paused")));
	return plan;
}

static int copy_to_layer(struct task *task, struct sbx_error *err)
{
	jv request = original_of(task->computer);

	(void)err;
	sbx_json_set(&request, "layer", sbx_json_copy(task->args, "layer"));
	return task_ask_provider(task, "snapshot", request);
}

static int commit(struct task *task, struct sbx_error *err)
{
	const struct computer *computer = task->computer;
	jv layers = jv_copy(computer_planned(computer, "layers"));

	(void)err;
	sbx_json_append(&layers, sbx_json_copy(task->args, "layer"));
	task->result = SBX_OBJECT({ "snapshotId", sbx_json_copy(task->args, "layer") });
	if (jv_is_valid(computer_planned(computer, "mounts")) ||
	    jv_is_valid(computer_planned(computer, "volumes")))
		sbx_json_set(
			&task->args, "warning",
			jv_string("a snapshot leaves out mounts and volumes; fork keeps them"));
	image_ask(
		SBX_OBJECT({ "op", jv_string("commit") },
			   { "snapshotId", sbx_json_copy(task->args, "layer") },
			   { "name", sbx_json_copy(call_part(task, "args"), "name") },
			   { "caller", jv_copy(call_part(task, "caller")) }, { "layers", layers },
			   { "host", jv_bool(!jv_is_valid(computer_planned(computer, "foreign"))) },
			   { "config", jv_copy(computer_planned(computer, "config")) }),
		task_replied, task);
	return STEP_WAITS;
}

/* The store's folders are sbx-image's to make. */
static int wake_store(struct task *task, struct sbx_error *err)
{
	(void)err;
	image_ask(SBX_OBJECT({ "op", jv_string("collect") }), task_replied, task);
	return STEP_WAITS;
}

static const struct recipe snapshotting = {
	STEPS(wake_store, begin_copy, copy_to_layer, commit, end_copy), undo_copy
};

/* Its files can be exported, so it must not give a tied account what the template withholds. */
static int check_readable(const struct computer *computer, jv caller, struct sbx_error *err)
{
	unsigned offered = sbx_capabilities_parse(computer_planned(computer, "capabilities"));

	if (offered & SBX_CAP_SHELL || !jv_is_valid(sbx_tied_templates(caller)))
		return 0;
	return sbx_capabilities_check(SBX_CAP_FILE, offered, "this computer", err);
}

static int snapshot(struct sbx_request *request, struct sbx_error *err)
{
	struct computer *computer = computer_of(request, err);
	const char *name = sbx_json_text(request->args, "name");
	jv ceiling = sbx_json_get(request->caller, "ceiling");
	struct sbx_reference reference;
	char layer[SBX_UUID_SIZE];

	if (!computer || check_readable(computer, request->caller, err) < 0 ||
	    (name && sbx_reference_parse(name, &reference, err) < 0))
		return -1;
	/* A name would stand for it wherever the account asks for an image, a registry's too. */
	if (name && jv_is_valid(ceiling) && !sbx_json_flag(ceiling, "manage"))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"only a token with --manage names a snapshot; go by its id");
	if (sbx_json_size(computer_planned(computer, "layers")) >= SBX_LAYERS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"its image has %d layers, which is the most", SBX_LAYERS_MAX);
	sbx_uuid_make(layer);
	return task_answer(task_queue(computer, &snapshotting,
				      SBX_OBJECT({ "call", jv_copy(request->call) },
						 { "layer", jv_string(layer) })),
			   request);
}

int computer_snapshot(struct sbx_request *request, struct sbx_error *err)
{
	return sbx_once(registry, snapshot, request, err);
}

/* An expiry was asked for the one computer, and is not its fork's, unless a tie has fixed it. */
static int fork_life(jv parent, jv args, jv caller, jv *life, struct sbx_error *err)
{
	jv old = sbx_json_get(parent, "life");

	if (sbx_json_flag(old, "tied"))
		*life = jv_copy(old);
	else if (jv_is_valid(old))
		*life = SBX_OBJECT({ "command", sbx_json_copy(old, "command") },
				   { "idleTimeoutMs", sbx_json_copy(old, "idleTimeoutMs") });
	return lifetime_check_free(old, args, caller, err) < 0 ? -1
							       : lifetime_change(life, args, err);
}

/* As at a create, the template's cannot be changed: policies go by them. */
static jv fork_labels(jv parent, jv args)
{
	SBX_JSON template = jv_invalid();
	SBX_JSON warning = jv_invalid();
	jv labels = sbx_json_copy(parent, "labels");
	struct sbx_error err;

	sbx_json_merge(&labels, sbx_json_get(args, "labels"));
	/* Without the template, any of the parent's may have come from it. */
	if (template_find(sbx_json_text(parent, "template"), &template, &warning, &err) < 0)
		sbx_json_merge(&labels, sbx_json_get(parent, "labels"));
	sbx_json_merge(&labels, sbx_json_get(template, "labels"));
	return labels;
}

static jv fork_row(const struct task *task, jv life)
{
	jv parent = task->computer->row, row = sbx_json_copy(task->args, "claim");
	jv plan = sbx_json_copy(parent, "plan");

	for (const char *const *name = SBX_CHOICES("provider", "template", "owner", "image"); *name;
	     name++)
		sbx_json_set(&row, *name, sbx_json_copy(parent, *name));
	sbx_json_set(&plan, "volatile", jv_invalid());
	order_narrow(&plan, sbx_json_get(call_part(task, "caller"), "ceiling"));
	sbx_json_set(&row, "capabilities", sbx_json_copy(plan, "capabilities"));
	sbx_json_set(&row, "plan", plan);
	sbx_json_set(&row, "labels", fork_labels(parent, call_part(task, "args")));
	sbx_json_set(&row, "life", jv_copy(life));
	/* Rules may have been added since the parent was made, and only sbx-egressd knows. */
	sbx_json_set(&row, "opened", row_of_flag(true));
	return row;
}

static int make_fork(struct task *task, struct sbx_error *err)
{
	const struct computer *parent = task->computer;
	jv args = call_part(task, "args"), caller = call_part(task, "caller");
	int repeated = claim_repeat(sbx_json_get(task->args, "call"), task_replied, task, err);
	SBX_JSON life = jv_invalid();
	SBX_JSON row = jv_invalid();
	struct computer *child;

	if (repeated)
		return repeated < 0 ? -1 : STEP_WAITS;
	if (room_check(caller, sbx_json_text(args, "name"), err) < 0 ||
	    fork_life(parent->row, args, caller, &life, err) < 0)
		return -1;
	row = fork_row(task, life);
	child = computer_new(row, err);
	if (!child)
		return -1;
	task_listen(task_queue(child, &creating,
			       SBX_OBJECT({ "parent", original_of(parent) },
					  { "opening",
					    SBX_OBJECT({ "parent", jv_string(parent->id) }) },
					  { "beganUs", sbx_json_copy(task->args, "beganUs") })),
		    task_replied, task);
	return STEP_WAITS;
}

static int tell_fork(struct task *task, struct sbx_error *err)
{
	task->result = jv_copy(task->heard);
	return end_copy(task, err);
}

static const struct recipe forking = { STEPS(begin_copy, make_fork, tell_fork), undo_copy };

int computer_fork(struct sbx_request *request, struct sbx_error *err)
{
	struct computer *computer = computer_of(request, err);
	jv caller = request->caller;

	if (!computer || labels_check(sbx_json_get(request->args, "labels"), err) < 0 ||
	    template_permitted(caller, sbx_json_text(computer->row, "template"), err) < 0)
		return -1;
	if (jv_is_valid(sbx_tied_templates(caller)) &&
	    !jv_is_valid(computer_planned(computer, "tied")))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"it was made before this account was tied to its templates");
	if (sbx_json_has(caller, "ceiling") && jv_is_valid(computer_planned(computer, "mounts")) &&
	    !sbx_json_contains(sbx_json_get(computer->row, "madeBy"),
			       sbx_json_text(caller, "tokenId")))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"it has mounts that are not this token's");
	return task_answer(task_queue(computer, &forking,
				      SBX_OBJECT({ "call", jv_copy(request->call) },
						 { "claim", claim_of(request) },
						 { "beganUs", sbx_json_of_integer(clock_us()) })),
			   request);
}

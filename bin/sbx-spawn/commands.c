/* The commands of sbx-spawn, which are calls through the router like any other. */
#include "lib/client/client.h"
#include "spawn.h"

/* Consumes args. */
static int call_on(const char *action, const char *word, jv args, jv key, jv *result,
		   struct sbx_error *err)
{
	SBX_FREE char *id = sbx_client_resolve(word, err);
	SBX_JSON call = sbx_call_make("computer", action, id, args);

	sbx_json_set(&call, "key", jv_copy(key));
	return id ? sbx_client_call(sbx_json_take(&call), result, err) : -1;
}

static int print_id(const char *id, struct sbx_error *err)
{
	if (puts(id) < 0 || fflush(stdout) != 0)
		return sbx_fail_errno(err, "%s was made, but its id could not be written", id);
	return 0;
}

int create_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_FREE char *id = sbx_client_create(invocation->args,
					      sbx_json_get(invocation->options, "key"), NULL, err);

	return id ? print_id(id, err) : -1;
}

static int make_from(const char *action, const char *member,
		     const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON made = jv_invalid();

	if (call_on(action, invocation->operands[0], jv_copy(invocation->args),
		    sbx_json_get(invocation->options, "key"), &made, err) < 0)
		return -1;
	if (sbx_json_text(made, "warning"))
		sbx_log("%s", sbx_json_text(made, "warning"));
	return print_id(sbx_json_text(made, member) ?: "", err);
}

int snapshot_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return make_from("snapshot", "snapshotId", invocation, err);
}

int fork_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return make_from("fork", "computerId", invocation, err);
}

static int list(const char *tool, const char *member, const char *const *columns,
		const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_client_list(tool, invocation->args, member, &rows, err) < 0)
		return -1;
	sbx_print_rows(rows, sbx_json_flag(invocation->options, "json"), columns);
	return 0;
}

int list_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return list("computer", "computers",
		    SBX_CHOICES("computerId", "name", "state", "provider", "template", "owner",
				"capabilities"),
		    invocation, err);
}

int pool_list_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return list("pool", "pools",
		    SBX_CHOICES("name", "account", "template", "replicas", "readyReplicas",
				"updateStrategy", "error"),
		    invocation, err);
}

int volume_list_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return list("volume", "volumes", SBX_CHOICES("name", "account", "createdAt", "computers"),
		    invocation, err);
}

int show_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON computer = jv_invalid();

	if (call_on("show", invocation->operands[0], jv_object(), jv_invalid(), &computer, err) < 0)
		return -1;
	if (sbx_json_flag(invocation->options, "json")) {
		sbx_json_write(stdout, computer);
		return 0;
	}
	SBX_JSON_EACH(member, computer) {
		bool listed = sbx_json_is(sbx_json_at(member.value, 0), JV_KIND_OBJECT);

		for (size_t i = 0; i < (listed ? sbx_json_size(member.value) : 1); i++) {
			SBX_FREE char *cell = sbx_cell(
				member.key, listed ? sbx_json_at(member.value, i) : member.value);

			printf("%-17s %s\n", i ? "" : member.key, cell);
		}
	}
	return 0;
}

int events_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	const char *word = sbx_json_text(invocation->args, "computer");
	SBX_FREE char *id = word ? sbx_client_resolve(word, err) : NULL;
	SBX_CLIENT_STREAM call = { 0 };

	if ((word && !id) ||
	    sbx_client_stream_open(&call,
				   sbx_call_make("computer", "events", NULL,
						 SBX_OBJECT({ "computer", sbx_json_of_text(id) })),
				   err) < 0)
		return -1;
	sbx_stream_sink(call.stream, SBX_STDOUT, STDOUT_FILENO);
	return sbx_client_stream_run(&call, err) == 0 ? 0 : call.write_errno == EPIPE ? 1 : -1;
}

struct batch {
	int waiting, status;
};

static void on_each(void *data, jv reply)
{
	struct batch *batch = data;
	struct sbx_error err;
	jv result;

	if (sbx_reply_open(reply, &result, &err) < 0)
		batch->status = sbx_report(&err);
	if (!--batch->waiting)
		sbx_loop_stop();
}

/* Side by side, since each may drain. As rm(1) does, it goes on after one that fails. */
static int on_all(const char *action, const struct sbx_invocation *invocation,
		  struct sbx_error *err)
{
	SBX_JSON ids = jv_array();
	struct batch batch = { 0 };

	for (char **word = invocation->operands; *word; word++) {
		SBX_FREE char *id = sbx_client_resolve(*word, err);

		if (!id)
			return -1;
		sbx_json_append(&ids, jv_string(id));
	}
	batch.waiting = invocation->count;
	SBX_JSON_EACH(id, ids)
		sbx_client_send(sbx_call_make("computer", action, sbx_json_as_text(id.value),
					      jv_copy(invocation->args)),
				on_each, &batch);
	while (batch.waiting)
		sbx_loop_run();
	return batch.status;
}

#define ON_ALL(name)                                                                   \
	int name##_run(const struct sbx_invocation *invocation, struct sbx_error *err) \
	{                                                                              \
		return on_all(#name, invocation, err);                                 \
	}

ON_ALL(pause)
ON_ALL(resume)
ON_ALL(stop)
ON_ALL(start)
ON_ALL(update)
ON_ALL(remove)

static int on_named(const char *tool, const char *action, const struct sbx_invocation *invocation,
		    struct sbx_error *err)
{
	int status = 0;

	for (char **word = invocation->operands; *word; word++) {
		jv args = jv_copy(invocation->args);

		sbx_json_set(&args, "name", sbx_word(*word));
		if (sbx_client_call(sbx_call_make(tool, action, NULL, args), NULL, err) < 0)
			status = sbx_report(err);
	}
	return status;
}

int pool_set_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return on_named("pool", "set", invocation, err);
}

int pool_remove_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return on_named("pool", "remove", invocation, err);
}

int volume_remove_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return on_named("volume", "remove", invocation, err);
}

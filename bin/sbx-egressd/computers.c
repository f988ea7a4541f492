/*
 * The computers that have used their network. One is attached only when sbx-spawn says that it has
 * begun to, so the others cost nothing here. Who owns one comes from sbx-spawn's database.
 */
#include "egressd.h"
#include "lib/id.h"

#define COLLECT_DELAY_MS SBX_SECONDS(10)

struct computer {
	LIST_ENTRY(computer) link;
	char id[SBX_UUID_SIZE];
	struct source *source;
	struct gate *gate;
};

static LIST_HEAD(, computer) computers;
static bool detached;

static struct computer *find(const char *id)
{
	struct computer *computer;

	LIST_FOREACH(computer, &computers, link)
		if (sbx_equal(computer->id, id))
			break;
	return computer;
}

/* *row is absent for one that is gone. */
static int look_up(const char *id, jv *row, struct sbx_error *err)
{
	static struct sbx_db *registry;

	if (!registry)
		registry = sbx_db_open("spawn", NULL, err);
	if (!registry)
		return -1;
	return sbx_db_row(registry, "SELECT * FROM egress WHERE computerId = ?",
			  SBX_VALUES(jv_string(id)), row, err);
}

static int load_rules(const char *id, struct source *source, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	source_clear(source);
	if (sbx_db_run(store,
		       "SELECT * FROM rules WHERE computerId = ? AND coalesce(expiresAt > ?, 1) "
		       "ORDER BY seq",
		       SBX_VALUES(jv_string(id), sbx_json_of_integer(sbx_time_ms())), &rows,
		       err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows) {
		const char *kind = sbx_json_text(row.value, "kind"),
			   *text = sbx_json_text(row.value, "rule");
		int64_t expires_ms = sbx_json_integer(row.value, "expiresAt", 0);
		bool private = sbx_equal(kind, "private");
		struct sbx_rule rule;
		struct sbx_net net;

		if ((private ? sbx_net_parse(text, &net, err)
			     : sbx_rule_parse(text, SBX_PORTS_WEB, &rule, err)) < 0) {
			source_clear(source);
			return -1;
		}
		if (private)
			source_open(source, &net, expires_ms);
		else
			source_permit(source, &rule, sbx_equal(kind, "allow"), expires_ms);
	}
	return 0;
}

static struct computer *load(const char *id, struct sbx_error *err)
{
	struct computer *computer = find(id);
	SBX_JSON row = jv_invalid();
	struct source *source;

	if (computer || look_up(id, &row, err) < 0)
		return computer;
	if (!jv_is_valid(row)) {
		sbx_error_set(err, SBX_COMPUTER_DESTROYED, "computer %s has been removed", id);
		return NULL;
	}
	source = source_new(SBX_OBJECT({ "computerId", jv_string(id) },
				       { "account", sbx_json_copy(row, "owner") },
				       { "taskId", sbx_json_copy(row, "taskId") },
				       { "tokenId", sbx_json_copy(row, "tokenId") }),
			    sbx_json_integer(row, "metered", 0));
	if (load_rules(id, source, err) < 0 || secrets_load(id, source, err) < 0) {
		source_put(source);
		return NULL;
	}
	computer = SBX_NEW(struct computer);
	snprintf(computer->id, sizeof(computer->id), "%s", id);
	computer->source = source;
	LIST_INSERT_HEAD(&computers, computer, link);
	computers_collect_soon();
	return computer;
}

struct source *computer_source(const char *id, struct sbx_error *err)
{
	struct computer *computer = load(id, err);

	return computer ? computer->source : NULL;
}

int computer_reload(const char *id, struct sbx_error *err)
{
	struct computer *computer = find(id);
	int status = computer ? load_rules(id, computer->source, err) : 0;

	if (computer)
		flows_review(computer->source);
	return status;
}

static int forget(const char *id, struct sbx_error *err)
{
	struct computer *computer = find(id);
	SBX_FREE char *secrets = secrets_path(id);

	if (unlink(secrets) < 0 && errno != ENOENT)
		return sbx_fail_errno(err, "remove %s", secrets);
	if (sbx_db_run(store, "DELETE FROM rules WHERE computerId = ?", SBX_VALUES(jv_string(id)),
		       NULL, err) < 0)
		return -1;
	if (!computer)
		return 0;
	LIST_REMOVE(computer, link);
	gate_close(computer->gate);
	/* Its last connections end by themselves, once what they had sent is through. */
	source_expire(computer->source, sbx_time_ms() + settings.drain_ms);
	source_put(computer->source);
	free(computer);
	return 0;
}

int computer_close(struct sbx_request *request, struct sbx_error *err)
{
	const char *id = sbx_json_text(request->call, "computerId") ?: "";

	if (!sbx_uuid_valid(id))
		return sbx_fail(err, SBX_INVALID_REQUEST, "computerId must be a UUID");
	return forget(id, err) < 0 ? -1 : sbx_reply(request, jv_object());
}

/* sbx-spawn closes only those that it opened. The others are found here. */
static int computers_collect(struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();
	const struct computer *computer;

	if (sbx_db_run(store, "SELECT DISTINCT computerId FROM rules", SBX_NO_VALUES, &rows, err) <
	    0)
		return -1;
	LIST_FOREACH(computer, &computers, link)
		if (!computer->gate)
			sbx_json_append(&rows,
					SBX_OBJECT({ "computerId", jv_string(computer->id) }));
	SBX_JSON_EACH(each, rows) {
		const char *id = sbx_json_text(each.value, "computerId");
		SBX_JSON row = jv_invalid();

		if (look_up(id, &row, err) < 0 || (!jv_is_valid(row) && forget(id, err) < 0))
			return -1;
	}
	return 0;
}

static void collect(void *unused)
{
	struct sbx_error err;

	(void)unused;
	if (computers_collect(&err) < 0)
		sbx_report(&err);
}

void computers_collect_soon(void)
{
	static struct sbx_timer timer;

	sbx_timer_ensure(&timer, COLLECT_DELAY_MS, collect, NULL);
}

static void on_gate_lost(void *data)
{
	struct computer *computer = data;

	gate_close(computer->gate);
	computer->gate = NULL;
	computers_collect_soon();
}

int computer_attach(struct sbx_request *request, struct sbx_error *err)
{
	struct computer *computer = load(sbx_json_text(request->call, "computerId") ?: "", err);

	if (!computer)
		return -1;
	if (detached)
		return sbx_fail(err, SBX_EGRESS_UNAVAILABLE, "sbx-egressd is stopping");
	if (!computer->gate)
		computer->gate =
			gate_open(computer->id, computer->source, on_gate_lost, computer, err);
	return computer->gate ? sbx_reply(request, jv_object()) : -1;
}

/* Their new connections wait in their own sockets for the next sbx-egressd. */
void computers_detach(void)
{
	struct computer *computer;

	detached = true;
	LIST_FOREACH(computer, &computers, link)
		on_gate_lost(computer);
}

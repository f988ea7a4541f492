/* Warm pools as their owners set them. The operator's are for all; any other is its account's. */
#include "lib/service/config.h"
#include "spawn.h"

#define POOLS_MAX 64
#define DEFAULT_LEAST 2
#define DEFAULT_MOST 8
#define USUAL_WINDOW_MS SBX_SECONDS(60)

struct pools pools;

/* Consumes the row. */
static struct pool *pool_new(jv row)
{
	struct pool *pool = SBX_NEW(struct pool);

	pool->row = row;
	TAILQ_INIT(&pool->members);
	LIST_INSERT_HEAD(&pools, pool, link);
	return pool;
}

int pools_load(struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(registry, "SELECT settings FROM pools", SBX_NO_VALUES, &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows)
		pool_new(sbx_json_copy(row.value, "settings"));
	return 0;
}

struct pool *pool_find(const char *owner, const char *name, bool usable)
{
	struct pool *pool;

	LIST_FOREACH(pool, &pools, link)
		if (sbx_equal(sbx_json_text(pool->row, "owner"), owner) &&
		    sbx_equal(sbx_json_text(pool->row, "name"), name))
			return pool;
	return usable ? pool_find("", name, false) : NULL;
}

static jv usual_row(const char *owner, const char *name)
{
	return SBX_OBJECT({ "owner", jv_string(owner) }, { "name", jv_string(name) },
			  { "template", jv_string("default") },
			  { "updateStrategy", jv_string("Recreate") },
			  { "windowMs", jv_number(USUAL_WINDOW_MS) });
}

/* It is in no database, and so is gone with us. */
void pool_ensure_default(void)
{
	jv row;

	if (pool_find("", "default", false))
		return;
	row = usual_row("", "default");
	sbx_json_set(&row, "minReplicas", jv_number(DEFAULT_LEAST));
	sbx_json_set(&row, "maxReplicas", jv_number(DEFAULT_MOST));
	sbx_json_set(&row, "automatic", jv_true());
	pool_new(row);
}

static jv describe_pool(struct pool *pool)
{
	const char *owner = sbx_json_text(pool->row, "owner");
	const struct computer *member;
	int ready = 0;
	jv description;

	TAILQ_FOREACH(member, &pool->members, member)
		ready += computer_is(member, "idle");
	description = SBX_OBJECT({ "name", sbx_json_copy(pool->row, "name") },
				 { "account", *owner ? jv_string(owner) : jv_null() },
				 { "replicas", sbx_json_of_integer(pool_target(pool)) },
				 { "readyReplicas", jv_number(ready) },
				 { "error", jv_copy(pool->error) });
	for (const char *const *name = SBX_CHOICES("template", "minReplicas", "maxReplicas",
						   "windowMs", "updateStrategy");
	     *name; name++)
		sbx_json_set(&description, *name, sbx_json_copy(pool->row, *name));
	return description;
}

static const char *owner_named(const struct sbx_request *request)
{
	return sbx_json_text(request->args, "account")
		       ?: sbx_json_flag(request->caller, "operator")
			  ? ""
			  : sbx_json_text(request->caller, "account");
}

static int change_size(jv *row, jv args, struct sbx_error *err)
{
	int64_t fixed = sbx_json_integer(args, "replicas", -1);
	int64_t least = sbx_json_integer(
		args, "minReplicas", fixed >= 0 ? fixed : sbx_json_integer(*row, "minReplicas", 0));
	int64_t most =
		sbx_json_integer(args, "maxReplicas",
				 fixed >= 0 ? fixed : sbx_json_integer(*row, "maxReplicas", -1));

	if (fixed >= 0 && (sbx_json_has(args, "minReplicas") || sbx_json_has(args, "maxReplicas")))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"give either --replicas, or --min and --max");
	if (most < 0)
		return sbx_fail(err, SBX_INVALID_REQUEST, "a new pool needs --replicas, or --max");
	if (least > most)
		return sbx_fail(err, SBX_INVALID_REQUEST, "--min %d is more than --max %d",
				(int)least, (int)most);
	sbx_json_set(row, "minReplicas", sbx_json_of_integer(least));
	sbx_json_set(row, "maxReplicas", sbx_json_of_integer(most));
	return 0;
}

int pool_check_template(jv row, jv template, struct sbx_error *err)
{
	if (*sbx_json_text(row, "owner") || !sbx_json_size(sbx_json_get(template, "volumes")))
		return 0;
	return sbx_fail(
		err, SBX_INVALID_REQUEST,
		"template %s has volumes, which are an account's own; give the pool an --account",
		sbx_json_text(row, "template"));
}

static int check_pool(jv row, jv caller, struct sbx_error *err)
{
	const char *owner = sbx_json_text(row, "owner"), *name = sbx_json_text(row, "template");
	SBX_JSON template = jv_invalid();
	SBX_JSON warning = jv_invalid();
	const struct pool *other;
	int count = 0;

	if (sbx_equal(sbx_json_text(row, "name"), "none"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "a pool must not be named \"none\"");
	if (template_permitted(caller, name, err) < 0 ||
	    template_find(name, &template, &warning, err) < 0 ||
	    pool_check_template(row, template, err) < 0)
		return -1;
	if (sbx_json_flag(caller, "operator"))
		return 0;
	if (sbx_json_integer(row, "maxReplicas", 0) > sbx_quota(owner, "computers"))
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "%s has a quota of %d computers", owner,
				(int)sbx_quota(owner, "computers"));
	LIST_FOREACH(other, &pools, link)
		count += sbx_equal(sbx_json_text(other->row, "owner"), owner) &&
			 !sbx_equal(sbx_json_text(other->row, "name"), sbx_json_text(row, "name"));
	return count < POOLS_MAX ? 0
				 : sbx_fail(err, SBX_LIMIT_EXCEEDED, "%s has %d pools already",
					    owner, POOLS_MAX);
}

int pool_set(struct sbx_request *request, struct sbx_error *err)
{
	const char *owner = owner_named(request), *name = sbx_json_text(request->args, "name");
	struct pool *pool = pool_find(owner, name, false);
	SBX_JSON row = pool ? jv_copy(pool->row) : usual_row(owner, name);

	for (const char *const *each = SBX_CHOICES("template", "windowMs", "updateStrategy"); *each;
	     each++)
		if (sbx_json_has(request->args, *each))
			sbx_json_set(&row, *each, sbx_json_copy(request->args, *each));
	sbx_json_set(&row, "automatic", jv_invalid());
	sbx_json_set(&row, "metered",
		     sbx_json_of_flag(!sbx_json_flag(request->caller, "operator")));
	if (change_size(&row, request->args, err) < 0 ||
	    check_pool(row, request->caller, err) < 0 ||
	    sbx_db_run(registry, "INSERT OR REPLACE INTO pools VALUES (?, ?, ?)",
		       SBX_VALUES(jv_string(owner), jv_string(name), jv_copy(row)), NULL, err) < 0)
		return -1;
	if (pool)
		sbx_json_replace(&pool->row, sbx_json_take(&row));
	else
		pool = pool_new(sbx_json_take(&row));
	pool_refresh(pool);
	return sbx_reply(request, describe_pool(pool));
}

int pool_list(struct sbx_request *request, struct sbx_error *err)
{
	jv rows = jv_array();
	struct pool *pool;

	(void)err;
	LIST_FOREACH(pool, &pools, link) {
		const char *owner = sbx_json_text(pool->row, "owner");

		if (*owner && !sbx_json_flag(request->caller, "operator") &&
		    !sbx_equal(owner, sbx_json_text(request->caller, "account")))
			continue;
		pool_review(pool);
		sbx_json_append(&rows, describe_pool(pool));
	}
	return sbx_reply(request, SBX_OBJECT({ "pools", rows }));
}

int pool_remove(struct sbx_request *request, struct sbx_error *err)
{
	const char *owner = owner_named(request), *name = sbx_json_text(request->args, "name");
	struct pool *pool = pool_find(owner, name, false);

	if (!pool && pool_find("", name, false))
		return sbx_fail(err, SBX_NOT_OWNER, "pool %s is the operator's", name);
	if (!pool)
		return sbx_fail(err, SBX_NOT_FOUND, "there is no pool %s", name);
	if (sbx_db_run(registry, "DELETE FROM pools WHERE owner = ? AND name = ?",
		       SBX_VALUES(jv_string(owner), jv_string(name)), NULL, err) < 0)
		return -1;
	while (!TAILQ_EMPTY(&pool->members))
		computer_discard(TAILQ_FIRST(&pool->members), NULL);
	sbx_timer_stop(&pool->turn);
	sbx_timer_stop(&pool->rest);
	LIST_REMOVE(pool, link);
	sbx_buf_free(&pool->claims);
	jv_free(pool->row);
	jv_free(pool->error);
	free(pool);
	return sbx_reply(request, jv_object());
}

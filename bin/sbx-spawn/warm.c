/*
 * Keeps pools full, and offers their computers to claims. A computer waits there as its template
 * makes it, and has run nothing but the template's setup. Once it has left, it never comes back.
 */
#include <sys/stat.h>

#include "spawn.h"

#define STARTING_MAX 4
/* The claim's own command has the processors first. */
#define REFILL_DELAY_MS 5
/* A pool that cannot fill tries again, ever less often. */
#define REST_FIRST_MS 500
#define REST_MOST_MS SBX_SECONDS(300)

static bool halted;

static bool is_automatic(const struct pool *pool)
{
	return sbx_json_flag(pool->row, "automatic");
}

void pool_join(struct pool *pool, struct computer *computer)
{
	computer->pool = pool;
	TAILQ_INSERT_TAIL(&pool->members, computer, member);
}

void pool_leave(struct computer *computer)
{
	if (!computer->pool)
		return;
	TAILQ_REMOVE(&computer->pool->members, computer, member);
	pool_tend(computer->pool);
	computer->pool = NULL;
}

/* How long until the oldest of its claims no longer counts. */
static int64_t claim_life_ms(const struct pool *pool)
{
	int64_t oldest_ms;

	memcpy(&oldest_ms, pool->claims.data, sizeof(oldest_ms));
	return oldest_ms + sbx_json_integer(pool->row, "windowMs", 0) - sbx_uptime_ms();
}

int64_t pool_target(struct pool *pool)
{
	size_t most = (size_t)sbx_json_integer(pool->row, "maxReplicas", 0);

	while (pool->claims.size &&
	       (pool->claims.size > most * sizeof(int64_t) || claim_life_ms(pool) <= 0))
		sbx_buf_drop(&pool->claims, sizeof(int64_t));
	return SBX_MAX(sbx_json_integer(pool->row, "minReplicas", 0),
		       (int64_t)(pool->claims.size / sizeof(int64_t)));
}

/* The default pool stands in for cold computers unasked, so it follows the host's packages too. */
static int64_t shape_of(const struct pool *pool, const struct order *order)
{
	SBX_JSON parts =
		SBX_OBJECT({ "name", jv_string(order->template_name) },
			   { "template", jv_copy(order->template) },
			   { "layers", sbx_json_copy(sbx_json_get(order->row, "plan"), "layers") });
	uint64_t shape = sbx_json_fingerprint(parts);
	struct stat st;

	for (const char *const *path = SBX_CHOICES("/etc", "/etc/alternatives", "/etc/ssl/certs");
	     is_automatic(pool) && *path; path++)
		if (stat(*path, &st) == 0)
			shape = sbx_hash(shape, &st.st_mtim, sizeof(st.st_mtim));
	return (int64_t)(shape >> 12);
}

static bool fits(const struct computer *computer, const struct order *order);

/* One that not even the pool's own order fits would never be taken, whatever the strategy. */
static void drop_stale(struct pool *pool, const struct order *order)
{
	bool recreate = sbx_equal(sbx_json_text(pool->row, "updateStrategy"), "Recreate");
	int64_t shape = shape_of(pool, order);

	for (struct computer *each = TAILQ_FIRST(&pool->members), *next; each; each = next) {
		next = TAILQ_NEXT(each, member);
		if (sbx_json_integer(each->row, "shape", 0) == shape)
			continue;
		if (recreate ||
		    (!jv_is_valid(order->args) && computer_is(each, "idle") && !fits(each, order)))
			computer_discard(each, NULL);
	}
}

static void rest(struct pool *pool, jv reply);

/* The pool may have been removed meanwhile, so it is found again by its owner and name. */
static struct pool *pool_of(void *data)
{
	SBX_FREE jv *place = data;
	SBX_JSON row = *place;

	return pool_find(sbx_json_text(row, "owner"), sbx_json_text(row, "name"), false);
}

static void *pool_reference(const struct pool *pool)
{
	jv *place = SBX_NEW(jv);

	*place = jv_copy(pool->row);
	return place;
}

static void on_started(void *data, jv reply)
{
	struct pool *pool = pool_of(data);
	const char *code = sbx_json_text(sbx_json_get(reply, "error"), "code");

	if (!pool)
		return;
	if (code && sbx_code_parse(code) != SBX_COMPUTER_DESTROYED) {
		rest(pool, reply);
	} else if (!code) {
		sbx_json_free(&pool->error);
		pool->rest_ms = 0;
	}
	pool_tend(pool);
}

static void on_pulled(void *data, jv reply)
{
	struct pool *pool = pool_of(data);

	if (!pool)
		return;
	pool->pulling = false;
	if (sbx_json_flag(reply, "ok"))
		pool_tend(pool);
	else
		rest(pool, reply);
}

static int add_member(struct pool *pool, const struct order *order, struct sbx_error *err)
{
	SBX_JSON row = jv_copy(order->row);
	jv plan = sbx_json_copy(row, "plan");
	struct computer *computer;

	sbx_json_set(&plan, "volatile", sbx_json_of_flag(is_automatic(pool)));
	sbx_json_set(&row, "plan", plan);
	sbx_json_set(&row, "life", jv_invalid());
	sbx_json_set(&row, "pool", sbx_json_copy(pool->row, "name"));
	sbx_json_set(&row, "shape", sbx_json_of_integer(shape_of(pool, order)));
	sbx_json_set(&row, "metered", row_of_flag(sbx_json_flag(pool->row, "metered")));
	/* A setup or browser that tries the network makes it known to sbx-egressd, rules or none.
	 */
	if (sbx_json_has(order->errand, "setup") ||
	    sbx_capabilities_parse(sbx_json_get(row, "capabilities")) &
		    (SBX_CAP_BROWSER | SBX_CAP_CDP))
		sbx_json_set(&row, "opened", row_of_flag(true));
	computer = computer_new(row, err);
	if (!computer)
		return -1;
	pool_join(pool, computer);
	task_listen(task_queue(computer, &creating, jv_copy(order->errand)), on_started,
		    pool_reference(pool));
	return 0;
}

static int resize(struct pool *pool, const struct order *order, struct sbx_error *err)
{
	int64_t missing = pool_target(pool), starting = 0;
	struct computer *member;

	TAILQ_FOREACH(member, &pool->members, member) {
		missing--;
		starting += !computer_is(member, "idle");
	}
	if (missing <= 0 && !starting)
		sbx_json_free(&pool->error);
	/* The account's other computers come first. */
	if (sbx_json_flag(pool->row, "metered"))
		missing =
			SBX_MIN(missing, SBX_MIN(room_left(order->account, true),
						 disk_over_quota(order->account) ? 0 : INT64_MAX));
	for (; missing < 0 && !TAILQ_EMPTY(&pool->members); missing++)
		computer_discard(TAILQ_FIRST(&pool->members), NULL);
	/* After a failure, one finds out whether it is over. */
	missing = SBX_MIN(missing, (pool->resting   ? 0
				    : pool->rest_ms ? 1
						    : STARTING_MAX) -
					   starting);
	for (; missing > 0; missing--)
		if (add_member(pool, order, err) < 0)
			return -1;
	return 0;
}

static void on_turn(void *pool)
{
	((struct pool *)pool)->due = false;
	pool_review(pool);
}

void pool_review(struct pool *pool)
{
	ORDER(order, .template_name = sbx_json_text(pool->row, "template"),
	      .account = sbx_json_text(pool->row, "owner"));
	struct sbx_error err;

	if (halted || pool->pulling)
		return;
	if (!is_automatic(pool))
		templates_watch();
	if (order_settle(&order, &err) == 0) {
		drop_stale(pool, &order);
		if (pool_check_template(pool->row, order.template, &err) == 0 &&
		    resize(pool, &order, &err) == 0)
			err.code = SBX_OK;
	}
	if (jv_is_valid(order.wanted) && !pool->resting) {
		pool->pulling = true;
		image_ask(jv_copy(order.wanted), on_pulled, pool_reference(pool));
	} else if (err.code && !pool->resting) {
		SBX_JSON reply = sbx_reply_error(&err);

		rest(pool, reply);
	}
	if (!pool->due && pool_target(pool) > sbx_json_integer(pool->row, "minReplicas", 0))
		sbx_timer_start(&pool->turn, claim_life_ms(pool), on_turn, pool);
}

static void on_rested(void *data)
{
	struct pool *pool = data;

	pool->resting = false;
	pool_review(pool);
}

static void rest(struct pool *pool, jv reply)
{
	sbx_json_replace(&pool->error, sbx_json_copy(sbx_json_get(reply, "error"), "message"));
	if (pool->resting)
		return;
	sbx_log("pool %s: %s", sbx_json_text(pool->row, "name"),
		sbx_json_as_text(pool->error) ?: "");
	pool->resting = true;
	pool->rest_ms = SBX_MIN(2 * pool->rest_ms + REST_FIRST_MS, REST_MOST_MS);
	sbx_timer_start(&pool->rest, pool->rest_ms, on_rested, pool);
}

/* What ended it may still be at work, as when systemd stops the computers' unit. */
void pool_lose(struct computer *member)
{
	struct sbx_error err;

	sbx_error_set(&err, SBX_INTERNAL, "computer %s crashed while it waited", member->id);

	SBX_JSON reply = sbx_reply_error(&err);

	rest(member->pool, reply);
	computer_discard(member, "Crashed");
}

void pool_tend(struct pool *pool)
{
	if (!pool->due)
		sbx_timer_start(&pool->turn, REFILL_DELAY_MS, on_turn, pool);
	pool->due = true;
}

void pool_refresh(struct pool *pool)
{
	halted = pool->resting = false;
	sbx_timer_stop(&pool->rest);
	pool_review(pool);
}

void pools_tend(void)
{
	struct pool *pool;

	LIST_FOREACH(pool, &pools, link) {
		pool->resting = false;
		pool_tend(pool);
	}
}

void pools_tend_own(const char *owner)
{
	struct pool *pool;

	LIST_FOREACH(pool, &pools, link)
		if (sbx_equal(sbx_json_text(pool->row, "owner"), owner))
			pool_tend(pool);
}

void pools_halt(void)
{
	halted = true;
}

static bool same(jv a, jv b)
{
	return jv_is_valid(a) && jv_is_valid(b) ? jv_equal(jv_copy(a), jv_copy(b))
						: jv_is_valid(a) == jv_is_valid(b);
}

/* Whether it has what only a start can give, and no limit that would have to be taken away. */
static bool fits(const struct computer *computer, const struct order *order)
{
	jv plan = sbx_json_get(order->row, "plan"), limits = sbx_json_get(plan, "limits");

	SBX_JSON_EACH(limit, computer_planned(computer, "limits"))
		if (!sbx_json_has(limits, limit.key))
			return false;
	return sbx_equal(sbx_json_text(computer->row, "template"), order->template_name) &&
	       same(sbx_json_get(limits, "disk"),
		    sbx_json_get(computer_planned(computer, "limits"), "disk")) &&
	       same(sbx_json_get(plan, "volumes"), computer_planned(computer, "volumes")) &&
	       (sbx_json_has(plan, "volatile") ||
		!jv_is_valid(computer_planned(computer, "volatile"))) &&
	       (!sbx_json_has(order->errand, "opening") ||
		jv_is_valid(computer_planned(computer, "capture")));
}

static struct computer *offer(struct pool *pool, const struct order *order)
{
	struct computer *computer;

	drop_stale(pool, order);
	TAILQ_FOREACH(computer, &pool->members, member)
		if (computer_is(computer, "idle") && fits(computer, order))
			break;
	return computer;
}

static bool is_poolable(const struct order *order)
{
	const char *image = sbx_json_text(order->args, "image");

	return !sbx_json_has(sbx_json_get(order->row, "plan"), "mounts") &&
	       !sbx_json_has(order->args, "secrets") &&
	       (!image || sbx_equal(image, sbx_json_text(order->template, "image") ?: "host"));
}

/* The account's own pools first. The default pool's computers do not sync, so it serves throwaways.
 */
static bool serves(const struct pool *pool, const struct order *order, const char *owner)
{
	return sbx_equal(sbx_json_text(pool->row, "owner"), owner) &&
	       sbx_equal(sbx_json_text(pool->row, "template"), order->template_name) &&
	       (!is_automatic(pool) || sbx_json_flag(order->args, "ephemeral"));
}

struct computer *pools_offer(const struct order *order, struct pool *named)
{
	struct pool *pool, *claimed = named;
	struct computer *computer = NULL;

	halted = false;
	if (!is_poolable(order))
		return NULL;
	if (sbx_json_flag(order->args, "ephemeral") && sbx_equal(order->template_name, "default") &&
	    !sbx_json_has(order->template, "volumes"))
		pool_ensure_default();
	if (named)
		computer = offer(named, order);
	for (const char *const *owner = SBX_CHOICES(order->account, ""); !named && *owner; owner++)
		LIST_FOREACH(pool, &pools, link)
			if (!computer && serves(pool, order, *owner)) {
				computer = offer(pool, order);
				claimed = computer || !claimed ? pool : claimed;
			}
	if (claimed) {
		sbx_buf_add(&claimed->claims, &(int64_t){ sbx_uptime_ms() }, sizeof(int64_t));
		pool_target(claimed);
		pool_tend(claimed);
	}
	return computer;
}

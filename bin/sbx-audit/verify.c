/* Walks the chain from its anchor to its head, a step at a time. Trusts nothing in the database. */
#include <inttypes.h>

#include "audit.h"

struct walk {
	struct sbx_request *request;
	struct chain_end anchor, at, head;
	/* A hash that the caller has kept elsewhere, until it is found. */
	const char *wanted;
	/* Whether a retention record in the chain names the anchor. */
	bool vouched;
	struct sbx_timer next;
};

static int running;

bool verify_running(void)
{
	return running > 0;
}

static bool vouches(const char *body, const struct chain_end *anchor)
{
	SBX_JSON record = jv_invalid();
	struct sbx_error err;

	return sbx_after(body, "{\"kind\":\"retention\"") &&
	       sbx_json_parse(body, strlen(body), &record, &err) == 0 &&
	       sbx_json_integer(record, "through", -1) == anchor->seq &&
	       sbx_equal(sbx_json_text(record, "throughHash"), anchor->hash);
}

static int check_record(struct walk *walk, jv row, struct sbx_error *err)
{
	const char *body = sbx_json_text(row, "body") ?: "";
	char hash[SBX_DIGEST_SIZE];

	if (sbx_json_integer(row, "seq", 0) != ++walk->at.seq)
		return sbx_fail(err, SBX_CONFLICT,
				"the chain is broken: record %" PRId64 " is missing", walk->at.seq);
	sbx_digest(hash, walk->at.hash, body, sbx_json_size(sbx_json_get(row, "body")));
	if (!sbx_equal(hash, sbx_json_text(row, "hash")))
		return sbx_fail(err, SBX_CONFLICT,
				"the chain is broken: record %" PRId64 " has been changed",
				walk->at.seq);
	memcpy(walk->at.hash, hash, sizeof(hash));
	if (walk->wanted && strcasecmp(walk->wanted, hash) == 0)
		walk->wanted = NULL;
	walk->vouched |= vouches(body, &walk->anchor);
	return 0;
}

static int check_some(struct walk *walk, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(store,
		       "SELECT * FROM records WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT 128",
		       SBX_VALUES(sbx_json_of_integer(walk->at.seq),
				  sbx_json_of_integer(walk->head.seq)),
		       &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows)
		if (check_record(walk, row.value, err) < 0)
			return -1;
	return sbx_json_size(rows) ? 0 : check_record(walk, jv_invalid(), err);
}

static int check_ends(const struct walk *walk, struct sbx_error *err)
{
	if (!sbx_equal(walk->at.hash, walk->head.hash))
		return sbx_fail(err, SBX_CONFLICT, "the chain is broken: it has been rewritten");
	if (!walk->vouched)
		return sbx_fail(err, SBX_CONFLICT,
				"the chain is broken: records up to %" PRId64
				" were removed, and not by retention",
				walk->anchor.seq);
	if (walk->wanted)
		return sbx_fail(err, SBX_CONFLICT,
				"that head is not in the chain: it was cut or rewritten, or the "
				"head has aged out");
	return 0;
}

static void step(void *data)
{
	struct walk *walk = data;
	int64_t until_ms = sbx_uptime_ms() + 4;
	struct sbx_error err;
	int status = 0;

	while (status == 0 && walk->at.seq < walk->head.seq) {
		if (sbx_uptime_ms() > until_ms) {
			sbx_timer_start(&walk->next, 1, step, walk);
			return;
		}
		status = check_some(walk, &err);
	}
	if (status < 0 || check_ends(walk, &err) < 0)
		sbx_refuse(walk->request, &err);
	else
		sbx_reply(walk->request,
			  SBX_OBJECT({ "records",
				       sbx_json_of_integer(walk->at.seq - walk->anchor.seq) },
				     { "hash", jv_string(walk->at.hash) }));
	running--;
	free(walk);
}

int audit_verify(struct sbx_request *request, struct sbx_error *err)
{
	struct chain_end anchor;
	struct walk *walk;

	if (sbx_db_sync(store, err) < 0 || store_anchor(&anchor, err) < 0)
		return -1;
	walk = SBX_NEW(struct walk);
	*walk = (struct walk){
		.request = request,
		.anchor = anchor,
		.at = anchor,
		.head = store_head,
		.wanted = sbx_json_text(request->args, "head"),
		.vouched = anchor.seq == 0,
	};
	if (sbx_equal(walk->wanted, anchor.hash))
		walk->wanted = NULL;
	running++;
	step(walk);
	return 0;
}

/*
 * Checks tokens, in agentbox's format, and keeps the source of each that is in use. A token is
 * verified once; it is verified again whenever the keys or the revocations change.
 */
#include <search.h>

#include "egressd.h"
#include "lib/service/digest.h"

/* Past this many, those that no flow uses are dropped. */
#define KNOWN_MAX 4096

struct known {
	/* First, for the tree. */
	char *token;
	LIST_ENTRY(known) link;
	struct source *source;
};

static struct key *keys;
static size_t key_count, known_count, known_limit = KNOWN_MAX;
static void *tree;
static LIST_HEAD(, known) all_known;

int tokens_load_keys(struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	while (key_count)
		key_free(&keys[--key_count]);
	if (sbx_db_run(store, "SELECT * FROM keys ORDER BY seq DESC", SBX_NO_VALUES, &rows, err) <
	    0)
		return -1;
	keys = sbx_realloc(keys, sbx_json_size(rows) * sizeof(*keys));
	SBX_JSON_EACH(row, rows) {
		if (key_parse(sbx_json_text(row.value, "kid"), sbx_json_text(row.value, "key"),
			      &keys[key_count], err) < 0)
			return -1;
		keys[key_count++].retires_ms = sbx_json_integer(row.value, "retiresAt", 0);
	}
	return 0;
}

const struct key *tokens_signing_key(void)
{
	return key_count && !keys[0].retires_ms ? keys : NULL;
}

/* NULL also for a string with a NUL, which its issuer and we would read differently. */
static const char *whole_text(jv value)
{
	const char *text = sbx_json_as_text(value);

	return text && strlen(text) == sbx_json_size(value) ? text : NULL;
}

/* Without a "jti", a digest of what is signed, which no respelling of the signature changes. */
static void name_token(const char *token, jv *claims)
{
	char digest[SBX_DIGEST_SIZE];

	sbx_digest(digest, "", token, (size_t)(strrchr(token, '.') - token));
	digest[32] = '\0';
	if (!whole_text(sbx_json_get(*claims, "jti")))
		sbx_json_set(claims, "jti", jv_string(digest));
}

static enum reason refuse(enum reason reason, const char *why, struct sbx_error *err)
{
	sbx_error_set(err, SBX_UNAUTHENTICATED, "the token %s", why);
	return reason;
}

/* In milliseconds, or 0. The claim is in seconds, and may have a fraction. */
static int64_t time_claim(jv claims, const char *name)
{
	double seconds = sbx_json_as_number(sbx_json_get(claims, name), 0);

	return seconds > 0 ? (int64_t)(1000 * SBX_MIN(seconds, 1e12)) : 0;
}

enum reason tokens_check(const char *token, jv *claims, int64_t *ends_ms, struct sbx_error *err)
{
	const struct key *key = jwt_verify(token, keys, key_count, claims, err);
	SBX_JSON revoked = jv_invalid();

	if (!key)
		return REASON_TOKEN_INVALID;
	name_token(token, claims);
	*ends_ms = time_claim(*claims, "exp");
	if (!sbx_equal(sbx_json_text(*claims, "iss"), TOKEN_ISSUER) ||
	    !whole_text(sbx_json_get(*claims, "session_id")) || *ends_ms <= 0)
		return refuse(REASON_TOKEN_INVALID, "lacks the right iss, a session_id or an exp",
			      err);
	if (time_claim(*claims, "nbf") > sbx_time_ms())
		return refuse(REASON_TOKEN_INVALID, "is not valid yet", err);
	if (*ends_ms <= sbx_time_ms())
		return refuse(REASON_TOKEN_EXPIRED, "has expired", err);
	if (key->retires_ms)
		*ends_ms = SBX_MIN(*ends_ms, key->retires_ms);
	if (sbx_db_row(
		    store,
		    "SELECT 1 FROM revoked WHERE (kind = 'token' AND id = ?) OR (kind = 'session' "
		    "AND id = ?)",
		    SBX_VALUES(sbx_json_copy(*claims, "jti"), sbx_json_copy(*claims, "session_id")),
		    &revoked, err) < 0)
		return REASON_TOKEN_INVALID;
	return jv_is_valid(revoked) ? refuse(REASON_TOKEN_REVOKED, "has been revoked", err)
				    : REASON_ALLOWED;
}

static int permit_list(struct source *source, jv list, int64_t ends_ms, struct sbx_error *err)
{
	SBX_FREE char *copy = whole_text(list) ? sbx_strdup(whole_text(list)) : NULL;
	struct sbx_rule rule;

	if (!copy)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"the token's allowed_hosts is not text, or an array of it");
	for (char *rest = copy, *text; (text = strsep(&rest, ","));) {
		if (!text[strspn(text, " ")])
			continue;
		if (source_rule_parse(text, SBX_PORTS_ANY, true, &rule, err) < 0)
			return sbx_wrap(err, "the token's allowed_hosts");
		source_permit(source, &rule, true, ends_ms);
	}
	return 0;
}

static int permit(struct source *source, jv claims, int64_t ends_ms, struct sbx_error *err)
{
	jv hosts = sbx_json_get(claims, "allowed_hosts");

	source_clear(source);
	source->review_ms = ends_ms;
	for (size_t i = 0; i < standalone->anonymous->opening_count; i++)
		source_open(source, &standalone->anonymous->openings[i].net, 0);
	if (!sbx_json_is(hosts, JV_KIND_ARRAY))
		return sbx_json_has(claims, "allowed_hosts")
			       ? permit_list(source, hosts, ends_ms, err)
			       : 0;
	SBX_JSON_EACH(item, hosts)
		if (permit_list(source, item.value, ends_ms, err) < 0)
			return -1;
	return 0;
}

static jv text_claim(jv claims, const char *name)
{
	const char *text = sbx_json_text(claims, name);

	return text ? jv_string_fmt("%.128s", text) : jv_invalid();
}

/* Its account is its tenant, whose name may be anything that its issuer likes. */
static struct source *source_for(jv claims)
{
	return source_new(SBX_OBJECT({ "account", text_claim(claims, "tenant_id") },
				     { "taskId", text_claim(claims, "session_id") },
				     { "tokenId", text_claim(claims, "jti") }),
			  false);
}

static void drop(struct known *known)
{
	LIST_REMOVE(known, link);
	tdelete(known, &tree, sbx_compare_names);
	known_count--;
	source_put(known->source);
	free(known->token);
	free(known);
}

static void drop_unused(void)
{
	for (struct known *known = LIST_FIRST(&all_known), *next; known; known = next) {
		next = LIST_NEXT(known, link);
		if (!known->source->flows)
			drop(known);
	}
	known_limit = known_count + KNOWN_MAX;
}

/* Gives the source what the token allows now, or nothing. */
static enum reason verify(struct known *known, struct sbx_error *err)
{
	SBX_JSON claims = jv_invalid();
	int64_t ends_ms = 0;
	enum reason reason = tokens_check(known->token, &claims, &ends_ms, err);

	if (!known->source && jv_is_valid(claims))
		known->source = source_for(claims);
	if (reason == REASON_ALLOWED && permit(known->source, claims, ends_ms, err) < 0)
		reason = REASON_TOKEN_INVALID;
	if (reason != REASON_ALLOWED && known->source) {
		source_clear(known->source);
		/* The next sweep ends its flows. */
		known->source->review_ms = 1;
	}
	return reason;
}

void tokens_review(void)
{
	/* Without its keys the proxy lets nobody through, so it keeps trying to read them. */
	static bool failing;
	bool failed_before = failing;
	struct known *known;
	struct sbx_error err;

	if (sbx_db_changed(store, &err) == 0 && !failing)
		return;
	failing = tokens_load_keys(&err) < 0;
	if (failing && !failed_before)
		sbx_report(&err);
	drop_unused();
	LIST_FOREACH(known, &all_known, link)
		verify(known, &err);
}

enum reason tokens_source(const char *token, struct source **source, struct sbx_error *err)
{
	struct known **found, *known, fresh = { (char *)token };
	enum reason reason;

	tokens_review();
	found = tfind(&token, &tree, sbx_compare_names);
	if (found) {
		*source = (*found)->source;
		return sbx_time_ms() < (*source)->review_ms ? REASON_ALLOWED : verify(*found, err);
	}
	reason = verify(&fresh, err);
	if (!fresh.source)
		return reason;
	if (known_count >= known_limit)
		drop_unused();
	known = SBX_NEW(struct known);
	*known = (struct known){ sbx_strdup(token), .source = fresh.source };
	if (!tsearch(known, &tree, sbx_compare_names))
		abort();
	LIST_INSERT_HEAD(&all_known, known, link);
	known_count++;
	*source = known->source;
	return reason;
}

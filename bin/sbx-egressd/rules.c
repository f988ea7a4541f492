/* The calls that change, try and show a computer's rules. Trusts the router to have authorized
 * them. */
#include "egressd.h"
#include "lib/id.h"
#include "lib/service/once.h"

#define RULES_MAX 4096
/* Each looks through all the rules, so only the first of a long list do. */
#define SWEEPING_DENIALS_MAX 16

/* It takes the place of the same rule, unless it will expire and that is to count again then. */
static int store_rule(const char *id, const char *kind, const char *text, int64_t expires_ms,
		      struct sbx_error *err)
{
	SBX_JSON values = SBX_VALUES(jv_string(id), jv_string(text), jv_string(kind),
				     expires_ms ? sbx_json_of_integer(expires_ms) : jv_null());

	if (sbx_db_run(store,
		       "DELETE FROM rules WHERE computerId = ?1 AND rule = ?2 AND (kind = "
		       "'private') = (?3 = 'private')"
		       " AND (?4 IS NULL OR expiresAt <= ?4)",
		       jv_copy(values), NULL, err) < 0)
		return -1;
	return sbx_db_run(
		store, "INSERT INTO rules (computerId, rule, kind, expiresAt) VALUES (?, ?, ?, ?)",
		jv_copy(values), NULL, err);
}

static int store_parsed(const char *id, const char *kind, const struct sbx_rule *rule,
			int64_t expires_ms, struct sbx_error *err)
{
	SBX_FREE char *text = sbx_rule_text(rule);

	return store_rule(id, kind, text, expires_ms, err);
}

static int drop(jv row, struct sbx_error *err)
{
	return sbx_db_run(store, "DELETE FROM rules WHERE seq = ?",
			  SBX_VALUES(sbx_json_copy(row, "seq")), NULL, err);
}

/* They can no longer count, and a computer that has its most rules must still be deniable. */
static int drop_covered(const char *id, const struct sbx_rule *wide, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();
	struct sbx_rule rule;

	if (sbx_db_run(store,
		       "SELECT * FROM rules WHERE computerId = ?1 AND kind != 'private' AND "
		       "instr(rule, ?2)",
		       SBX_VALUES(jv_string(id), jv_string(wide->host)), &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows)
		if (sbx_rule_parse(sbx_json_text(row.value, "rule"), SBX_PORTS_WEB, &rule, err) <
			    0 ||
		    (sbx_rule_covers(wide, &rule) && drop(row.value, err) < 0))
			return -1;
	return 0;
}

/* Half an opening cannot be taken away, and must not seem to have been. */
static int close_private(const char *id, const char *text, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();
	struct sbx_net closed, opened;

	if (sbx_net_parse(text, &closed, err) < 0 ||
	    sbx_db_run(store, "SELECT * FROM rules WHERE computerId = ? AND kind = 'private'",
		       SBX_VALUES(jv_string(id)), &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows) {
		const char *rule = sbx_json_text(row.value, "rule");

		if (sbx_net_parse(rule, &opened, err) < 0)
			return -1;
		if (!sbx_net_covers(&closed, &opened) && sbx_net_covers(&opened, &closed))
			return sbx_fail(err, SBX_CONFLICT, "%s is part of %s; close all of that",
					text, rule);
		if (sbx_net_covers(&closed, &opened) && drop(row.value, err) < 0)
			return -1;
	}
	return 0;
}

static int close_all(const char *id, jv nets, struct sbx_error *err)
{
	SBX_JSON_EACH(item, nets)
		if (close_private(id, sbx_json_as_text(item.value), err) < 0)
			return -1;
	return 0;
}

static int store_all(const char *id, jv wishes, struct sbx_error *err)
{
	int64_t ttl_ms = sbx_json_integer(wishes, "ttlMs", 0),
		expires_ms = ttl_ms ? sbx_time_ms() + ttl_ms : 0;
	struct sbx_rule rule;
	struct sbx_net net;

	SBX_JSON_EACH(item, sbx_json_get(wishes, "allow"))
		if (source_rule_parse(sbx_json_as_text(item.value), SBX_PORTS_WEB, false, &rule,
				      err) < 0 ||
		    store_parsed(id, "allow", &rule, expires_ms, err) < 0)
			return -1;
	/* To deny a host is to deny all of it. */
	SBX_JSON_EACH(item, sbx_json_get(wishes, "deny"))
		if (sbx_rule_parse(sbx_json_as_text(item.value), SBX_PORTS_ANY, &rule, err) < 0 ||
		    (!expires_ms && item.position < SWEEPING_DENIALS_MAX &&
		     drop_covered(id, &rule, err) < 0) ||
		    store_parsed(id, "deny", &rule, expires_ms, err) < 0)
			return -1;
	SBX_JSON_EACH(item, sbx_json_get(wishes, "allowPrivate"))
		if (sbx_net_parse(sbx_json_as_text(item.value), &net, err) < 0 ||
		    store_rule(id, "private", sbx_json_as_text(item.value), expires_ms, err) < 0)
			return -1;
	SBX_JSON_EACH(item, sbx_json_get(wishes, "secrets")) {
		SBX_FREE char *name = NULL;

		if (sbx_secret_parse(sbx_json_as_text(item.value), &name, &rule, err) < 0 ||
		    store_parsed(id, "allow", &rule, 0, err) < 0)
			return -1;
	}
	return 0;
}

static int change_within(const char *id, jv wishes, struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();

	if (sbx_db_run(store, "BEGIN IMMEDIATE", SBX_NO_VALUES, NULL, err) < 0 ||
	    sbx_db_run(store, "DELETE FROM rules WHERE computerId = ? AND expiresAt <= ?",
		       SBX_VALUES(jv_string(id), sbx_json_of_integer(sbx_time_ms())), NULL,
		       err) < 0 ||
	    close_all(id, sbx_json_get(wishes, "closePrivate"), err) < 0 ||
	    store_all(id, wishes, err) < 0 ||
	    sbx_db_row(store, "SELECT count(*) AS count FROM rules WHERE computerId = ?",
		       SBX_VALUES(jv_string(id)), &row, err) < 0)
		return -1;
	if (sbx_json_integer(row, "count", 0) > RULES_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "a computer has at most %d rules",
				RULES_MAX);
	return 0;
}

/* All of them or none. */
static int change(const char *id, jv wishes, struct sbx_error *err)
{
	return sbx_db_end(store, change_within(id, wishes, err), err) < 0
		       ? -1
		       : computer_reload(id, err);
}

static int inherit(const char *id, const char *parent, struct sbx_error *err)
{
	SBX_FREE char *from = secrets_path(parent);
	SBX_FREE char *to = secrets_path(id);

	if (!sbx_uuid_valid(parent))
		return sbx_fail(err, SBX_INVALID_REQUEST, "parent must be a UUID");
	if (link(from, to) < 0 && errno != ENOENT)
		return sbx_fail_errno(err, "link %s", to);
	return sbx_db_run(
		store,
		"INSERT INTO rules (computerId, kind, rule, expiresAt) SELECT ?, kind, rule,"
		" expiresAt FROM rules WHERE computerId = ? ORDER BY seq",
		SBX_VALUES(jv_string(id), jv_string(parent)), NULL, err);
}

/* From sbx-spawn, before it makes a computer that has rules or secrets, or a fork. */
int rules_open(struct sbx_request *request, struct sbx_error *err)
{
	const char *id = sbx_json_text(request->call, "computerId") ?: "";
	const char *parent = sbx_json_text(request->call, "parent");
	jv secrets = sbx_json_get(request->call, "secrets");
	SBX_JSON result = jv_object();

	if (!sbx_uuid_valid(id))
		return sbx_fail(err, SBX_INVALID_REQUEST, "computerId must be a UUID");
	if ((parent && inherit(id, parent, err) < 0) || change(id, request->call, err) < 0 ||
	    (sbx_json_size(secrets) &&
	     secrets_create(id, secrets, sbx_json_get(request->call, "secretValues"), &result,
			    err) < 0))
		return -1;
	return sbx_reply(request, sbx_json_take(&result));
}

static int apply(struct sbx_request *request, struct sbx_error *err)
{
	const char *id = sbx_json_text(request->call, "computerId");

	if (!computer_source(id, err) || change(id, request->args, err) < 0 ||
	    sbx_db_sync(store, err) < 0)
		return -1;
	return sbx_reply(request, jv_object());
}

int egress_change(struct sbx_request *request, struct sbx_error *err)
{
	return sbx_once(store, apply, request, err);
}

static enum reason judge(const struct source *source, const char *host, int port)
{
	struct addresses known;

	if (!source_allows(source, host, port))
		return REASON_NOT_ALLOWED;
	resolve_offline(host, &known);
	for (size_t i = 0; i < known.count; i++)
		if (source_reaches(source, &known.list[i]))
			return REASON_ALLOWED;
	return known.count ? REASON_PRIVATE_ADDRESS : REASON_ALLOWED;
}

int egress_check(struct sbx_request *request, struct sbx_error *err)
{
	const struct source *source =
		computer_source(sbx_json_text(request->call, "computerId"), err);
	const char *target = sbx_json_text(request->args, "target");
	struct sbx_rule exact;
	enum reason reason;

	if (!source ||
	    sbx_rule_parse(target, sbx_after(target, "http://") ? 80 : 443, &exact, err) < 0)
		return -1;
	if (exact.below || exact.port < 0)
		return sbx_fail(err, SBX_INVALID_REQUEST, "target must be HOST:PORT");
	reason = judge(source, exact.host, exact.port);
	return sbx_reply(
		request,
		SBX_OBJECT({ "target", jv_string(exact.host) }, { "port", jv_number(exact.port) },
			   { "verdict", jv_string(reasons[reason].denial ? "deny" : "allow") },
			   { "reason", jv_string(reasons[reason].name) }));
}

int egress_show(struct sbx_request *request, struct sbx_error *err)
{
	const char *id = sbx_json_text(request->call, "computerId");
	const struct source *source = computer_source(id, err);
	jv rules, secrets, refused;

	if (!source || sbx_db_run(store,
				  "SELECT kind, rule, expiresAt FROM rules WHERE computerId = ? "
				  "AND coalesce(expiresAt > ?, 1) ORDER BY seq",
				  SBX_VALUES(jv_string(id), sbx_json_of_integer(sbx_time_ms())),
				  &rules, err) < 0)
		return -1;
	secrets = jv_array();
	for (size_t i = 0; i < source->secret_count; i++) {
		SBX_FREE char *target = sbx_rule_text(&source->secrets[i].rule);

		sbx_json_append(&secrets, jv_string_fmt("%s@%s", source->secrets[i].name, target));
	}
	refused = jv_array();
	SBX_JSON_EACH(each, source->refused)
		sbx_json_append(&refused, SBX_OBJECT({ "target", jv_string(each.key) },
						     { "reason", jv_copy(each.value) }));
	return sbx_reply(request, SBX_OBJECT({ "rules", rules }, { "secrets", secrets },
					     { "refused", refused }));
}

/* The operator's calls about proxy tokens: minting, refreshing, revoking, and the keys. */
#include "egressd.h"
#include "lib/id.h"
#include "lib/service/once.h"
#include "lib/text.h"

#define USUAL_TTL_MS SBX_HOURS(4)

static jv random_text(size_t size)
{
	char bytes[32], text[2 * sizeof(bytes) + 1];

	sbx_random(bytes, size);
	sbx_hex_encode(text, bytes, size);
	return jv_string(text);
}

static int store_key(jv kid, const struct key *key, jv text, int64_t overlap_ms,
		     struct sbx_error *err)
{
	int64_t now_ms = sbx_time_ms();

	if (sbx_db_run(store, "BEGIN IMMEDIATE", SBX_NO_VALUES, NULL, err) < 0 ||
	    sbx_db_run(store, "UPDATE keys SET retiresAt = ? WHERE retiresAt IS NULL",
		       SBX_VALUES(sbx_json_of_integer(now_ms + overlap_ms)), NULL, err) < 0 ||
	    sbx_db_run(store, "DELETE FROM keys WHERE retiresAt <= ?",
		       SBX_VALUES(sbx_json_of_integer(now_ms)), NULL, err) < 0)
		return -1;
	if (sbx_db_run(store,
		       "INSERT INTO keys (kid, algorithm, key, createdAt) VALUES (?, ?, ?, ?)",
		       SBX_VALUES(jv_copy(kid), jv_string(key_algorithm(key)), jv_copy(text),
				  sbx_json_of_integer(now_ms)),
		       NULL, err) == 0)
		return 0;
	return err->code == SBX_CONFLICT
		       ? sbx_fail(err, SBX_CONFLICT, "there is a key %s already", key->id)
		       : -1;
}

/* Without a key in the arguments, makes an HS256 one. */
static int add_key(jv args, struct sbx_error *err)
{
	SBX_JSON kid = sbx_json_has(args, "kid") ? sbx_json_copy(args, "kid") : random_text(4);
	SBX_JSON text = sbx_json_has(args, "key") ? sbx_json_copy(args, "key") : random_text(32);
	struct key key;
	int status;

	if (key_parse(sbx_json_as_text(kid), sbx_json_as_text(text), &key, err) < 0)
		return -1;
	status = sbx_db_end(
		store,
		store_key(kid, &key, text, sbx_json_integer(args, "overlapMs", USUAL_TTL_MS), err),
		err);
	key_free(&key);
	return status < 0 || sbx_db_sync(store, err) < 0 ? -1 : tokens_load_keys(err);
}

static int rotate(struct sbx_request *request, struct sbx_error *err)
{
	if (add_key(request->args, err) < 0)
		return -1;
	return sbx_reply(request, SBX_OBJECT({ "kid", jv_string(tokens_signing_key()->id) }));
}

int egress_rotate(struct sbx_request *request, struct sbx_error *err)
{
	return sbx_once(store, rotate, request, err);
}

int egress_keys(struct sbx_request *request, struct sbx_error *err)
{
	jv rows;

	if (sbx_db_run(store,
		       "SELECT kid, algorithm, createdAt, retiresAt FROM keys WHERE "
		       "coalesce(retiresAt > ?, 1) ORDER BY seq",
		       SBX_VALUES(sbx_json_of_integer(sbx_time_ms())), &rows, err) < 0)
		return -1;
	return sbx_reply(request, SBX_OBJECT({ "keys", rows }));
}

/* Gives the claims an id and a life, and replies with their token. */
static int issue(struct sbx_request *request, jv *claims, struct sbx_error *err)
{
	int64_t now_ms = sbx_time_ms();
	int64_t expires =
		(now_ms + sbx_json_integer(request->args, "ttlMs", USUAL_TTL_MS) + 999) / 1000;
	SBX_JSON ended = jv_invalid();

	if (sbx_db_row(store, "SELECT 1 FROM revoked WHERE kind = 'session' AND id = ?",
		       SBX_VALUES(sbx_json_copy(*claims, "session_id")), &ended, err) < 0 ||
	    (!tokens_signing_key() && add_key(jv_invalid(), err) < 0))
		return -1;
	if (jv_is_valid(ended))
		return sbx_fail(err, SBX_CONFLICT, "that session has been revoked; begin another");
	sbx_json_set(claims, "iat", sbx_json_of_integer(now_ms / 1000));
	sbx_json_set(claims, "exp", sbx_json_of_integer(expires));
	sbx_json_set(claims, "jti", random_text(16));

	SBX_FREE char *token = jwt_sign(tokens_signing_key(), *claims, err);

	if (!token)
		return -1;
	return sbx_reply(request,
			 SBX_OBJECT({ "token", jv_string(token) },
				    { "tokenId", sbx_json_copy(*claims, "jti") },
				    { "session", sbx_json_copy(*claims, "session_id") },
				    { "expiresAt", sbx_json_of_integer(SBX_SECONDS(expires)) }));
}

static int mint(struct sbx_request *request, struct sbx_error *err)
{
	jv args = request->args;
	SBX_BUF hosts = { 0 };

	SBX_JSON_EACH(item, sbx_json_get(args, "allow")) {
		struct sbx_rule rule;

		if (source_rule_parse(sbx_json_as_text(item.value), SBX_PORTS_ANY, false, &rule,
				      err) < 0)
			return -1;
		/* In a token, no port is any port. */
		rule.port = rule.port == SBX_PORTS_ANY ? SBX_PORTS_WEB : rule.port;

		SBX_FREE char *text = sbx_rule_text(&rule);

		sbx_buf_add(&hosts, ",", hosts.size > 0);
		sbx_buf_add_text(&hosts, text);
	}

	SBX_JSON claims = SBX_OBJECT(
		{ "iss", jv_string(TOKEN_ISSUER) },
		{ "session_id",
		  sbx_json_has(args, "session") ? sbx_json_copy(args, "session") : random_text(8) },
		{ "tenant_id", sbx_json_or_null(sbx_json_copy(args, "tenant")) },
		{ "allowed_hosts", jv_string(sbx_buf_text(&hosts)) });

	return issue(request, &claims, err);
}

int egress_token(struct sbx_request *request, struct sbx_error *err)
{
	return sbx_once(store, mint, request, err);
}

static int refresh(struct sbx_request *request, struct sbx_error *err)
{
	SBX_JSON claims = jv_invalid();
	int64_t ends_ms;

	if (tokens_check(sbx_json_text(request->args, "token"), &claims, &ends_ms, err) !=
	    REASON_ALLOWED)
		return sbx_fail(err, SBX_PERMISSION_DENIED, "%s", err->message);
	return issue(request, &claims, err);
}

int egress_refresh(struct sbx_request *request, struct sbx_error *err)
{
	return sbx_once(store, refresh, request, err);
}

static int note_revoked(const char *kind, jv id, struct sbx_error *err)
{
	if (!jv_is_valid(id))
		return 0;
	return sbx_db_run(
		store, "INSERT OR IGNORE INTO revoked VALUES (?, ?, ?)",
		SBX_VALUES(jv_string(kind), jv_copy(id), sbx_json_of_integer(sbx_time_ms())), NULL,
		err);
}

static int remove_key(jv kid, struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();

	if (!jv_is_valid(kid))
		return 0;
	if (sbx_db_row(store, "DELETE FROM keys WHERE kid = ? RETURNING kid",
		       SBX_VALUES(jv_copy(kid)), &row, err) < 0)
		return -1;
	return jv_is_valid(row)
		       ? tokens_load_keys(err)
		       : sbx_fail(err, SBX_NOT_FOUND, "there is no key %s", sbx_json_as_text(kid));
}

static int withdraw(struct sbx_request *request, struct sbx_error *err)
{
	jv args = request->args;
	SBX_JSON claims = jv_invalid();
	int64_t ends_ms;

	if (!sbx_json_size(args))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"give a token, a tokenId, a session or a kid");
	if (sbx_json_has(args, "token") &&
	    tokens_check(sbx_json_text(args, "token"), &claims, &ends_ms, err) ==
		    REASON_TOKEN_INVALID &&
	    !jv_is_valid(claims))
		return sbx_fail(err, SBX_NOT_FOUND, "%s", err->message);
	if (remove_key(sbx_json_get(args, "kid"), err) < 0 ||
	    note_revoked("token", sbx_json_get(claims, "jti"), err) < 0 ||
	    note_revoked("token", sbx_json_get(args, "tokenId"), err) < 0 ||
	    note_revoked("session", sbx_json_get(args, "session"), err) < 0 ||
	    sbx_db_sync(store, err) < 0)
		return -1;
	return sbx_reply(request, SBX_OBJECT({ "revokedTokenId", sbx_json_copy(claims, "jti") }));
}

int egress_revoke(struct sbx_request *request, struct sbx_error *err)
{
	return sbx_once(store, withdraw, request, err);
}

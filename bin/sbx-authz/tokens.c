/*
 * The store of tokens. A token is "sbx_ID_SECRET": its id, which is public, and 256 random bits.
 * Only its hash is kept.
 */
#include "authz.h"
#include "lib/id.h"
#include "lib/service/db.h"
#include "lib/service/digest.h"
#include "lib/service/once.h"
#include "lib/text.h"

#define USUAL_TTL_MS SBX_HOURS(24)
/* A dead token is kept a while, so that its holder is told what became of it. */
#define KEEP_DEAD_MS SBX_DAYS(7)
#define CHAIN_MAX 16
#define LIVE_TOKENS_MAX 10000
#define ID_BYTES 8
#define SECRET_BYTES 32

static const char *const migrations[] = {
	"CREATE TABLE tokens ("
	" seq INTEGER PRIMARY KEY AUTOINCREMENT, tokenId TEXT NOT NULL UNIQUE,"
	" hash TEXT NOT NULL UNIQUE, account TEXT NOT NULL,"
	" chain JSON_TEXT NOT NULL, ceiling JSON_TEXT NOT NULL,"
	" createdAt INTEGER NOT NULL, expiresAt INTEGER NOT NULL, revokedAt INTEGER);"
	"CREATE INDEX tokens_by_account ON tokens (account, expiresAt);"
	"CREATE INDEX tokens_by_expiry ON tokens (expiresAt);" SBX_ONCE_SCHEMA,
	NULL,
};

/* ?1 is the time, ?2 an account or NULL, and ?3 a token whose line of descent it is, or NULL. */
#define LIVE_AND_WITHIN                                                         \
	"revokedAt IS NULL AND expiresAt > ?1 AND (?2 IS NULL OR account = ?2)" \
	" AND (?3 IS NULL OR instr(chain, ?3))"

static struct sbx_db *db;

int tokens_open(struct sbx_error *err)
{
	db = sbx_db_open("authz", migrations, err);
	return db ? 0 : -1;
}

static int authenticate_token(const char *token, jv *caller, struct sbx_error *err)
{
	char hash[SBX_DIGEST_SIZE];
	SBX_JSON row = jv_invalid();

	if (!*token)
		return sbx_fail(err, SBX_UNAUTHENTICATED,
				"the token is empty; unset SBX_TOKEN to act as yourself");
	sbx_digest(hash, token, "", 0);
	if (sbx_db_row(db,
		       "SELECT tokenId, account, chain, ceiling, expiresAt, revokedAt FROM tokens "
		       "WHERE hash = ?",
		       SBX_VALUES(jv_string(hash)), &row, err) < 0)
		return -1;
	if (!jv_is_valid(row))
		return sbx_fail(err, SBX_UNAUTHENTICATED, "the token is not known here");
	sbx_json_merge(caller, row);
	sbx_json_set(caller, "user", sbx_json_copy(sbx_json_get(row, "ceiling"), "user"));
	if (sbx_json_has(sbx_json_get(row, "ceiling"), "taskId"))
		sbx_json_set(caller, "taskId",
			     sbx_json_copy(sbx_json_get(row, "ceiling"), "taskId"));
	if (sbx_json_has(row, "revokedAt"))
		return sbx_fail(err, SBX_UNAUTHENTICATED, "the token has been revoked");
	if (sbx_json_integer(row, "expiresAt", 0) <= sbx_time_ms())
		return sbx_fail(err, SBX_UNAUTHENTICATED, "the token has expired");
	return 0;
}

int tokens_authenticate(jv credentials, jv *caller, struct sbx_error *err)
{
	const char *token = sbx_json_text(credentials, "token");
	jv peer = sbx_json_get(credentials, "peer");

	/* A token is never the operator, whoever holds it. */
	*caller = SBX_OBJECT(
		{ "account", sbx_json_copy(peer, "account") },
		{ "taskId", sbx_json_copy(credentials, "taskId") },
		{ "pid", sbx_json_copy(peer, "pid") },
		{ "user", token ? jv_invalid() : sbx_json_copy(peer, "user") },
		{ "operator", sbx_json_of_flag(!token && sbx_json_flag(peer, "operator")) });
	return token ? authenticate_token(token, caller, err) : 0;
}

static jv describe(jv row, jv caller)
{
	jv chain = sbx_json_get(row, "chain");
	jv token = SBX_OBJECT({ "tokenId", sbx_json_copy(row, "tokenId") },
			      { "account", sbx_json_copy(row, "account") },
			      { "parentId", jv_copy(sbx_json_at(chain, sbx_json_size(chain) - 2)) },
			      { "createdAt", sbx_json_copy(row, "createdAt") },
			      { "expiresAt", sbx_json_copy(row, "expiresAt") });

	(void)caller;
	sbx_json_merge(&token, sbx_json_get(row, "ceiling"));
	sbx_json_set(&token, "user", jv_invalid());
	return token;
}

static int check_request(const struct sbx_request *request, const char *account,
			 struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();

	SBX_JSON_EACH(item, sbx_json_get(request->args, "computers")) {
		const char *id = sbx_json_as_text(item.value);

		if (!sbx_uuid_valid(id) && !sbx_equal(id, SBX_LOCAL))
			return sbx_fail(err, SBX_COMPUTER_NOT_FOUND,
					"there is no computer \"%.64s\"", id);
	}
	if (sbx_json_size(sbx_json_get(request->caller, "chain")) >= CHAIN_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "tokens derive at most %d deep",
				CHAIN_MAX);
	if (sbx_db_run(db, "DELETE FROM tokens WHERE expiresAt < ?",
		       SBX_VALUES(sbx_json_of_integer(sbx_time_ms() - KEEP_DEAD_MS)), NULL,
		       err) < 0 ||
	    sbx_db_row(db,
		       "SELECT count(*) AS live FROM tokens WHERE account = ? AND expiresAt > ? "
		       "AND revokedAt IS NULL",
		       SBX_VALUES(jv_string(account), sbx_json_of_integer(sbx_time_ms())), &row,
		       err) < 0)
		return -1;
	if (sbx_json_integer(row, "live", 0) >= LIVE_TOKENS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "%s has %d live tokens already", account,
				LIVE_TOKENS_MAX);
	return 0;
}

static char *random_hex(size_t size)
{
	char bytes[SECRET_BYTES], *text = sbx_alloc(2 * size + 1);

	sbx_random(bytes, size);
	sbx_hex_encode(text, bytes, size);
	return text;
}

static int mint(struct sbx_request *request, struct sbx_error *err)
{
	const char *account = sbx_json_text(request->args, "account")
				      ?: sbx_json_text(request->caller, "account");
	int64_t now = sbx_time_ms(),
		expiry = now + sbx_json_integer(request->args, "ttlMs", USUAL_TTL_MS);
	int64_t latest = sbx_json_integer(request->caller, "expiresAt", (int64_t)1 << 52);

	SBX_FREE char *id = random_hex(ID_BYTES);
	SBX_FREE char *secret = random_hex(SECRET_BYTES);
	SBX_FREE char *token = sbx_format("sbx_%s_%s", id, secret);
	SBX_JSON row = jv_invalid();
	char hash[SBX_DIGEST_SIZE];
	jv chain, result;

	if (check_request(request, account, err) < 0)
		return -1;
	sbx_digest(hash, token, "", 0);
	chain = sbx_json_copy(request->caller, "chain");
	sbx_json_append(&chain, jv_string(id));
	/* Its parent may have been revoked since the call was authorized. */
	if (sbx_db_run(db,
		       "INSERT INTO tokens (tokenId, hash, account, chain, ceiling, createdAt,"
		       " expiresAt, revokedAt) VALUES (?, ?, ?, ?, ?, ?, ?,"
		       " (SELECT revokedAt FROM tokens WHERE tokenId = ?))",
		       SBX_VALUES(jv_string(id), jv_string(hash), jv_string(account), chain,
				  ceiling_derive(request->caller, request->args),
				  sbx_json_of_integer(now),
				  sbx_json_of_integer(SBX_MIN(expiry, latest)),

				  sbx_json_copy(request->caller, "tokenId")),
		       NULL, err) < 0 ||
	    sbx_db_sync(db, err) < 0 ||
	    sbx_db_row(db, "SELECT * FROM tokens WHERE tokenId = ?", SBX_VALUES(jv_string(id)),
		       &row, err) < 0)
		return -1;
	result = describe(row, request->caller);
	sbx_json_set(&result, "token", jv_string(token));
	return sbx_reply(request, result);
}

/* The values of LIVE_AND_WITHIN, and one more. A token manages only itself and its descendants. */
static jv scope(const struct sbx_request *request, jv fourth)
{
	jv named = sbx_json_flag(request->caller, "operator") ? request->args : request->caller;

	return SBX_VALUES(sbx_json_of_integer(sbx_time_ms()), sbx_json_copy(named, "account"),
			  sbx_json_copy(request->caller, "tokenId"), fourth);
}

int token_list(struct sbx_request *request, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(db,
		       "SELECT * FROM tokens WHERE " LIVE_AND_WITHIN " AND seq > ?4 " SBX_PAGE_SQL,
		       scope(request,
			     sbx_json_of_integer(sbx_json_integer(request->args, "cursor", 0))),
		       &rows, err) < 0)
		return -1;
	return sbx_reply(request, sbx_page(rows, "tokens", describe, request->caller));
}

/* The token itself will do for its id. */
static char *id_in(const char *word)
{
	const char *rest = sbx_after(word, "sbx_");

	return rest ? sbx_format("%.*s", 2 * ID_BYTES, rest) : sbx_strdup(word);
}

static int withdraw(struct sbx_request *request, struct sbx_error *err)
{
	const char *given = sbx_json_text(request->args, "tokenId");
	SBX_FREE char *id = given ? id_in(given) : NULL;
	SBX_JSON rows = jv_invalid();

	if (!given == !sbx_json_has(request->args, "account"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "give either tokenId or account");
	/* In a chain, the token that is named must not come before the caller's own. */
	if (sbx_db_run(db,
		       "UPDATE tokens SET revokedAt = ?1 WHERE " LIVE_AND_WITHIN
		       " AND (?4 IS NULL OR instr(chain, json_quote(?4)) >="
		       " max(1, instr(chain, json_quote(?3)))) RETURNING seq",
		       scope(request, sbx_json_of_text(id)), &rows, err) < 0 ||
	    sbx_db_sync(db, err) < 0)
		return -1;
	if (id && !sbx_json_size(rows))
		return sbx_fail(err, SBX_NOT_FOUND, "you have no live token %s", id);
	return sbx_reply(request, SBX_OBJECT({ "revoked",
					       sbx_json_of_integer((int64_t)sbx_json_size(rows)) },
					     { "revokedTokenId", sbx_json_of_text(id) }));
}

int token_create(struct sbx_request *request, struct sbx_error *err)
{
	return sbx_once(db, mint, request, err);
}

int token_revoke(struct sbx_request *request, struct sbx_error *err)
{
	return sbx_once(db, withdraw, request, err);
}

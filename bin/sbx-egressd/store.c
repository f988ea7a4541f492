/* The database: computers' rules, and the keys and revocations of tokens. The service writes it. */
#include "egressd.h"
#include "lib/service/once.h"

/* clang-format off */
static const char *const migrations[] = {
	/* A kind is "allow", "deny" or "private". Later rules win. */
	"CREATE TABLE rules (seq INTEGER PRIMARY KEY, computerId TEXT NOT NULL,"
	" kind TEXT NOT NULL, rule TEXT NOT NULL, expiresAt INTEGER);"
	"CREATE INDEX rules_by_computer ON rules (computerId, rule);"
	"CREATE TABLE keys (seq INTEGER PRIMARY KEY AUTOINCREMENT, kid TEXT NOT NULL UNIQUE,"
	" algorithm TEXT NOT NULL, key TEXT NOT NULL, createdAt INTEGER NOT NULL,"
	" retiresAt INTEGER);"
	/* A kind is "token" or "session". */
	"CREATE TABLE revoked (kind TEXT NOT NULL, id TEXT NOT NULL, at INTEGER NOT NULL,"
	" PRIMARY KEY (kind, id));" SBX_ONCE_SCHEMA,
	NULL,
};
/* clang-format on */

struct sbx_db *store;

int store_open(bool writing, struct sbx_error *err)
{
	store = sbx_db_open("egressd", writing ? migrations : NULL, err);
	return store ? 0 : -1;
}

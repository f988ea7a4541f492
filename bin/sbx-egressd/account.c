/* Token buckets on each account's connections and bytes. Each holds one second's worth. */
#include <search.h>

#include "egressd.h"
#include "lib/service/config.h"

#define SUSPENSION_MS SBX_SECONDS(60)
/* Less than this is not worth a system call. */
#define LEAST_BYTES 1024

struct bucket {
	double level, per_second;
	int64_t filled_ms;
};

struct account {
	/* First, for the tree. */
	char *name;
	unsigned version;
	long flows;
	struct bucket connections, bytes;
	int64_t suspended_until_ms;
};

static void *accounts;

/* Accounts are kept for good, so that a new computer or token does not bring full buckets. */
struct account *account_get(const char *name)
{
	struct account **known = tfind(&name, &accounts, sbx_compare_names), *account;

	if (known)
		return *known;
	account = SBX_NEW(struct account);
	account->name = sbx_strdup(name);
	if (!tsearch(account, &accounts, sbx_compare_names))
		abort();
	return account;
}

static double level_of(struct account *account, struct bucket *bucket)
{
	int64_t now_ms = sbx_uptime_ms();

	if (account->version != settings.version) {
		account->version = settings.version;
		account->connections.per_second =
			(double)sbx_quota(account->name, "connectionsPerSecond");
		account->bytes.per_second = (double)sbx_quota(account->name, "bytesPerSecond");
	}
	bucket->level += bucket->per_second * (double)(now_ms - bucket->filled_ms) / 1000;
	bucket->level = SBX_MIN(bucket->level, bucket->per_second);
	bucket->filled_ms = now_ms;
	return bucket->level;
}

long account_flows(struct account *account, int change)
{
	return account->flows += change;
}

bool account_may_connect(struct account *account)
{
	if (level_of(account, &account->connections) < 1 ||
	    sbx_uptime_ms() < account->suspended_until_ms)
		return false;
	account->connections.level--;
	return true;
}

int64_t account_allowance(struct account *account)
{
	double level = level_of(account, &account->bytes);

	return level < LEAST_BYTES ? 0 : (int64_t)level;
}

void account_pay(struct account *account, int64_t bytes)
{
	account->bytes.level -= (double)bytes;
}

void account_suspend(const char *name)
{
	account_get(name)->suspended_until_ms = sbx_uptime_ms() + SUSPENSION_MS;
}

/* sbx-cdprelay: gives out, lists and revokes the URLs of computers' browsers. */
#include "cdprelay.h"

#define TTL_DEFAULT_MS SBX_SECONDS(600)

static int run_url(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	int64_t ttl_ms = sbx_json_integer(invocation->options, "ttlMs", TTL_DEFAULT_MS);
	SBX_FREE char *url =
		roster_open(err) < 0 ? NULL : relay_start(invocation->operands[0], ttl_ms, err);

	if (!url)
		return -1;
	puts(url);
	return 0;
}

static int run_ls(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	if (roster_open(err) < 0)
		return -1;

	SBX_JSON rows = roster_list();

	sbx_print_rows(rows, sbx_json_flag(invocation->options, "json"),
		       SBX_CHOICES("urlId", "computerId", "port", "expiresAt", "pid"));
	return 0;
}

/* The word is never quoted back: it may hold a secret. */
static int run_revoke(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	const char *word = invocation->operands[0], *rest = sbx_after(word, URL_ORIGIN);
	char id[2 * URL_ID_BYTES + 1] = "";

	if (rest && strchr(rest, '/'))
		word = strchr(rest, '/') + 1;
	if (strspn(word, "0123456789abcdef") != sizeof(id) - 1 ||
	    word[sizeof(id) - 1] != (rest ? '/' : '\0'))
		sbx_usage_error("revoke takes a URL that url printed, or a URL-ID that ls shows");
	memcpy(id, word, sizeof(id) - 1);
	return roster_open(err) < 0 ? -1 : roster_revoke(id, err);
}

static const struct sbx_command commands[] = {
	{ "url", "ID", "Print a ws:// URL on loopback for the computer's browser.", run_url, 1, 1,
	  .options = SBX_PARAMS(
		  { "ttlMs", SBX_MS, "How long it takes new connections; by default 10 minutes.",
		    .min = 1, .max = SBX_HOURS(24), .option = "ttl", .value = "D" }) },
	{ "ls", "", "List this user's URLs, without their secrets.", run_ls, 0, 0,
	  .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "revoke", "URL|URL-ID", "End a URL, and close its connections.", run_revoke, 1, 1 },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}

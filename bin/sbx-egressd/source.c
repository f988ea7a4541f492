/* Where one computer's or one token's traffic may go. The one matcher, for rules and for tokens. */
#include <libpsl.h>

#include "egressd.h"

struct source *source_new(jv identity, bool metered)
{
	struct source *source = SBX_NEW(struct source);
	SBX_BUF text = { 0 };

	sbx_buf_add(&text, "{", 1);
	sbx_json_put_all(&text, identity, NULL);
	*source = (struct source){ .references = 1, .identity = identity, .metered = metered };
	source->identity_text = sbx_strdup(sbx_buf_text(&text) + 1);
	source->account = account_get(sbx_json_text(identity, "account") ?: "");
	return source;
}

struct source *source_hold(struct source *source)
{
	source->references++;
	return source;
}

void source_clear(struct source *source)
{
	source->permit_count = source->opening_count = 0;
	source->review_ms = 0;
}

void source_put(struct source *source)
{
	if (!source || --source->references)
		return;
	secrets_free(source);
	names_free(source);
	jv_free(source->identity);
	jv_free(source->refused);
	free(source->identity_text);
	free(source->permits);
	free(source->openings);
	free(source);
}

static void note_expiry(struct source *source, int64_t expires_ms)
{
	if (expires_ms && (!source->review_ms || expires_ms < source->review_ms))
		source->review_ms = expires_ms;
}

void source_permit(struct source *source, const struct sbx_rule *rule, bool allow,
		   int64_t expires_ms)
{
	source->permits =
		sbx_realloc(source->permits, (source->permit_count + 1) * sizeof(struct permit));
	source->permits[source->permit_count++] = (struct permit){ *rule, allow, expires_ms };
	note_expiry(source, expires_ms);
}

void source_open(struct source *source, const struct sbx_net *net, int64_t expires_ms)
{
	source->openings =
		sbx_realloc(source->openings, (source->opening_count + 1) * sizeof(struct opening));
	source->openings[source->opening_count++] = (struct opening){ *net, expires_ms };
	note_expiry(source, expires_ms);
}

void source_expire(struct source *source, int64_t expires_ms)
{
	for (size_t i = 0; i < source->permit_count; i++) {
		int64_t *own = &source->permits[i].expires_ms;

		*own = *own ? SBX_MIN(*own, expires_ms) : expires_ms;
	}
	note_expiry(source, expires_ms);
}

static bool lives(int64_t expires_ms)
{
	return !expires_ms || sbx_time_ms() < expires_ms;
}

bool source_allows(const struct source *source, const char *host, int port)
{
	for (size_t i = source->permit_count; i--;)
		if (sbx_rule_matches(&source->permits[i].rule, host, port) &&
		    lives(source->permits[i].expires_ms))
			return source->permits[i].allow;
	return false;
}

bool source_reaches(const struct source *source, const struct sbx_net *address)
{
	for (size_t i = 0; i < source->opening_count; i++)
		if (sbx_net_covers(&source->openings[i].net, address) &&
		    lives(source->openings[i].expires_ms))
			return true;
	return !sbx_address_is_private(address) && !address_is_own(address);
}

/* Another issuer's token is held only to the registries' suffixes, and not to those of companies.
 */
int source_rule_parse(const char *text, int usual_ports, bool foreign, struct sbx_rule *rule,
		      struct sbx_error *err)
{
	static psl_ctx_t *suffixes;

	if (sbx_rule_parse(text, usual_ports, rule, err) < 0)
		return -1;
	if (!rule->below || !rule->host[0])
		return 0;
	if (!suffixes)
		suffixes = psl_latest(NULL);

	/* Some, such as za, are not listed themselves, but only what lies below them. */
	SBX_FREE char *below = sbx_format("co.%s", rule->host);
	int kinds = (foreign ? PSL_TYPE_ICANN : PSL_TYPE_ANY) | PSL_TYPE_NO_STAR_RULE;

	if (psl_is_public_suffix2(suffixes, rule->host, kinds) ||
	    (!strchr(rule->host, '.') && psl_is_public_suffix2(suffixes, below, kinds)))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"rule \"%.200s\": anyone can have a name under %s, a public "
				"suffix; name the hosts",
				text, rule->host);
	return 0;
}

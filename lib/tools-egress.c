/* The table of tools: egress, which sbx-egressd handles. */
#include "lib/tools.h"

/* clang-format off */
#define OPTION(option_, value_) .audited = true, .option = (option_), .value = (value_)
#define TTL(help) { "ttlMs", SBX_MS, help, .min = 1, .max = SBX_DAYS(3650), OPTION("ttl", "D") }
#define RULE_TTL TTL("How long it holds; by default for good.")
#define TOKEN_TTL TTL("How long it lives; by default 4 hours.")
#define TOKEN(required_) \
	{ "token", SBX_STRING, "A proxy token.", .required = (required_), .secret = true }
#define MINTED "token, tokenId, session, expiresAt"

const struct sbx_action sbx_egress_actions[] = {
	{
		"egress", "allow", "Let a computer reach more.", NULL,
		SBX_PARAMS(SBX_PARAM_ALLOW("What it may reach."), SBX_PARAM_ALLOW_PRIVATE, RULE_TTL),
		SBX_CAP_MANAGE, .service = "egressd", .targeted = true,
	},
	{
		"egress", "deny", "Keep a computer from hosts, and close its connections to them.",
		NULL,
		SBX_PARAMS(
			{ "deny", SBX_URL, "Rules; one without a port is for all ports.", SBX_LIST,
			  .audited = true },
			{ "closePrivate", SBX_STRING, "Private networks to close again, for good.",
			  SBX_LIST, .max = 64, OPTION("close-private", "CIDR") },
			RULE_TTL),
		.service = "egressd", .targeted = true, .rescue = true,
	},
	{
		"egress", "check", "Say whether a connection would be allowed, without making it.",
		"target, port, verdict, reason",
		SBX_PARAMS({ "target", SBX_URL, "HOST:PORT.", .required = true, .audited = true }),
		.service = "egressd", .targeted = true,
	},
	{
		"egress", "show", "List a computer's rules.",
		"rules: each with kind, rule, expiresAt; secrets, without their values; refused: each "
		"with target and reason",
		.service = "egressd", .targeted = true, .rescue = true,
	},
	{
		"egress", "token", "Mint a token for a stand-alone proxy.", MINTED,
		SBX_PARAMS(
			SBX_PARAM_ALLOW("What it may reach; a host without a port, on any."),
			{ "session", SBX_NAME, "Its session; by default a new one.",
			  OPTION("session", "S") },
			{ "tenant", SBX_NAME, "The account that its traffic counts for.",
			  OPTION("tenant", "T") },
			TOKEN_TTL),
		SBX_CAP_OPERATOR, .service = "egressd",
	},
	{
		"egress", "refresh", "Mint a new proxy token with the claims of a live one.", MINTED,
		SBX_PARAMS(TOKEN(true), TOKEN_TTL), SBX_CAP_OPERATOR, .service = "egressd",
	},
	{
		"egress", "revoke", "Revoke proxy tokens, and close their connections.", NULL,
		SBX_PARAMS(
			TOKEN(false),
			{ "tokenId", SBX_STRING, "A proxy token's id.", .max = 128, .audited = true },
			{ "session", SBX_STRING, "All of this session's, for good.", .max = 128,
			  OPTION("session", "S") },
			{ "kid", SBX_NAME, "All that this key signed.", OPTION("kid", "KID") }),
		SBX_CAP_OPERATOR, .service = "egressd", .rescue = true,
	},
	{
		"egress", "rotate", "Sign proxy tokens with a new key.", "kid",
		SBX_PARAMS(
			{ "key", SBX_STRING, "Text for HS256, or PEM for RS256; by default a random "
			  "HS256 key.", .secret = true },
			{ "kid", SBX_NAME, "Its id; by default a random one.", OPTION("kid", "KID") },
			{ "overlapMs", SBX_MS, "How long the old key still verifies; by default 4 "
			  "hours.", .max = SBX_DAYS(3650), OPTION("overlap", "D") }),
		SBX_CAP_OPERATOR, .service = "egressd",
	},
	{
		"egress", "keys", "List the keys of proxy tokens.",
		"keys: each with kid, algorithm, createdAt, retiresAt",
		NULL, SBX_CAP_OPERATOR, .service = "egressd",
	},
	{ 0 },
};
/* clang-format on */

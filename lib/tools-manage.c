/* The table of tools: tokens and the audit. */
#include "lib/tools.h"

/* clang-format off */
#define OPTION(option_, value_) .audited = true, .option = (option_), .value = (value_)
#define ACCOUNT(help) { "account", SBX_NAME, help, OPTION("account", "A") }

const struct sbx_action sbx_manage_actions[] = {
	{
		"token", "create", "Mint a token.", "token, and the rest as token.list",
		SBX_PARAMS(
			ACCOUNT("The account that it acts as; by default the caller's."),
			{ "taskId", SBX_NAME, "The task that it acts as.", OPTION("task", "T") },
			{ "computers", SBX_STRING, "Reach only these computers, and those that it "
			  "makes.", SBX_LIST, OPTION("computer", "ID") },
			SBX_PARAM_CAPABILITIES("The most that it may ask of a computer."),
			{ "create", SBX_BOOL, "Make computers; the default unless some are named.",
			  OPTION("create", NULL) },
			{ "templates", SBX_NAME, "Make computers only from these templates.",
			  SBX_LIST, OPTION("template", "T") },
			SBX_PARAM_MOUNTS,
			SBX_PARAM_LIMITS,
			SBX_PARAM_ALLOW("The most that its computers may be let reach."),
			SBX_PARAM_ALLOW_PRIVATE,
			{ "manage", SBX_BOOL, "Mint, list and revoke narrower tokens, widen egress, "
			  "and read the audit.", OPTION("manage", NULL) },
			{ "ttlMs", SBX_MS, "How long it lives; by default 24 hours.", .min = 1,
			  OPTION("ttl", "D") }),
		SBX_CAP_MANAGE, .service = "authz",
	},
	{
		"token", "list", "List live tokens, without their secrets.",
		"tokens: each with tokenId, account, taskId, parentId, createdAt, expiresAt and its "
		"ceiling; cursor, if there are more",
		SBX_PARAMS(ACCOUNT("Only this account's."), SBX_PARAM_CURSOR),
		SBX_CAP_MANAGE, .service = "authz", .rescue = true,
	},
	{
		"token", "revoke", "Revoke a token and those derived from it.",
		"revoked: how many; revokedTokenId, where one was named",
		SBX_PARAMS(
			{ "tokenId", SBX_NAME, "The token's id." },
			ACCOUNT("Instead: all of this account's.")),
		SBX_CAP_MANAGE, .service = "authz", .rescue = true,
	},
	{
		"audit", "list", "Read the caller's records; for the operator, everyone's. As a "
		"stream they come as JSON lines.", "records, cursor, more",
		SBX_PARAMS(
			{ "computer", SBX_STRING, "Only this computer's.", .max = 128,
			  OPTION("computer", "ID") },
			ACCOUNT("Only this account's."),
			{ "sinceMs", SBX_MS, "Only those of at most this age.", OPTION("since", "D") },
			{ "follow", SBX_BOOL, "In a stream, go on with new records.",
			  OPTION("follow", NULL), .letter = 'f' },
			SBX_PARAM_CURSOR),
		SBX_CAP_MANAGE, .service = "audit", .streams = true, .rescue = true,
	},
	{
		"audit", "head", "Give the end of the chain.", "hash, seq",
		NULL, SBX_CAP_OPERATOR, .service = "audit", .rescue = true,
	},
	{
		"audit", "verify", "Check the whole chain.", "records, hash",
		SBX_PARAMS({ "head", SBX_NAME, "A hash from audit.head that must be in it.",
			     OPTION("head", "HASH") }),
		SBX_CAP_OPERATOR, .service = "audit", .rescue = true,
	},
	{ 0 },
};
/* clang-format on */

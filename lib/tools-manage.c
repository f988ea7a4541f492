/* The table of tools: management, which services handle. */
#include "lib/tools.h"

/* clang-format off */
#define OPTION(option_, value_) .audited = true, .option = (option_), .value = (value_)
#define NOT_YET "Not supported in this release."
#define ACCOUNT(help) { "account", SBX_NAME, help, OPTION("account", "A") }
#define PAGE \
	{ "cursor", SBX_INTEGER, "Where to go on from, as the last page gave it." }

const struct sbx_action sbx_manage_actions[] = {
	{
		"computer", "create", "Make a computer.",
		"as computer.show; warning, if the template's file is broken",
		SBX_PARAMS(
			{ "name", SBX_NAME, "A name that commands take for its id.",
			  OPTION("name", "N") },
			{ "template", SBX_NAME, "The template; by default \"default\".",
			  OPTION("template", "T") },
			SBX_PARAM_CAPABILITIES("What it may be asked to do."),
			{ "env", SBX_ENV, "Variables for all its commands.", SBX_MAP,
			  OPTION("env", "K=V") },
			{ "labels", SBX_STRING, "Labels, for listings and policies.", SBX_MAP,
			  .max = 256, OPTION("label", "K=V") },
			SBX_PARAM_LIMITS,
			{ "ephemeral", SBX_BOOL, "Remove it when the calling process ends.",
			  .audited = true },
			{ "image", SBX_STRING, "The image: host.", OPTION("image", "NAME") },
			{ "provider", SBX_CHOICE, "The kind of computer: native.",
			  .choices = SBX_CHOICES("native", "docker", "vm", "kubernetes"),
			  OPTION("provider", "P") },
			{ "warmpool", SBX_NAME, "none or default; both start a new computer.",
			  OPTION("warmpool", "POOL") },
			{ "egress", SBX_NAME, "The way out: direct.", OPTION("egress", "WAY") },
			{ "runtime", SBX_NAME, NOT_YET, OPTION("runtime", "R") },
			{ "mounts", SBX_STRING, NOT_YET, SBX_LIST, OPTION("mount", "SRC:DST") },
			{ "here", SBX_BOOL, NOT_YET, OPTION("here", NULL) },
			{ "volumes", SBX_STRING, NOT_YET, SBX_LIST, OPTION("volume", "NAME:DST") },
			{ "disk", SBX_BYTES, NOT_YET, OPTION("disk", "SIZE") },
			{ "ttlMs", SBX_MS, NOT_YET, OPTION("ttl", "D") },
			SBX_PARAM_ALLOW("What it may reach; by default nothing."),
			SBX_PARAM_ALLOW_PRIVATE,
			{ "secrets", SBX_STRING, "Variables whose values only that host is given.",
			  SBX_LIST, .max = 1024, OPTION("secret", "NAME@HOST") },
			{ "secretValues", SBX_ENV, "Their values, by name.", SBX_MAP,
			  .secret = true }),
		SBX_CAP_CREATE, .service = "spawn",
	},
	{
		"computer", "list", "List the caller's computers; for the operator, everyone's.",
		"computers: each as computer.show; cursor, if there are more",
		SBX_PARAMS(
			{ "name", SBX_STRING, "Only the caller's own of this name.", OPTION("name", "N") },
			{ "labels", SBX_STRING, "Only those with these labels.", SBX_MAP,
			  OPTION("label", "K=V") },
			PAGE),
		.service = "spawn", .rescue = true,
	},
	{
		"computer", "show", "Describe a computer.",
		"computerId, name, state, provider, template, owner, capabilities, labels, limits "
		"(those in force), limitsUnenforced (the reason for each of the others), createdAt",
		.service = "spawn", .targeted = true, .rescue = true,
	},
	{
		"computer", "remove", "End a computer and delete its files.", NULL,
		.service = "spawn", .targeted = true, .rescue = true,
	},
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
		SBX_PARAMS(ACCOUNT("Only this account's."), PAGE),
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
			PAGE),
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

/* The table of tools: computers, pools and volumes, which sbx-spawn handles. */
#include "lib/limits.h"
#include "lib/tools.h"

/* clang-format off */
#define OPTION(option_, value_) .audited = true, .option = (option_), .value = (value_)
#define NAME { "name", SBX_NAME, "A name that commands take for its id.", OPTION("name", "N") }
#define LABELS \
	{ "labels", SBX_STRING, "Labels, for listings and policies.", SBX_MAP, .max = 256, \
	  OPTION("label", "K=V") }
#define GRACE \
	{ "graceMs", SBX_MS, "How long running calls may take to end; by default 5 seconds.", \
	  .max = SBX_HOURS(1), OPTION("grace", "D") }
#define LIFETIME \
	{ "ttlMs", SBX_MS, "Expire after this long; by default it is then removed.", .min = 1, \
	  .max = SBX_DAYS(36500), OPTION("ttl", "D") }, \
	{ "shutdownTime", SBX_STRING, "Expire at this time, in RFC 3339; by default it is then " \
	  "stopped.", .max = 64, OPTION("shutdown-time", "TIME") }, \
	{ "idleTimeoutMs", SBX_MS, "Stop it after this long without a call; 0 is never.", \
	  .max = SBX_DAYS(36500), OPTION("idle-timeout", "D") }, \
	SBX_PARAM_EXPIRY
#define NAMED(what) { "name", SBX_NAME, "The " what "'s name.", .required = true, .audited = true }
#define ACCOUNT(help) { "account", SBX_NAME, help, OPTION("account", "A") }
#define REPLICAS(name, help, option) { name, SBX_INTEGER, help, .max = 4096, OPTION(option, "N") }
#define SHOWN "as computer.show"
#define ON_ONE .service = "spawn", .targeted = true

const struct sbx_action sbx_computer_actions[] = {
	{
		"computer", "create", "Make a computer, or take one from a warm pool.",
		SHOWN "; warning, if the template's file is broken",
		SBX_PARAMS(
			NAME,
			{ "template", SBX_NAME, "The template; by default \"default\".",
			  OPTION("template", "T") },
			{ "image", SBX_STRING, "An image or a snapshot; by default host.", .max = 512,
			  OPTION("image", "NAME") },
			{ "pull", SBX_BOOL, "Pull the image if it is missing; by default true.",
			  .audited = true },
			{ "warmpool", SBX_NAME, "The pool to take from: none, a name, or by default "
			  "any that fits.", OPTION("warmpool", "POOL") },
			SBX_PARAM_CAPABILITIES("What it may be asked to do."),
			{ "env", SBX_ENV, "Variables for all its commands.", SBX_MAP,
			  OPTION("env", "K=V") },
			LABELS,
			SBX_PARAM_MOUNTS,
			SBX_PARAM_LIMITS,
			{ "command", SBX_STRING, "Its main command: when that ends, it has finished.",
			  OPTION("command", "CMD") },
			LIFETIME,
			{ "ephemeral", SBX_BOOL, "Remove it when the calling process ends.",
			  .audited = true },
			{ "provider", SBX_CHOICE, "The kind of computer: native.",
			  .choices = SBX_PROVIDERS, OPTION("provider", "P") },
			{ "runtime", SBX_NAME, "The provider's runtime; native has none.",
			  OPTION("runtime", "R") },
			{ "egress", SBX_NAME, "The way out: direct.", OPTION("egress", "WAY") },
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
		"computers: each " SHOWN "; cursor, if there are more",
		SBX_PARAMS(
			{ "name", SBX_STRING, "Only the caller's own of this name.", OPTION("name", "N") },
			{ "labels", SBX_STRING, "Only those with these labels.", SBX_MAP,
			  OPTION("label", "K=V") },
			SBX_PARAM_CURSOR),
		.service = "spawn", .rescue = true,
	},
	{
		"computer", "show", "Describe a computer.",
		"computerId, name, state, reason, conditions, provider, template, image, owner, "
		"capabilities, labels, mounts, volumes, limits (those in force), limitsUnenforced (the "
		"reason for each of the others), createdAt, pool, claimMs, and what is set of its "
		"lifetime",
		ON_ONE, .rescue = true,
	},
	{
		"computer", "events", "As a stream: a JSON line for each computer that computer.list "
		"gives, and then for each change of state.", "each line " SHOWN ", with at",
		SBX_PARAMS({ "computer", SBX_STRING, "Only this computer's.", .max = 128,
			     OPTION("computer", "ID") }),
		.service = "spawn", .streams = true, .rescue = true,
	},
	{
		"computer", "pause", "Freeze a computer's processes.", SHOWN,
		ON_ONE, .disposes = true, .rescue = true,
	},
	{ "computer", "resume", "Let a paused computer go on.", SHOWN, ON_ONE, .disposes = true },
	{
		"computer", "stop", "End a computer's processes, and keep its files.", SHOWN,
		SBX_PARAMS(GRACE), ON_ONE, .disposes = true, .rescue = true,
	},
	{
		"computer", "start", "Start a stopped or crashed computer, with its files.", SHOWN,
		ON_ONE, .disposes = true,
	},
	{
		"computer", "update", "Change when a computer ends.", SHOWN,
		SBX_PARAMS(
			LIFETIME,
			{ "keep", SBX_BOOL, "First lift all that would end it.", OPTION("keep", NULL) }),
		ON_ONE, .disposes = true,
	},
	{
		"computer", "snapshot", "Save a computer's files, as an image for others to start from.",
		"snapshotId; warning, if it has mounts, which are left out",
		SBX_PARAMS({ "name", SBX_STRING, "A name that --image takes for its id.", .max = 255,
			     OPTION("name", "N") }),
		SBX_CAP_CREATE, ON_ONE, .owners = true, .disposes = true,
	},
	{
		"computer", "fork", "Make a computer like another, with a copy of its files.",
		"the new one, " SHOWN, SBX_PARAMS(NAME, LABELS, LIFETIME),
		SBX_CAP_CREATE, ON_ONE, .owners = true, .disposes = true,
	},
	{
		"computer", "remove", "End a computer and delete its files.", NULL,
		SBX_PARAMS(GRACE), ON_ONE, .disposes = true, .rescue = true,
	},
	{
		"pool", "set", "Make or change a warm pool. What is left out stays.", "as pool.list",
		SBX_PARAMS(
			NAMED("pool"),
			{ "template", SBX_NAME, "The template; by default \"default\".",
			  OPTION("template", "T") },
			REPLICAS("replicas", "Keep this many ready.", "replicas"),
			REPLICAS("minReplicas", "Instead: at least this many,", "min"),
			REPLICAS("maxReplicas", "and as many as were lately claimed, up to this.", "max"),
			{ "windowMs", SBX_MS, "How long a claim counts; by default a minute.",
			  .min = 100, .max = SBX_DAYS(1), OPTION("window", "D") },
			{ "updateStrategy", SBX_CHOICE, "When the template changes: Recreate, the "
			  "default, or OnReplenish.", .choices = SBX_CHOICES("Recreate", "OnReplenish"),
			  OPTION("strategy", "S") },
			ACCOUNT("Whose it is. The operator's own are for all.")),
		SBX_CAP_MANAGE, .service = "spawn",
	},
	{
		"pool", "list", "List the pools that the caller may take from; for the operator, all.",
		"pools: each with name, account, template, replicas, readyReplicas, minReplicas, "
		"maxReplicas, windowMs, updateStrategy, and error while it cannot fill",
		.service = "spawn", .rescue = true,
	},
	{
		"pool", "remove", "Remove a pool, and the computers that wait in it.", NULL,
		SBX_PARAMS(NAMED("pool"), ACCOUNT("Whose it is.")),
		SBX_CAP_MANAGE, .service = "spawn", .rescue = true,
	},
	{
		"volume", "list", "List the caller's volumes; for the operator, everyone's.",
		"volumes: each with name, account, createdAt, computers; cursor, if there are more",
		SBX_PARAMS(SBX_PARAM_CURSOR), SBX_CAP_MANAGE, .service = "spawn", .rescue = true,
	},
	{
		"volume", "remove", "Delete a volume that no computer has.", NULL,
		SBX_PARAMS(NAMED("volume"), ACCOUNT("Whose it is.")),
		SBX_CAP_MANAGE, .service = "spawn", .rescue = true,
	},
	{ 0 },
};
/* clang-format on */

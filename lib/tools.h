/*
 * The one table of tools. Validation, both authorizations, the audit, command-line options and the
 * reference in sbx-protocol(7) all read it.
 */
#pragma once

#include "lib/schema.h"

/* Bit i is sbx_capability_names[i]. */
enum sbx_capability {
	SBX_CAP_BROWSER = 1 << 0,
	SBX_CAP_CDP = 1 << 1,
	SBX_CAP_DESKTOP = 1 << 2,
	SBX_CAP_FILE = 1 << 3,
	SBX_CAP_PORT = 1 << 4,
	SBX_CAP_SHELL = 1 << 5,
	SBX_CAP_ALL = (1 << 6) - 1,
	/* These are rights of a caller, and no computer has them. */
	SBX_CAP_CREATE = 1 << 6,
	SBX_CAP_MANAGE = 1 << 7,
	SBX_CAP_OPERATOR = 1 << 8,
};

/* Those of computers. */
extern const char *const sbx_capability_names[];

unsigned sbx_capabilities_parse(jv list);
jv sbx_capabilities_list(unsigned capabilities);

/* Bit i is sbx_handle_names[i]. */
enum sbx_handle {
	SBX_SESSION_ID = 1 << 0,
	SBX_TAB_ID = 1 << 1,
	SBX_PROCESS_ID = 1 << 2,
	SBX_TERMINAL_ID = 1 << 3,
};

extern const char *const sbx_handle_names[4];

struct sbx_action {
	const char *tool, *action, *help;
	/* The members of its result, for the reference. */
	const char *gives;
	const struct sbx_param *params;
	unsigned needs, handles;
	/* The service that handles it, or NULL for the computer's sbx-devd. */
	const char *service;
	/* A service's action that still names a computer, in whatever state. */
	bool targeted;
	/* It gives the computer's files away, so the operator too is refused another's. */
	bool owners;
	/* It is not for a token that was only lent the computer. */
	bool disposes;
	/* May be called with "stream": true. */
	bool streams;
	/* Uses no disk, so it goes on working for an account that is over its quota. */
	bool frugal;
	/* The operator may call it whatever the policy says: a bad policy can be seen and undone.
	 */
	bool rescue;
};

/* Each list ends with { 0 }, and the list of lists with NULL. */
extern const struct sbx_action sbx_machine_actions[], sbx_browser_actions[], sbx_desktop_actions[],
	sbx_computer_actions[], sbx_manage_actions[], sbx_egress_actions[], sbx_image_actions[],
	sbx_changes_actions[];
extern const struct sbx_action *const sbx_actions[];

#define SBX_EACH_ACTION(each)                                                      \
	for (const struct sbx_action *const *list_ = sbx_actions; *list_; list_++) \
		for (const struct sbx_action *each = *list_; (each)->tool; (each)++)

const struct sbx_action *sbx_action_find(const char *tool, const char *action);

static inline bool sbx_action_targeted(const struct sbx_action *action)
{
	return !action->service || action->targeted;
}

/* Shared by computer.create, token.create and templates. */
#define SBX_PARAM_CAPABILITIES(help_)                                     \
	{                                                                 \
		"capabilities", SBX_CHOICE, help_, SBX_LIST,              \
			.choices = sbx_capability_names, .audited = true, \
			.option = "capabilities", .value = "LIST"         \
	}
#define SBX_PARAM_ALLOW(help_)                                                        \
	{                                                                             \
		"allow", SBX_URL, help_, SBX_LIST, .max = 1024, .audited = true,      \
						   .option = "allow", .value = "RULE" \
	}
#define SBX_PARAM_ALLOW_PRIVATE                                                               \
	{                                                                                     \
		"allowPrivate", SBX_STRING, "Private networks that allowed hosts may be in.", \
			SBX_LIST, .max = 64, .audited = true, .option = "allow-private",      \
				  .value = "CIDR"                                             \
	}
#define SBX_PARAM_LIMIT(name_, type_, help_, value_, min_, max_)                    \
	{                                                                           \
		name_, type_, help_, .min = (min_), .max = (max_), .audited = true, \
				     .option = (name_), .value = (value_)           \
	}
#define SBX_PARAM_LIMITS                                                                        \
	SBX_PARAM_LIMIT("memory", SBX_BYTES, "The most memory, in bytes.", "SIZE", 4 << 20, 0), \
		SBX_PARAM_LIMIT("cpus", SBX_NUMBER, "The most processor time, in cores.", "N",  \
				0.01, 4096),                                                    \
		SBX_PARAM_LIMIT("pids", SBX_INTEGER, "The most processes and threads.", "N", 1, \
				4000000),                                                       \
		SBX_PARAM_LIMIT("disk", SBX_BYTES, "The most that it may write, in bytes.",     \
				"SIZE", 4 << 20, SBX_GIB(8192))

/* clang-format off */
#define SBX_PARAM_VOLUMES \
	{ "volumes", SBX_STRING, "Folders of the account's that outlive computers.", SBX_LIST, \
	  .max = 4096, .audited = true, .option = "volume", .value = "NAME:DST" }
#define SBX_PARAM_MOUNTS \
	{ "mounts", SBX_STRING, "Folders of the host: SRC:DST[:cow|ro|rw], with SRC a real path.", \
	  SBX_LIST, .max = 8192, .audited = true, .option = "mount", .value = "SRC:DST" }, \
	{ "here", SBX_BOOL, "For commands: the current folder, cow, at /workspace.", \
	  .audited = true, .option = "here" }, \
	SBX_PARAM_VOLUMES
#define SBX_PARAM_EXPIRY \
	{ "ttlSecondsAfterFinished", SBX_INTEGER, "Expire this long after it has finished; by " \
	  "default it is then removed.", .max = 3e9, .audited = true, \
	  .option = "ttl-after-finished", .value = "SECONDS" }, \
	{ "shutdownPolicy", SBX_CHOICE, "What expiry does: Delete, or Retain its files.", \
	  .choices = SBX_CHOICES("Delete", "Retain"), .audited = true, \
	  .option = "shutdown-policy", .value = "POLICY" }
#define SBX_PARAM_CURSOR { "cursor", SBX_INTEGER, "Where to go on from, as the last page gave it." }
/* clang-format on */
#define SBX_PROVIDERS SBX_CHOICES("native", "docker", "vm", "kubernetes")

extern const char *const sbx_limit_names[4];

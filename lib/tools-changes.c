/* The table of tools: the changes that a computer has made to a copy-on-write mount. */
#include "lib/tools.h"

/* clang-format off */
#define MOUNT \
	{ "mount", SBX_INTEGER, "Which of its mounts, counting from 0.", .required = true, \
	  .audited = true }

const struct sbx_action sbx_changes_actions[] = {
	{
		"computer", "diff", "As a stream, list and read the changes to a copy-on-write "
		"mount; see sbx-changes(7).",
		"without a stream, touched: whether anything there was written to",
		SBX_PARAMS(MOUNT), SBX_CAP_FILE,
		.service = "spawn", .targeted = true, .owners = true, .streams = true,
	},
	{
		"computer", "apply", "The stream of computer.diff, in which the caller may also say "
		"which changes it has written to the host.", NULL,
		SBX_PARAMS(MOUNT), SBX_CAP_FILE | SBX_CAP_MANAGE,
		.service = "spawn", .targeted = true, .owners = true, .streams = true,
	},
	{ 0 },
};
/* clang-format on */

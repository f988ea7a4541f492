/* The command lines of diff and apply, which sbx-spawn checks and its helper then takes. */
#pragma once

#include "lib/options.h"

#define SBX_OPTION_WHICH_MOUNT                                                                 \
	{                                                                                      \
		"mount", SBX_PATH, "Which copy-on-write mount, by its folder on either side.", \
			.option = "mount", .value = "DIR"                                      \
	}

#define SBX_COMMAND_DIFF(run)                                                                      \
	{                                                                                          \
		"diff", "ID [PATH...]",                                                            \
			"Print a computer's changes to a mounted folder, as a patch.", run, 1, -1, \
			.options = SBX_PARAMS(SBX_OPTION_WHICH_MOUNT, SBX_OPTION_JSON,             \
					      { "bundle", SBX_BOOL,                                \
						"Print its commits, as a git bundle.",             \
						.option = "bundle" })                              \
	}

#define SBX_COMMAND_APPLY(run)                                                                    \
	{                                                                                         \
		"apply", "ID [PATH...]", "Write a computer's changes to the folder on the host.", \
			run, 1, -1, .options = SBX_PARAMS(SBX_OPTION_WHICH_MOUNT)                 \
	}

/* Command lines, from a table: parsing, --help and --version, and the exit status of a failure. */
#pragma once

#include "lib/schema.h"

struct sbx_invocation {
	/* What the options gave: for the command's action, and for the command itself. */
	jv args, options;
	/* Ending with NULL. */
	char **operands;
	int count;
};

struct sbx_command {
	/* NULL for what the program does when no command is named. */
	const char *name;
	const char *operands, *help;
	/* Returns the exit status, or -1. Without this, the command is unsupported. */
	int (*run)(const struct sbx_invocation *invocation, struct sbx_error *err);
	/* How many operands; a max of -1 is any number. */
	int min, max;
	/* The action whose parameters are options too, but for one that it may leave out. */
	const char *tool, *action, *without;
	const struct sbx_param *options;
	/* The operands from this one on, counting from 1, are a command with options of its own. */
	int command_at;
	/* The exit status of a failure, if not 1. */
	int failure;
};

#define SBX_OPTION_JSON                                                 \
	{                                                               \
		"json", SBX_BOOL, "Print JSON lines.", .option = "json" \
	}

/* The commands end with { 0 }. Returns the exit status. */
int sbx_main(const struct sbx_command *commands, int argc, char **argv);
/* Reports a wrong call, and exits 2. */
SBX_PRINTF(1) _Noreturn void sbx_usage_error(const char *format, ...);
/* A word of the command line as a string. One that JSON cannot carry whole is a wrong call. */
jv sbx_word(const char *word);

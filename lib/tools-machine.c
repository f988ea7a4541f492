/* The table of tools: shell, terminal, file and port. */
#include "lib/limits.h"
#include "lib/tools.h"

/* clang-format off */
#define COMMAND \
	{ "command", SBX_STRING, "A line for bash, or for sh where there is no bash.", \
	  .audited = true }, \
	{ "argv", SBX_STRING, "A program and its arguments, with no shell.", SBX_LIST, \
	  .audited = true }, \
	{ "cwd", SBX_PATH, "The folder to start in; by default /workspace.", .audited = true, \
	  .option = "cwd", .value = "DIR" }, \
	{ "env", SBX_ENV, "Variables to add.", SBX_MAP, .audited = true, \
	  .option = "env", .value = "K=V" }
#define TIMEOUT(help) \
	{ "timeoutMs", SBX_MS, help, .min = 1, .audited = true, .option = "timeout", .value = "D" }
#define KILL_AFTER TIMEOUT("When to kill the command and all that it started.")
#define INPUT(name, help) \
	{ name, SBX_TEXT, help }, \
	{ name "Base64", SBX_TEXT, "The same as exact bytes." }
#define READING \
	{ "cursor", SBX_INTEGER, "Where to go on from, as the last read gave it; by default 0." }, \
	{ "waitMs", SBX_MS, "How long to wait where there is nothing new; by default 0." }, \
	{ "maxOutputBytes", SBX_BYTES, "The most to return; by default 1 MiB.", \
	  .min = 4, .max = SBX_DATA_MAX }
#define WINDOW(required_) \
	{ "rows", SBX_INTEGER, "The height.", .required = (required_), .min = 1, .max = 65535 }, \
	{ "cols", SBX_INTEGER, "The width.", .required = (required_), .min = 1, .max = 65535 }
#define PATH(help) { "path", SBX_PATH, help, .required = true, .audited = true }
#define RECURSIVE(help) { "recursive", SBX_BOOL, help, .audited = true }
#define ENDING "exitCode; signal, timedOut, oomKilled, pidsExhausted and diskFull where they apply"

const struct sbx_action sbx_machine_actions[] = {
	{
		"shell", "exec", "Run a command and wait for it.",
		"stdout, stderr, truncated, " ENDING "; stdoutBytes and stderrBytes when truncated",
		SBX_PARAMS(
			COMMAND,
			INPUT("stdin", "Its standard input; without this it reads nothing."),
			TIMEOUT("When to kill the command and all that it started; "
				"by default after 10 minutes, and in a stream never."),
			{ "maxOutputBytes", SBX_BYTES, "How much of each output to keep, as head "
			  "and tail; by default 1 MiB.", .max = SBX_DATA_MAX }),
		SBX_CAP_SHELL, .streams = true,
	},
	{
		"shell", "start", "Start a command in the background.", "processId, pid",
		SBX_PARAMS(COMMAND, INPUT("stdin", "Its first input; write sends more."), KILL_AFTER),
		SBX_CAP_SHELL,
	},
	{
		"shell", "read", "Read a background command's output.",
		"stdout, stderr, cursor, running; more, if output is left; "
		"lostBytes, if output was dropped unread; once it has ended, " ENDING,
		SBX_PARAMS(READING), SBX_CAP_SHELL, SBX_PROCESS_ID, .frugal = true,
	},
	{
		"shell", "write", "Write to a background command's standard input.", "bytes",
		SBX_PARAMS(
			INPUT("data", "What to write."),
			{ "close", SBX_BOOL, "End its input after this." }),
		SBX_CAP_SHELL, SBX_PROCESS_ID,
	},
	{
		"shell", "signal", "Signal a command and all that it started.", NULL,
		SBX_PARAMS({ "signal", SBX_NAME, "A name such as TERM, the default, or SIGINT.",
			     .audited = true }),
		SBX_CAP_SHELL, SBX_PROCESS_ID, .frugal = true,
	},
	{
		"shell", "wait", "Wait for a background command to end.",
		"running; once it has ended, " ENDING,
		SBX_PARAMS(TIMEOUT("When to stop waiting and leave it running; by default never.")),
		SBX_CAP_SHELL, SBX_PROCESS_ID, .frugal = true,
	},
	{
		"shell", "list", "List this task's background commands and terminals.",
		"processes: each with processId or terminalId, pid, command or argv, startedAt, running",
		NULL, SBX_CAP_SHELL, .frugal = true,
	},
	{
		"terminal", "open", "Run a command, by default a shell, on a new terminal.",
		"terminalId, pid",
		SBX_PARAMS(COMMAND, WINDOW(false), KILL_AFTER), SBX_CAP_SHELL, .streams = true,
	},
	{
		"terminal", "write", "Type at a terminal.", "bytes",
		SBX_PARAMS(INPUT("data", "The keys.")), SBX_CAP_SHELL, SBX_TERMINAL_ID,
	},
	{
		"terminal", "read", "Read what a terminal has shown.",
		"output, and the rest as shell.read",
		SBX_PARAMS(READING), SBX_CAP_SHELL, SBX_TERMINAL_ID, .frugal = true,
	},
	{
		"terminal", "resize", "Change a terminal's size.", NULL,
		SBX_PARAMS(WINDOW(true)), SBX_CAP_SHELL, SBX_TERMINAL_ID, .frugal = true,
	},
	{
		"terminal", "close", "Close a terminal, and end all that it started.", NULL,
		NULL, SBX_CAP_SHELL, SBX_TERMINAL_ID, .frugal = true,
	},
	{
		"file", "read", "Read part of a regular file.",
		"content, size, truncated; nextOffset when truncated",
		SBX_PARAMS(
			PATH("The file."),
			{ "offset", SBX_BYTES, "The first byte; by default 0.", .audited = true },
			{ "limit", SBX_BYTES, "The most bytes; by default 1 MiB.",
			  .max = SBX_DATA_MAX, .audited = true }),
		SBX_CAP_FILE, .frugal = true,
	},
	{
		"file", "write", "Replace a file whole, or make it and its folders.", "size",
		SBX_PARAMS(
			PATH("The file."),
			INPUT("content", "Its content."),
			{ "mode", SBX_NAME, "Its permissions in octal, such as \"755\"; by default "
			  "the old file's, or 644.", .audited = true }),
		SBX_CAP_FILE,
	},
	{
		"file", "edit", "Replace text that stands exactly once in a file.", "replacements",
		SBX_PARAMS(
			PATH("The file, of at most 16 MiB."),
			{ "old", SBX_TEXT, "The text to find.", .required = true },
			{ "new", SBX_TEXT, "What to put in its place.", .required = true },
			{ "all", SBX_BOOL, "Replace it wherever it stands.", .audited = true }),
		SBX_CAP_FILE,
	},
	{
		"file", "list", "List a folder, by name.",
		"entries: each with name, and the rest as file.stat; truncated; cursor when truncated",
		SBX_PARAMS(
			{ "path", SBX_PATH, "The folder; by default /workspace.", .audited = true },
			{ "cursor", SBX_STRING, "Where to go on from, as the last page gave it." },
			{ "limit", SBX_INTEGER, "The most entries; by default 1000.",
			  .min = 1, .max = 10000 }),
		SBX_CAP_FILE, .frugal = true,
	},
	{
		"file", "stat", "Describe a file, or a link itself.",
		"type (file, directory, symlink, fifo, socket or device), size, mode, uid, gid, "
		"modifiedAt; target of a link",
		SBX_PARAMS(PATH("The file.")), SBX_CAP_FILE, .frugal = true,
	},
	{
		"file", "mkdir", "Make a folder and those above it.", NULL,
		SBX_PARAMS(PATH("The folder.")), SBX_CAP_FILE,
	},
	{
		"file", "move", "Rename a file or folder within one file system.", NULL,
		SBX_PARAMS(
			{ "from", SBX_PATH, "The old path.", .required = true, .audited = true },
			{ "to", SBX_PATH, "The new path.", .required = true, .audited = true },
			{ "overwrite", SBX_BOOL, "Replace what is there.", .audited = true }),
		SBX_CAP_FILE,
	},
	{
		"file", "delete", "Delete a file, a link or an empty folder.", NULL,
		SBX_PARAMS(PATH("What to delete."), RECURSIVE("Delete a folder's content too.")),
		SBX_CAP_FILE, .frugal = true,
	},
	{
		"file", "download", "Send a file or folder as a tree. Only as a stream.", NULL,
		SBX_PARAMS(PATH("What to send."), RECURSIVE("It may be a folder.")),
		SBX_CAP_FILE, .streams = true, .frugal = true,
	},
	{
		"file", "upload", "Receive a tree. Only as a stream.", NULL,
		SBX_PARAMS(
			PATH("Its new path, or a folder to put it in."),
			{ "name", SBX_PATH, "Its name in such a folder.", .required = true,
			  .audited = true }),
		SBX_CAP_FILE, .streams = true,
	},
	{
		"port", "connect", "Connect to a server on the computer's loopback. As a stream it "
		"carries the bytes; otherwise it only tries.", "connected",
		SBX_PARAMS(
			{ "port", SBX_INTEGER, "The TCP port.", .required = true,
			  .audited = true, .min = 1, .max = 65535 },
			{ "dryRun", SBX_BOOL, "Only see that the call is allowed, and leave the "
			  "server alone.", .audited = true }),
		SBX_CAP_PORT, .streams = true,
	},
	{ 0 },
};
/* clang-format on */

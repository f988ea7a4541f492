/* sbx-audit ls. Records quote what callers typed, so the table cleans every cell. */
#include "audit.h"
#include "lib/client/client.h"
#include "lib/file.h"
#include "lib/limits.h"

#define ROW "%-19s  %-10s  %-9.9s  %-16s  %-7s  %s\n"

static jv detail_of(jv record)
{
	static const char *const keys[] = { "reason",  "code",	"target",   "port",	"bytesOut",
					    "bytesIn", "count", "exitCode", "timedOut", "through" };
	jv args = sbx_json_get(record, "args");
	SBX_BUF text = { 0 };

	for (size_t i = 0; i < SBX_COUNT(keys); i++) {
		SBX_FREE char *cell = sbx_cell(keys[i], sbx_json_get(record, keys[i]));
		SBX_FREE char *part =
			i < 2 ? sbx_format("%s ", cell) : sbx_format("%s=%s ", keys[i], cell);

		if (sbx_json_has(record, keys[i]))
			sbx_buf_add_text(&text, part);
	}
	if (jv_is_valid(args))
		sbx_json_print(&text, args);
	else if (text.size)
		text.size--;
	return jv_string(sbx_buf_text(&text));
}

static void print_record(void *data, jv record, const struct sbx_error *malformed)
{
	const char *kind = sbx_json_text(record, "kind") ?: "?",
		   *tool = sbx_json_text(record, "tool");
	SBX_JSON detail = detail_of(record);
	SBX_FREE char *at = sbx_cell("at", sbx_json_get(record, "at"));
	SBX_FREE char *account = sbx_cell("account", sbx_json_get(record, "account"));
	SBX_FREE char *computer = sbx_cell("computerId", sbx_json_get(record, "computerId"));
	SBX_FREE char *what =
		tool ? sbx_format("%s.%s", tool, sbx_json_text(record, "action") ?: "")
		     : sbx_strdup(kind);
	SBX_FREE char *more = sbx_cell("detail", detail);
	const char *verdict = sbx_json_text(record, "verdict")
				      ?: !sbx_json_has(record, "ok") ? "-"
				 : sbx_json_flag(record, "ok")	     ? "ok"
								     : "failed";

	(void)malformed;
	computer[SBX_MIN(strlen(computer), 8)] = '\0';
	printf(ROW, at, account, computer, what, verdict, more);
	if (*(bool *)data)
		fflush(stdout);
	if (ferror(stdout))
		exit(1);
}

static bool table_done;

static void on_table_end(void *data)
{
	(void)data;
	table_done = true;
	sbx_loop_stop();
}

/* The stream writes into a pipe, whose other end we read as lines. */
static int open_table(bool *follow, struct sbx_error *err)
{
	static const struct sbx_conn_ops ops = { .line = print_record, .closed = on_table_end };
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return sbx_fail_errno(err, "make a pipe");
	sbx_conn_new(ends[0], SBX_REPLY_MAX, &ops, follow);
	printf(ROW, "AT", "ACCOUNT", "COMPUTER", "WHAT", "VERDICT", "DETAIL");
	return ends[1];
}

int list_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static bool follow;
	bool json = sbx_json_flag(invocation->options, "json");
	const char *word = sbx_json_text(invocation->args, "computer");
	SBX_FREE char *id = word ? sbx_client_resolve(word, err) : NULL;
	SBX_CLIENT_STREAM call = { 0 };
	jv args;
	int fd;

	if (word && !id)
		return -1;
	follow = sbx_json_flag(invocation->args, "follow");
	args = jv_copy(invocation->args);
	sbx_json_set(&args, "computer", sbx_json_of_text(id));
	if (sbx_client_stream_open(&call, sbx_call_make("audit", "list", NULL, args), err) < 0)
		return -1;
	fd = json ? STDOUT_FILENO : open_table(&follow, err);
	if (fd < 0)
		return -1;
	sbx_stream_sink(call.stream, SBX_STDOUT, fd);
	if (sbx_client_stream_run(&call, err) < 0)
		return call.write_errno == EPIPE ? 1 : -1;
	while (!json && !table_done)
		sbx_loop_run();
	return 0;
}

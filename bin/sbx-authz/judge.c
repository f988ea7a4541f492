/*
 * The process that compiles and runs the policy. A jq program can read the environment and files,
 * loop for ever and eat memory; here it has no variables, cannot open anything, and dies at its
 * limits, while sbx-authz goes on.
 */
#include <jq.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "authz.h"
#include "lib/child.h"
#include "lib/file.h"

#define MEMORY_MAX SBX_MIB(512)
#define COMPILE_MS SBX_SECONDS(2)

/* Processor time, so that a busy machine refuses no call. SIGPROF kills us. */
static void set_deadline(int64_t ms)
{
	struct itimerval timer = { .it_value = { ms / 1000, ms % 1000 * 1000 } };

	setitimer(ITIMER_PROF, &timer, NULL);
}

static void send_verdict(int status, const struct sbx_error *err)
{
	SBX_JSON reply = status < 0 ? sbx_reply_error(err) : sbx_reply_ok(jv_object());
	SBX_BUF line = { 0 };

	sbx_json_print(&line, reply);
	sbx_buf_add(&line, "\n", 1);
	if (sbx_fd_write(STDOUT_FILENO, line.data, line.size) < 0)
		_exit(0);
}

static void keep_first_complaint(void *data, jv message)
{
	struct sbx_error *err = data;
	const char *text = sbx_json_as_text(message) ?: "it does not compile";

	text = sbx_after(text, "jq: error: ") ?: text;
	if (!err->code)
		sbx_error_set(err, SBX_INVALID_REQUEST, "%.*s", (int)strcspn(text, "\n"), text);
	jv_free(message);
}

static int fail_with(jv thrown, struct sbx_error *err)
{
	SBX_JSON message = jv_invalid_get_msg(jv_copy(thrown));

	return sbx_fail(err, SBX_POLICY_DENIED, "the policy failed: %s",
			sbx_json_as_text(message) ?: "an error was raised");
}

static int evaluate(jq_state *jq, jv input, struct sbx_error *err)
{
	jq_start(jq, input, 0);

	SBX_JSON first = jq_next(jq);
	SBX_JSON second = jv_is_valid(first) ? jq_next(jq) : jv_copy(first);

	if (!jv_is_valid(second) && jv_invalid_has_msg(jv_copy(second)))
		return fail_with(second, err);
	if (jq_halted(jq) || jv_is_valid(second))
		return sbx_fail(err, SBX_POLICY_DENIED,
				"the policy gave %s, and must give exactly one true",
				jq_halted(jq) ? "no answer" : "several answers");
	if (sbx_json_is(first, JV_KIND_TRUE))
		return 0;
	if (sbx_json_as_text(first))
		return sbx_fail(err, SBX_POLICY_DENIED, "the policy refuses it: %s",
				sbx_json_as_text(first));
	return sbx_fail(err, SBX_POLICY_DENIED, "the policy does not allow it");
}

static int shut_in(int fd)
{
	sbx_signals_reset();
	return sbx_fd_arrange((int[]){ fd, fd, -1 }, 3) < 0 || clearenv() != 0 ||
			       setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) < 0 ||
			       setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0
		       ? -1
		       : 0;
}

void judge_serve(int fd, const char *program, int64_t deadline_ms)
{
	struct sbx_error err = { 0 };
	jq_state *jq = jq_init();
	size_t capacity = 0;
	char *line = NULL;

	if (!jq || shut_in(fd) < 0)
		_exit(1);
#ifndef __SANITIZE_ADDRESS__
	setrlimit(RLIMIT_DATA, &(struct rlimit){ MEMORY_MAX, MEMORY_MAX });
#endif
	/* libjq aborts on an import without these. */
	jq_set_attr(jq, jv_string("JQ_LIBRARY_PATH"), jv_array());
	jq_set_attr(jq, jv_string("JQ_ORIGIN"), jv_string("/nonexistent"));
	jq_set_attr(jq, jv_string("PROGRAM_ORIGIN"), jv_string("/nonexistent"));
	jq_set_error_cb(jq, keep_first_complaint, &err);
	set_deadline(COMPILE_MS);
	if (!jq_compile(jq, program)) {
		keep_first_complaint(&err, jv_null());
		send_verdict(-1, &err);
		_exit(0);
	}
	send_verdict(0, &err);
	for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
		jv input;

		set_deadline(0);
		input = jv_parse_sized(line, (int)size);
		set_deadline(deadline_ms);
		send_verdict(evaluate(jq, input, &err), &err);
	}
	_exit(0);
}

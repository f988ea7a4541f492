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
	jv *first = data;

	if (jv_is_valid(*first))
		jv_free(message);
	else
		*first = message;
}

/* The nearest of jq's own functions, as "name/arity". */
static int fail_undefined(jq_state *jq, const char *name, struct sbx_error *err)
{
	struct sbx_nearest nearest = { .wrong = name };
	SBX_JSON builtins = jv_invalid();

	if (jq_compile(jq, "builtins")) {
		jq_start(jq, jv_null(), 0);
		builtins = jq_next(jq);
	}
	SBX_JSON_EACH(each, builtins)
		sbx_nearest_offer(&nearest, sbx_json_as_text(each.value) ?: "");
	return sbx_nearest_fail(&nearest, "function", err);
}

/* Puts libjq's complaint, "WHAT at <top-level>, line N:", as our other files' faults are put. */
static int fail_compiling(jq_state *jq, const char *complaint, struct sbx_error *err)
{
	static const char place[] = " at <top-level>, line ";
	const char *text = sbx_after(complaint, "jq: error: ") ?: complaint;
	const char *line = strstr(text, place);
	SBX_FREE char *what =
		sbx_format("%.*s", (int)(line ? (size_t)(line - text) : strcspn(text, "\n")), text);
	char *undefined = what[0] == '$' ? NULL : strstr(what, " is not defined");
	char *aside = undefined ?: strstr(what, " (Unix shell");

	if (sbx_after(text, "module not found") || sbx_after(text, "jq: error loading"))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"a policy cannot import or include files");
	if (aside)
		*aside = '\0';
	if (undefined)
		fail_undefined(jq, what, err);
	else
		sbx_error_set(err, SBX_INVALID_REQUEST, "%s", what);
	return line ? sbx_wrap(err, "line %ld", strtol(line + strlen(place), NULL, 10)) : -1;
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
	/* Not clearenv(): libjq misuses memory where environ is NULL. */
	static char *no_variables[] = { NULL };
	const struct rlimit none = { 0, 0 };

	environ = no_variables;
	sbx_signals_reset();
	if (sbx_fd_arrange((int[]){ fd, fd, -1 }, 3) < 0 || setrlimit(RLIMIT_NOFILE, &none) < 0)
		return -1;
	return setrlimit(RLIMIT_CORE, &none);
}

void judge_serve(int fd, const char *program, int64_t deadline_ms)
{
	struct sbx_error err = { 0 };
	jv complaint = jv_invalid();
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
	jq_set_error_cb(jq, keep_first_complaint, &complaint);
	set_deadline(COMPILE_MS);
	if (!jq_compile(jq, program)) {
		const char *text = sbx_json_as_text(complaint) ?: "it does not compile";

		send_verdict(fail_compiling(jq, text, &err), &err);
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

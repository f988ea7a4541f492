/*
 * Commands that have a handle: background commands and terminals, whose output waits in a backlog,
 * and streamed ones, which live as long as their stream. Only their maker can find them.
 */
#include <signal.h>
#include <strings.h>

#include "devd.h"
#include "lib/file.h"
#include "lib/id.h"
#include "lib/limits.h"
#include "lib/stream.h"

/* Past this, the oldest that has ended is forgotten. */
#define PROCESSES_MAX 256

struct waiter {
	LIST_ENTRY(waiter) link;
	struct process *process;
	struct sbx_request *request;
	struct sbx_timer timer;
	bool for_output;
};

struct process {
	TAILQ_ENTRY(process) link;
	char handle[SBX_HANDLE_SIZE];
	/* The terminal, to resize it, or -1. */
	int terminal_fd;
	/* Who made it, and what shell.list says of it. */
	jv owner, about;
	struct job *job;
	/* Either a stream, or the rest. */
	struct sbx_stream *stream;
	struct pipes pipes;
	struct backlog backlog;
	bool draining;
	LIST_HEAD(, waiter) waiters;
};

static TAILQ_HEAD(, process) processes = TAILQ_HEAD_INITIALIZER(processes);
static int process_count;

static jv owner_of(const struct sbx_request *request)
{
	return SBX_OBJECT({ "account", sbx_json_copy(request->caller, "account") },
			  { "taskId", sbx_json_copy(request->caller, "taskId") });
}

static bool owns(const struct sbx_request *request, const struct process *process)
{
	return jv_equal(owner_of(request), jv_copy(process->owner));
}

static struct process *find(const struct sbx_request *request, struct sbx_error *err)
{
	const char *kind = request->action->handles == SBX_TERMINAL_ID ? "terminalId" : "processId";
	struct process *process;

	TAILQ_FOREACH(process, &processes, link)
		if (sbx_equal(process->handle, sbx_json_text(request->call, kind)) &&
		    owns(request, process))
			return process;
	sbx_error_set(err, SBX_HANDLE_INVALID, "that %s is closed, or ended long ago", kind);
	return NULL;
}

static struct process *find_unstreamed(const struct sbx_request *request, struct sbx_error *err)
{
	struct process *process = find(request, err);

	if (!process || !process->stream)
		return process;
	sbx_error_set(err, SBX_CONFLICT, "its input and output belong to a stream");
	return NULL;
}

static jv state_of(const struct process *process)
{
	jv state = SBX_OBJECT({ "running", jv_bool(!process->job->over) });

	sbx_json_merge(&state, process->job->ending);
	return state;
}

static jv read_output(const struct process *process, jv args)
{
	int64_t from = sbx_json_integer(args, "cursor", 0), lost = process->backlog.start - from;
	size_t limit = (size_t)sbx_json_integer(args, "maxOutputBytes", SBX_DATA_DEFAULT);
	struct sbx_buf out[2] = { 0 };
	int64_t cursor = backlog_read(&process->backlog, from, limit, out);
	jv result = state_of(process);

	sbx_json_set_bytes(&result, process->terminal_fd < 0 ? "stdout" : "output", out[0].data,
			   out[0].size);
	if (process->terminal_fd < 0)
		sbx_json_set_bytes(&result, "stderr", out[1].data, out[1].size);
	sbx_json_set(&result, "cursor", sbx_json_of_integer(cursor));
	sbx_json_set(&result, "more", sbx_json_of_flag(cursor < process->backlog.end));
	sbx_json_set(&result, "lostBytes", lost > 0 ? sbx_json_of_integer(lost) : jv_invalid());
	sbx_buf_free(&out[0]);
	sbx_buf_free(&out[1]);
	return result;
}

static void waiter_answer(void *data)
{
	struct waiter *waiter = data;
	struct sbx_request *request = waiter->request;

	LIST_REMOVE(waiter, link);
	sbx_timer_stop(&waiter->timer);
	sbx_reply(request, waiter->for_output ? read_output(waiter->process, request->args)
					      : state_of(waiter->process));
	free(waiter);
}

static void waiter_cancel(struct sbx_request *request)
{
	waiter_answer(request->data);
}

static void wake(struct process *process, bool all)
{
	for (struct waiter *waiter = LIST_FIRST(&process->waiters), *next; waiter; waiter = next) {
		next = LIST_NEXT(waiter, link);
		if (all || process->job->over ||
		    (waiter->for_output &&
		     sbx_json_integer(waiter->request->args, "cursor", 0) < process->backlog.end))
			waiter_answer(waiter);
	}
}

/* A negative time is for ever. */
static int await(struct process *process, struct sbx_request *request, bool for_output, int64_t ms)
{
	struct waiter *waiter = SBX_NEW(struct waiter);

	*waiter =
		(struct waiter){ .process = process, .request = request, .for_output = for_output };
	LIST_INSERT_HEAD(&process->waiters, waiter, link);
	request->cancel = waiter_cancel;
	request->data = waiter;
	if (ms > 0)
		sbx_timer_start(&waiter->timer, ms, waiter_answer, waiter);
	if (ms == 0)
		waiter_answer(waiter);
	else
		wake(process, false);
	return 0;
}

static void process_free(struct process *process)
{
	wake(process, true);
	TAILQ_REMOVE(&processes, process, link);
	process_count--;
	job_release(process->job);
	pipes_close(&process->pipes);
	backlog_free(&process->backlog);
	sbx_fd_close(&process->terminal_fd);
	jv_free(process->owner);
	jv_free(process->about);
	free(process);
}

static void on_output(void *data, int which, const char *bytes, size_t size)
{
	struct process *process = data;

	backlog_add(&process->backlog, which, bytes, size);
	if (!process->draining)
		wake(process, false);
}

static void on_ended(void *data)
{
	struct process *process = data;

	if (process->stream) {
		sbx_stream_end(process->stream, sbx_reply_ok(jv_copy(process->job->ending)));
		process_free(process);
		return;
	}
	/* Whoever hears that it has ended must find all that it wrote. */
	process->draining = true;
	pipes_drain(&process->pipes);
	process->draining = false;
	wake(process, true);
}

static void on_hang_up(void *data, jv unused)
{
	(void)unused;
	process_free(data);
}

void processes_hang_up(void)
{
	for (struct process *process = TAILQ_FIRST(&processes), *next; process; process = next) {
		next = TAILQ_NEXT(process, link);
		if (process->stream) {
			sbx_stream_close(process->stream);
			process_free(process);
		}
	}
}

static int make_room(struct sbx_error *err)
{
	struct process *process;

	if (process_count < PROCESSES_MAX)
		return 0;
	TAILQ_FOREACH(process, &processes, link)
		if (process->job->over) {
			process_free(process);
			return 0;
		}
	return sbx_fail(err, SBX_LIMIT_EXCEEDED, "%d commands and terminals are running already",
			PROCESSES_MAX);
}

static void attach_stream(struct process *process, struct sbx_request *request, jv result,
			  const int fds[3])
{
	struct sbx_conn *conn = sbx_answer_stream(request, sbx_reply_ok(result));

	process->stream = sbx_stream_new(conn, SBX_ANSWERING, on_hang_up, process);
	sbx_stream_sink(process->stream, SBX_STDIN, fds[SBX_STDIN]);
	sbx_stream_source(process->stream, SBX_STDOUT, fds[SBX_STDOUT]);
	if (fds[SBX_STDERR] >= 0)
		sbx_stream_source(process->stream, SBX_STDERR, fds[SBX_STDERR]);
}

static struct process *process_new(const struct sbx_request *request, struct job *job,
				   bool terminal, jv *result)
{
	const char *kind = terminal ? "terminalId" : "processId";
	struct process *process = SBX_NEW(struct process);

	*process = (struct process){ .terminal_fd = -1, .owner = owner_of(request), .job = job };
	backlog_init(&process->backlog);
	sbx_handle_make(process->handle, kind, request->call);
	*result = SBX_OBJECT({ kind, jv_string(process->handle) }, { "pid", jv_number(job->pid) });
	process->about = jv_copy(*result);
	sbx_json_set(&process->about, "command", sbx_json_copy(request->args, "command"));
	sbx_json_set(&process->about, "argv", sbx_json_copy(request->args, "argv"));
	sbx_json_set(&process->about, "startedAt", sbx_json_of_integer(sbx_time_ms()));
	job->ended = on_ended;
	job->data = process;
	TAILQ_INSERT_TAIL(&processes, process, link);
	process_count++;
	return process;
}

static int start(struct sbx_request *request, enum job_io io, struct sbx_error *err)
{
	bool streamed = sbx_json_flag(request->call, "stream");
	SBX_BUF input = { 0 };
	struct process *process;
	struct job *job;
	int fds[3];
	jv result;

	if (sbx_json_bytes(request->args, "stdin", &input, err) < 0 || make_room(err) < 0)
		return -1;
	if (streamed && input.size)
		return sbx_fail(err, SBX_INVALID_REQUEST, "a stream's input comes as frames");
	job = job_start(request->args, io, 0, fds, err);
	if (!job)
		return -1;
	process = process_new(request, job, io == JOB_TERMINAL, &result);
	if (io == JOB_TERMINAL)
		process->terminal_fd = fcntl(fds[SBX_STDOUT], F_DUPFD_CLOEXEC, 3);
	if (streamed) {
		attach_stream(process, request, result, fds);
		return 0;
	}
	pipes_open(&process->pipes, fds, on_output, process);
	pipes_write(&process->pipes, &input, false, err);
	return sbx_reply(request, result);
}

int shell_attach(struct sbx_request *request, struct sbx_error *err)
{
	return start(request, JOB_WIDE_PIPES, err);
}

int shell_start(struct sbx_request *request, struct sbx_error *err)
{
	return start(request, JOB_PIPES, err);
}

int terminal_open(struct sbx_request *request, struct sbx_error *err)
{
	return start(request, JOB_TERMINAL, err);
}

int process_read(struct sbx_request *request, struct sbx_error *err)
{
	struct process *process = find_unstreamed(request, err);

	if (!process)
		return -1;
	if (sbx_json_integer(request->args, "cursor", 0) > process->backlog.end)
		return sbx_fail(err, SBX_INVALID_REQUEST, "the cursor lies past the output");
	return await(process, request, true, sbx_json_integer(request->args, "waitMs", 0));
}

int shell_wait(struct sbx_request *request, struct sbx_error *err)
{
	struct process *process = find(request, err);

	return process ? await(process, request, false,
			       sbx_json_integer(request->args, "timeoutMs", -1))
		       : -1;
}

int shell_write(struct sbx_request *request, struct sbx_error *err)
{
	struct process *process = find_unstreamed(request, err);
	SBX_BUF bytes = { 0 };

	if (!process || sbx_json_bytes(request->args, "data", &bytes, err) < 0)
		return -1;
	if (process->job->over)
		return sbx_fail(err, SBX_CONFLICT, "the command has ended");
	if (pipes_write(&process->pipes, &bytes, sbx_json_flag(request->args, "close"), err) < 0)
		return -1;
	return sbx_reply(request,
			 SBX_OBJECT({ "bytes", sbx_json_of_integer((int64_t)bytes.size) }));
}

/* TERM, sigterm or 15. An unknown one is 0. */
static int signal_number(const char *name)
{
	char *end;
	long given = strtol(name, &end, 10);

	if (strncasecmp(name, "SIG", 3) == 0)
		name += 3;
	for (int number = 1; number <= SIGSYS; number++)
		if (*end ? strcasecmp(name, sigabbrev_np(number) ?: "-") == 0 : given == number)
			return number;
	return 0;
}

int shell_signal(struct sbx_request *request, struct sbx_error *err)
{
	const char *name = sbx_json_text(request->args, "signal") ?: "TERM";
	struct process *process = find(request, err);
	int number = signal_number(name);

	if (!process)
		return -1;
	if (!number)
		return sbx_fail(err, SBX_INVALID_REQUEST, "there is no signal %s", name);
	job_signal(process->job, number);
	return sbx_reply(request, jv_object());
}

int shell_list(struct sbx_request *request, struct sbx_error *err)
{
	const struct process *process;
	jv list = jv_array();

	(void)err;
	TAILQ_FOREACH(process, &processes, link) {
		SBX_JSON state = state_of(process);
		SBX_JSON row = jv_copy(process->about);

		sbx_json_merge(&row, state);
		if (owns(request, process))
			sbx_json_append(&list, sbx_json_take(&row));
	}
	return sbx_reply(request, SBX_OBJECT({ "processes", list }));
}

int terminal_resize_call(struct sbx_request *request, struct sbx_error *err)
{
	struct process *process = find(request, err);

	if (!process)
		return -1;
	if (terminal_resize(process->terminal_fd, request->args) < 0)
		return sbx_fail_errno(err, "resize");
	return sbx_reply(request, jv_object());
}

int terminal_close(struct sbx_request *request, struct sbx_error *err)
{
	struct process *process = find(request, err);

	if (!process)
		return -1;
	job_kill(process->job);
	if (!process->stream)
		process_free(process);
	return sbx_reply(request, jv_object());
}

/*
 * Runs jobs. A job's worker does its work, the service finishes it, a second worker deletes what is
 * left of its temporary folders, and only then do its callers hear. Any of them may go at any time.
 */
#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "image.h"
#include "lib/ids/ids.h"
#include "lib/tree/tree.h"
#include "lib/worker.h"

#define PROGRESS_MS 100
#define BAR_WIDTH 30

/* One of the two is set. */
struct waiter {
	LIST_ENTRY(waiter) link;
	struct job *job;
	struct sbx_request *request;
	struct sbx_stream *stream;
	const struct sbx_action *action;
	int progress_fd;
};

struct job {
	LIST_ENTRY(job) link;
	const struct job_kind *kind;
	struct work work;
	LIST_HEAD(, waiter) waiters;
	struct sbx_timer progress;
	/* Of the first worker, until it has ended or has been killed. */
	int pidfd;
	/* Its failure, or else its result. */
	struct sbx_error failure;
	jv result;
};

static LIST_HEAD(, job) jobs;
static pid_t service_pid, worker_pid;

struct job *job_new(const struct job_kind *kind, jv caller, jv args, jv layers)
{
	struct job *job = SBX_NEW(struct job);
	char id[SBX_UUID_SIZE];

	*job = (struct job){ .kind = kind, .pidfd = -1, .result = jv_invalid() };
	job->work = (struct work){ .caller = jv_copy(caller), .args = args, .layers = layers };
	job->work.tally = mmap(NULL, sizeof(struct tally), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (job->work.tally == MAP_FAILED)
		abort();
	sbx_uuid_make(id);
	snprintf(job->work.prefix, sizeof(job->work.prefix), "tmp.%s.", id);
	LIST_INSERT_HEAD(&jobs, job, link);
	return job;
}

struct work *job_work(struct job *job)
{
	return &job->work;
}

static void job_free(struct job *job)
{
	LIST_REMOVE(job, link);
	munmap(job->work.tally, sizeof(struct tally));
	jv_free(job->work.caller);
	jv_free(job->work.args);
	jv_free(job->work.layers);
	jv_free(job->result);
	free(job);
}

int jobs_count(const char *account)
{
	const struct job *job;
	int count = 0;

	LIST_FOREACH(job, &jobs, link)
		count += sbx_equal(sbx_json_text(job->work.caller, "account"), account);
	return count;
}

bool jobs_use(const char *name)
{
	const struct job *job;

	LIST_FOREACH(job, &jobs, link)
		if (sbx_after(name, job->work.prefix) || sbx_json_has(job->work.layers, name))
			return true;
	return false;
}

static void waiter_free(struct waiter *waiter)
{
	LIST_REMOVE(waiter, link);
	sbx_fd_close(&waiter->progress_fd);
	free(waiter);
}

/* Work that nobody waits for is ended. */
static void on_hang_up(void *data, jv unused)
{
	struct waiter *waiter = data;
	struct job *job = waiter->job;

	(void)unused;
	waiter_free(waiter);
	if (LIST_EMPTY(&job->waiters) && job->pidfd >= 0) {
		syscall(SYS_pidfd_send_signal, job->pidfd, SIGKILL, NULL, 0);
		sbx_fd_close(&job->pidfd);
	}
}

static void on_cancel(struct sbx_request *request)
{
	on_hang_up(request->data, jv_invalid());
	sbx_answer(request, jv_invalid());
}

static void show_progress(void *data)
{
	static const char full[BAR_WIDTH + 1] = "##############################";
	struct job *job = data;
	int64_t total = job->work.tally->to_fetch, done = SBX_MIN(job->work.tally->fetched, total);
	const struct waiter *waiter;

	/* The pipes do not block: a caller that is behind misses a line. */
	LIST_FOREACH(waiter, &job->waiters, link)
		if (total > 0 && waiter->progress_fd >= 0)
			dprintf(waiter->progress_fd, "\r[%-*.*s] %.1f of %.1f MiB", BAR_WIDTH,
				(int)(done * BAR_WIDTH / total), full, (double)done / 0x1p20,
				(double)total / 0x1p20);
	sbx_timer_start(&job->progress, PROGRESS_MS, show_progress, job);
}

/* Owns fd, our end of the worker's input or output. */
static void wait_on(struct job *job, struct sbx_request *request, int fd)
{
	struct waiter *waiter = SBX_NEW(struct waiter);
	int ends[2];

	*waiter = (struct waiter){ .job = job, .action = request->action, .progress_fd = -1 };
	LIST_INSERT_HEAD(&job->waiters, waiter, link);
	if (!job->kind->stream || !sbx_json_flag(request->call, "stream")) {
		waiter->request = request;
		request->cancel = on_cancel;
		request->data = waiter;
		return;
	}
	waiter->stream = sbx_stream_new(sbx_answer_stream(request, sbx_reply_ok(jv_object())),
					SBX_ANSWERING, on_hang_up, waiter);
	if (job->kind->stream == JOB_INPUT) {
		sbx_stream_sink(waiter->stream, SBX_STDIN, fd);
	} else if (job->kind->stream == JOB_OUTPUT) {
		sbx_stream_source(waiter->stream, SBX_STDOUT, fd);
	} else if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0) {
		sbx_stream_source(waiter->stream, SBX_STDERR, ends[0]);
		waiter->progress_fd = ends[1];
		sbx_timer_ensure(&job->progress, 0, show_progress, job);
	}
}

static void conclude(struct job *job)
{
	bool pinned = job->kind->run;

	for (struct waiter *waiter; (waiter = LIST_FIRST(&job->waiters)); waiter_free(waiter)) {
		struct sbx_error err = job->failure;
		jv reply;

		if (err.code && waiter->action)
			sbx_error_wrap(&err, "image.%s", waiter->action->action);
		reply = err.code ? sbx_reply_error(&err) : sbx_reply_ok(jv_copy(job->result));
		if (waiter->stream)
			sbx_stream_end(waiter->stream, reply);
		else
			sbx_answer(waiter->request, reply);
	}
	job_free(job);
	if (pinned)
		collect_soon();
}

static pid_t fork_worker(void)
{
	service_pid = getpid();
	return worker_pid = fork();
}

static int become_worker(struct sbx_error *err)
{
	layers_fd = 3;
	umask(0);
	if (sbx_ids_prepare(err) < 0)
		return -1;
	/* After that, since a change of ids would undo it. */
	work_tie(service_pid);
	return 0;
}

static int find_temporaries(const struct job *job, glob_t *found)
{
	SBX_FREE char *pattern = sbx_format("/proc/self/fd/%d/%s*", layers_fd, job->work.prefix);

	return glob(pattern, GLOB_NOSORT, NULL, found);
}

static int sweep(void *data, jv *result, struct sbx_error *err)
{
	SBX_AUTO(globfree) glob_t found = { 0 };

	(void)result;
	if (become_worker(err) < 0)
		return -1;
	find_temporaries(data, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (sbx_tree_remove(layers_fd, basename(found.gl_pathv[i])) < 0)
			return sbx_fail_errno(err, "delete a layer");
	return 0;
}

/* What could not be deleted is left to the next collection. */
static void sweep_failed(struct job *job, const struct sbx_error *err)
{
	sbx_report(err);
	if (!job->kind->run)
		job->failure = *err;
}

static void on_swept(void *data, jv reply)
{
	struct sbx_error err;
	jv result;

	if (sbx_reply_open(reply, &result, &err) < 0)
		sweep_failed(data, &err);
	conclude(data);
}

static void clean_up(struct job *job)
{
	struct sbx_work work = { sweep, on_swept, (int[]){ -1, -1, STDERR_FILENO, layers_fd }, 4,
				 fork_worker };
	SBX_AUTO(globfree) glob_t found = { 0 };
	struct sbx_error err;

	if (find_temporaries(job, &found) != GLOB_NOMATCH) {
		if (sbx_worker_start(&work, job, &err) == 0)
			return;
		sweep_failed(job, &err);
	}
	conclude(job);
}

static int run(void *data, jv *result, struct sbx_error *err)
{
	struct job *job = data;

	return become_worker(err) < 0 ? -1 : job->kind->run(&job->work, result, err);
}

static void on_worked(void *data, jv reply)
{
	struct job *job = data;
	struct sbx_error err;
	jv result;

	sbx_fd_close(&job->pidfd);
	if (job->kind->stream == JOB_PROGRESS)
		show_progress(job);
	sbx_timer_stop(&job->progress);
	if (sbx_reply_open(reply, &result, &err) < 0) {
		job->failure = err;
	} else {
		sbx_json_replace(&job->result, jv_copy(result));
		if (job->kind->finish && job->kind->finish(&job->work, &job->result, &err) < 0)
			job->failure = err;
	}
	clean_up(job);
}

/* Leaves our end of its input or output in `ends`. */
static int start_worker(struct job *job, int ends[2], struct sbx_error *err)
{
	bool in = job->kind->stream == JOB_INPUT, out = job->kind->stream == JOB_OUTPUT;

	if (in || out) {
		if (pipe2(ends, O_CLOEXEC) < 0)
			return sbx_fail_errno(err, "make a pipe");
		fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_SIZE);
	}

	int fds[] = { in ? ends[0] : -1, out ? ends[1] : -1, STDERR_FILENO, layers_fd };

	if (sbx_worker_start(&(struct sbx_work){ run, on_worked, fds, 4, fork_worker }, job, err) <
	    0)
		return -1;
	job->pidfd = (int)syscall(SYS_pidfd_open, worker_pid, 0);
	return 0;
}

int job_start(struct job *job, struct sbx_request *request, struct sbx_error *err)
{
	SBX_PAIR(ends);

	if (job->kind->run && start_worker(job, ends, err) < 0) {
		job_free(job);
		return -1;
	}
	if (request)
		wait_on(job, request, sbx_fd_take(&ends[job->kind->stream == JOB_INPUT]));
	if (!job->kind->run) {
		job->result = jv_copy(job->work.args);
		clean_up(job);
	}
	return 0;
}

bool job_join(const struct job_kind *kind, jv caller, jv args, struct sbx_request *request)
{
	bool is_operator = caller_is_operator(caller);
	struct job *job;

	LIST_FOREACH(job, &jobs, link)
		if (job->kind == kind && job->pidfd >= 0 &&
		    is_operator == caller_is_operator(job->work.caller) &&
		    (is_operator || sbx_equal(sbx_json_text(caller, "account"),
					      sbx_json_text(job->work.caller, "account"))) &&
		    jv_equal(jv_copy(args), jv_copy(job->work.args))) {
			wait_on(job, request, -1);
			return true;
		}
	return false;
}

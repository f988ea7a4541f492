/* Forks workers and collects their replies. Trusts a worker to be killed at any moment. */
#include "lib/worker.h"

#include <signal.h>
#include <uv.h>

#include "lib/call.h"
#include "lib/child.h"
#include "lib/file.h"
#include "lib/limits.h"

struct worker {
	struct sbx_conn *conn;
	sbx_rpc_done *done;
	void *data;
};

static _Noreturn void work_and_exit(const struct sbx_work *work, void *data, int reply_fd)
{
	int fds[16];
	jv result = jv_object();
	struct sbx_buf line = { 0 };
	struct sbx_error err;

	memcpy(fds, work->fds, (size_t)work->fd_count * sizeof(int));
	fds[work->fd_count] = reply_fd;
	sbx_signals_reset();
	signal(SIGPIPE, SIG_IGN);
	/* Or at the next fork libuv would close the numbers of its pipe, whatever has them by then.
	 */
	uv_library_shutdown();
	if (sbx_fd_arrange(fds, work->fd_count + 1) < 0)
		_exit(1);
	sbx_json_print(&line, work->run(data, &result, &err) < 0 ? sbx_reply_error(&err)
								 : sbx_reply_ok(result));
	sbx_buf_add(&line, "\n", 1);
	_exit(sbx_fd_write(work->fd_count, line.data, line.size) < 0);
}

static void conclude(struct worker *worker, jv reply)
{
	worker->done(worker->data, reply);
	free(worker);
}

static void on_closed(void *data)
{
	struct sbx_error err;

	sbx_error_set(&err, SBX_OUTCOME_UNKNOWN, "the process that did the work was killed");

	SBX_JSON reply = sbx_reply_error(&err);

	conclude(data, reply);
}

static void on_line(void *data, jv reply, const struct sbx_error *malformed)
{
	struct worker *worker = data;

	sbx_conn_close(worker->conn);
	if (malformed)
		on_closed(worker);
	else
		conclude(worker, reply);
}

int sbx_worker_start(const struct sbx_work *work, void *data, struct sbx_error *err)
{
	static const struct sbx_conn_ops ops = { .line = on_line, .closed = on_closed };
	struct worker *worker;
	SBX_PAIR(replies);
	pid_t pid;

	sbx_child_reap_all();
	pid = pipe2(replies, O_CLOEXEC) < 0 ? -1 : (work->fork ?: fork)();
	if (pid < 0)
		return sbx_fail_errno(err, "start a process");
	if (pid == 0)
		work_and_exit(work, data, replies[1]);
	worker = SBX_NEW(struct worker);
	*worker = (struct worker){ .done = work->done, .data = data };
	worker->conn = sbx_conn_new(sbx_fd_take(&replies[0]), SBX_REPLY_MAX, &ops, worker);
	return 0;
}

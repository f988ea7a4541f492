/* shell.exec with its output in the reply: of any amount, the head and the tail are kept. */
#include <inttypes.h>

#include "devd.h"
#include "lib/limits.h"
#include "lib/text.h"

#define USUAL_TIMEOUT_MS SBX_SECONDS(600)
#define MARKER_ROOM 48

struct capture {
	struct sbx_buf head, tail;
	int64_t total;
};

struct exec {
	struct sbx_request *request;
	struct job *job;
	struct pipes pipes;
	struct capture captures[2];
	size_t limit;
};

static void on_output(void *data, int which, const char *bytes, size_t size)
{
	struct exec *exec = data;
	struct capture *capture = &exec->captures[which];
	size_t head_size = SBX_MIN(size, exec->limit / 2 - capture->head.size);
	size_t tail_limit = exec->limit - exec->limit / 2;

	capture->total += (int64_t)size;
	sbx_buf_add(&capture->head, bytes, head_size);
	sbx_buf_add(&capture->tail, bytes + head_size, size - head_size);
	if (capture->tail.size > tail_limit)
		sbx_buf_drop(&capture->tail, capture->tail.size - tail_limit);
}

/* Cuts between characters, and says in the gap how much is missing, if there is room to. */
static void mark_gap(struct capture *capture)
{
	struct sbx_buf *head = &capture->head, *tail = &capture->tail;
	bool room = head->size >= 2 * MARKER_ROOM;

	head->size = sbx_utf8_whole(head->data, head->size - (room ? MARKER_ROOM : 0));
	for (int i = 0; i < 3 && tail->size && (tail->data[0] & 0xc0) == 0x80; i++)
		sbx_buf_drop(tail, 1);

	SBX_FREE char *marker = sbx_format("\n[... %" PRId64 " bytes left out ...]\n",
					   capture->total - (int64_t)(head->size + tail->size));

	sbx_buf_add_text(head, room ? marker : "");
}

static void exec_free(struct exec *exec)
{
	pipes_close(&exec->pipes);
	job_release(exec->job);
	for (int which = 0; which < 2; which++) {
		sbx_buf_free(&exec->captures[which].head);
		sbx_buf_free(&exec->captures[which].tail);
	}
	free(exec);
}

static void on_ended(void *data)
{
	struct exec *exec = data;
	jv result = jv_copy(exec->job->ending);
	bool truncated = false;

	pipes_drain(&exec->pipes);
	for (int which = 0; which < 2; which++) {
		struct capture *capture = &exec->captures[which];

		if (capture->total > (int64_t)exec->limit) {
			truncated = true;
			mark_gap(capture);
		}
		sbx_buf_add(&capture->head, capture->tail.data, capture->tail.size);
		sbx_json_set_bytes(&result, which ? "stderr" : "stdout", capture->head.data,
				   capture->head.size);
	}
	sbx_json_set(&result, "truncated", jv_bool(truncated));
	if (truncated) {
		sbx_json_set(&result, "stdoutBytes", sbx_json_of_integer(exec->captures[0].total));
		sbx_json_set(&result, "stderrBytes", sbx_json_of_integer(exec->captures[1].total));
	}
	sbx_reply(exec->request, result);
	exec_free(exec);
}

static void on_cancel(struct sbx_request *request)
{
	exec_free(request->data);
	sbx_answer(request, jv_invalid());
}

int shell_exec(struct sbx_request *request, struct sbx_error *err)
{
	SBX_BUF input = { 0 };
	struct exec *exec;
	struct job *job;
	int fds[3];

	if (sbx_json_flag(request->call, "stream"))
		return shell_attach(request, err);
	if (sbx_json_bytes(request->args, "stdin", &input, err) < 0)
		return -1;
	job = job_start(request->args, JOB_PIPES, USUAL_TIMEOUT_MS, fds, err);
	if (!job)
		return -1;
	exec = SBX_NEW(struct exec);
	exec->request = request;
	exec->job = job;
	exec->limit = (size_t)sbx_json_integer(request->args, "maxOutputBytes", SBX_DATA_DEFAULT);
	job->ended = on_ended;
	job->data = request->data = exec;
	request->cancel = on_cancel;
	pipes_open(&exec->pipes, fds, on_output, exec);
	pipes_write(&exec->pipes, &input, true, err);
	return 0;
}

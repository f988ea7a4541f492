/* File actions on whole trees. They take any time, so each runs in a worker under the limits. */
#include "devd.h"
#include "lib/file.h"
#include "lib/stream.h"
#include "lib/tree/tree.h"
#include "lib/worker.h"

#define PIPE_SIZE SBX_MIB(1)

struct transfer {
	jv args;
	struct sbx_stream *stream;
};

static int remove_tree(void *data, jv *result, struct sbx_error *err)
{
	const char *path = sbx_json_text(((struct sbx_request *)data)->args, "path");
	SBX_FREE char *name = sbx_tree_name(path);
	SBX_FREE char *above = sbx_format("%s/..", path);
	SBX_FD int parent = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);

	(void)result;
	if (sbx_equal(name, "."))
		return sbx_fail(err, SBX_INVALID_REQUEST, "file.delete: %s must end in a name",
				path);
	if (parent < 0 || sbx_tree_remove(parent, name) < 0)
		return sbx_fail_errno(err, "file.delete: %s", path);
	return 0;
}

static void on_removed(void *data, jv reply)
{
	sbx_answer(data, jv_copy(reply));
}

int tree_delete(struct sbx_request *request, struct sbx_error *err)
{
	struct sbx_work work = { remove_tree, on_removed, (int[]){ -1, -1, -1 }, 3, confine_fork };

	return sbx_worker_start(&work, request, err);
}

static int send_tree(void *data, jv *result, struct sbx_error *err)
{
	jv args = ((struct transfer *)data)->args;

	(void)result;
	if (sbx_tree_pack(STDOUT_FILENO, sbx_json_text(args, "path"),
			  sbx_json_flag(args, "recursive"), err) < 0)
		return sbx_wrap(err, "file.download");
	return 0;
}

static int receive_tree(void *data, jv *result, struct sbx_error *err)
{
	jv args = ((struct transfer *)data)->args;

	(void)result;
	if (sbx_tree_unpack(STDIN_FILENO, sbx_json_text(args, "path"), sbx_json_text(args, "name"),
			    true, err) < 0)
		return sbx_wrap(err, "file.upload");
	return 0;
}

/* The worker finds its pipe closed, and ends. */
static void on_hang_up(void *data, jv unused)
{
	(void)unused;
	((struct transfer *)data)->stream = NULL;
}

static void on_transferred(void *data, jv reply)
{
	struct transfer *transfer = data;

	if (transfer->stream)
		sbx_stream_end(transfer->stream, jv_copy(reply));
	free(transfer);
}

static int start_transfer(struct sbx_request *request, bool upload, struct sbx_error *err)
{
	struct transfer *transfer;
	SBX_PAIR(ends);

	if (!sbx_json_flag(request->call, "stream"))
		return sbx_fail(err, SBX_UNSUPPORTED, "it works only as a stream, as sbx-cp makes");
	if (pipe2(ends, O_CLOEXEC) < 0)
		return sbx_fail_errno(err, "make a pipe");
	fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_SIZE);

	struct sbx_work work = { upload ? receive_tree : send_tree, on_transferred,
				 (int[]){ upload ? ends[0] : -1, upload ? -1 : ends[1], -1 }, 3,
				 confine_fork };

	transfer = SBX_NEW(struct transfer);
	/* Only the worker reads them, from its own copy of our memory. */
	transfer->args = request->args;
	if (sbx_worker_start(&work, transfer, err) < 0) {
		free(transfer);
		return -1;
	}
	transfer->stream = sbx_stream_new(sbx_answer_stream(request, sbx_reply_ok(jv_object())),
					  SBX_ANSWERING, on_hang_up, transfer);
	if (upload)
		sbx_stream_sink(transfer->stream, SBX_STDIN, sbx_fd_take(&ends[1]));
	else
		sbx_stream_source(transfer->stream, SBX_STDOUT, sbx_fd_take(&ends[0]));
	return 0;
}

int file_download(struct sbx_request *request, struct sbx_error *err)
{
	return start_transfer(request, false, err);
}

int file_upload(struct sbx_request *request, struct sbx_error *err)
{
	return start_transfer(request, true, err);
}

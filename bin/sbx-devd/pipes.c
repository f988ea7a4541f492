/* Feeds a command's input and takes its output, never waiting for it. */
#include "devd.h"
#include "lib/limits.h"
#include "lib/stream.h"

/* More than a pipe or terminal can hold. */
#define DRAIN_MAX SBX_MIB(2)

static void on_writable(void *data, int events)
{
	struct pipes *pipes = data;
	struct sbx_buf *unwritten = &pipes->unwritten;
	ssize_t wrote =
		unwritten->size ? write(pipes->input.fd, unwritten->data, unwritten->size) : 0;

	(void)events;
	if (wrote < 0 && errno != EAGAIN && errno != EINTR) {
		pipes->closing = true;
		wrote = (ssize_t)unwritten->size;
	}
	sbx_buf_drop(unwritten, (size_t)SBX_MAX(wrote, 0));
	if (pipes->closing && !unwritten->size)
		sbx_watch_close(&pipes->input);
	sbx_watch_set(&pipes->input, unwritten->size ? SBX_WRITABLE : 0);
}

int pipes_write(struct pipes *pipes, const struct sbx_buf *bytes, bool close, struct sbx_error *err)
{
	if (pipes->closing)
		return bytes->size ? sbx_fail(err, SBX_CONFLICT, "its input is closed") : 0;
	if (pipes->unwritten.size + bytes->size > SBX_CALL_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "it has 16 MiB of input still to read");
	sbx_buf_add(&pipes->unwritten, bytes->data, bytes->size);
	pipes->closing = close;
	on_writable(pipes, SBX_WRITABLE);
	return 0;
}

static size_t take_output(struct pipes *pipes, int which)
{
	struct sbx_watch *watch = &pipes->outputs[which];
	ssize_t got = watch->open ? read(watch->fd, sbx_scratch, sizeof(sbx_scratch)) : -1;

	if (!watch->open || (got < 0 && (errno == EAGAIN || errno == EINTR)))
		return 0;
	got = SBX_MAX(got, 0);
	if (!got)
		sbx_watch_close(watch);
	pipes->output(pipes->data, which, sbx_scratch, (size_t)got);
	return (size_t)got;
}

static void on_stdout(void *data, int events)
{
	(void)events;
	take_output(data, 0);
}

static void on_stderr(void *data, int events)
{
	(void)events;
	take_output(data, 1);
}

void pipes_open(struct pipes *pipes, const int fds[3],
		void (*output)(void *data, int which, const char *bytes, size_t size), void *data)
{
	*pipes = (struct pipes){ .output = output, .data = data };
	sbx_watch_open(&pipes->input, fds[SBX_STDIN], on_writable, pipes);
	for (int which = 0; which < 2 && fds[SBX_STDOUT + which] >= 0; which++) {
		sbx_watch_open(&pipes->outputs[which], fds[SBX_STDOUT + which],
			       which ? on_stderr : on_stdout, pipes);
		sbx_watch_set(&pipes->outputs[which], SBX_READABLE);
	}
}

void pipes_drain(struct pipes *pipes)
{
	for (int which = 0; which < 2; which++)
		for (size_t total = 0, got = 1; got && total < DRAIN_MAX; total += got)
			got = take_output(pipes, which);
}

void pipes_close(struct pipes *pipes)
{
	sbx_watch_close(&pipes->input);
	sbx_buf_free(&pipes->unwritten);
	for (int which = 0; which < 2; which++)
		sbx_fd_discard(sbx_watch_release(&pipes->outputs[which]));
}

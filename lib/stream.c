/*
 * Moves bytes between descriptors and frames, reading each side only while the other takes them.
 * Trusts neither the peer nor whatever is behind the descriptors.
 */
#include "lib/stream.h"

#include <assert.h>
#include <sys/socket.h>

#include "lib/call.h"
#include "lib/file.h"
#include "lib/loop.h"

/* More than a pipe or terminal can hold: the end of a stream waits for no later writer. */
#define LAST_BYTES_MAX SBX_MIB(2)

struct end {
	struct sbx_stream *stream;
	struct sbx_watch watch;
	enum sbx_channel channel;
	/* Sinks: what is yet to be written, and whether more will come. */
	struct sbx_buf pending;
	bool ended, in_line;
	/* Sources: how much was sent since sbx_stream_end(). */
	size_t last_bytes;
};

struct sbx_stream {
	struct sbx_conn *conn;
	struct end sources[2], sinks[2];
	struct sbx_deferred step;
	sbx_stream_done *done;
	void *data;
	int *sink_error;
	/* Ours while `ending`; the peer's, if any, once the connection is gone. */
	jv reply;
	bool ending, end_when_idle;
};

#define EACH_END(at, ends) for (struct end *at = (ends); (at) < (ends) + SBX_COUNT(ends); (at)++)

static void discard_readable(void *data, int events)
{
	struct sbx_watch *watch = data;
	ssize_t got = read(watch->fd, sbx_scratch, sizeof(sbx_scratch));

	(void)events;
	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
		sbx_watch_close(watch);
		free(watch);
	}
}

void sbx_fd_discard(int fd)
{
	struct sbx_watch *watch;

	if (fd < 0)
		return;
	watch = SBX_NEW(struct sbx_watch);
	sbx_watch_open(watch, fd, discard_readable, watch);
	sbx_watch_set(watch, SBX_READABLE);
}

void sbx_stream_close(struct sbx_stream *stream)
{
	sbx_conn_close(stream->conn);
	EACH_END(source, stream->sources)
		sbx_watch_close(&source->watch);
	EACH_END(sink, stream->sinks) {
		sbx_watch_close(&sink->watch);
		sbx_buf_free(&sink->pending);
	}
	sbx_defer_cancel(&stream->step);
	jv_free(stream->reply);
	free(stream);
}

/* Returns how much was sent, or -1 where nothing is there yet. */
static ssize_t source_read(struct end *source)
{
	ssize_t got = read(source->watch.fd, sbx_scratch, sizeof(sbx_scratch));

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return -1;
	got = SBX_MAX(got, 0);
	sbx_conn_send_frame(source->stream->conn, source->channel, sbx_scratch, (size_t)got);
	if (!got)
		sbx_watch_close(&source->watch);
	return got;
}

static void source_drain(struct end *source)
{
	while (source->watch.open && !sbx_conn_congested(source->stream->conn)) {
		ssize_t got = source_read(source);

		source->last_bytes += (size_t)SBX_MAX(got, 0);
		if (got < 0 || source->last_bytes > LAST_BYTES_MAX)
			sbx_fd_discard(sbx_watch_release(&source->watch));
	}
}

/* Returns how much is dealt with: all of it, if nobody is there to read. */
static size_t sink_write(struct end *sink, const char *bytes, size_t size)
{
	ssize_t wrote = write(sink->watch.fd, bytes, size);

	if (wrote >= 0 || errno == EAGAIN || errno == EINTR)
		return (size_t)SBX_MAX(wrote, 0);
	if (sink->stream->sink_error)
		*sink->stream->sink_error = errno;
	sbx_watch_close(&sink->watch);
	return size;
}

/* Passes the end of a channel on in the way that the descriptor understands. */
static void sink_end(struct end *sink)
{
	int fd = sink->watch.fd;

	if (fd > STDERR_FILENO)
		shutdown(fd, SHUT_WR);
	sbx_watch_close(&sink->watch);
	if (fd == STDOUT_FILENO) {
		SBX_FD int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

		dup2(null, fd);
	}
}

static void conclude(struct sbx_stream *stream)
{
	SBX_JSON reply = sbx_json_take(&stream->reply);
	sbx_stream_done *done = stream->done;
	void *data = stream->data;

	if (stream->ending && stream->conn) {
		sbx_conn_send_result(stream->conn, reply);
		sbx_conn_finish(stream->conn);
		stream->conn = NULL;
		sbx_json_free(&reply);
	}
	sbx_stream_close(stream);
	if (done)
		done(data, reply);
}

/* Decides, from the state alone, what to wait for next. */
static void step(void *data)
{
	struct sbx_stream *stream = data;
	bool sending = false, receiving = false, backlog = false;

	EACH_END(sink, stream->sinks) {
		if (sink->watch.open && sink->ended && !sink->pending.size)
			sink_end(sink);
		sbx_watch_set(&sink->watch, sink->pending.size ? SBX_WRITABLE : 0);
		backlog |= sink->pending.size > 0;
		receiving |= sink->watch.open;
	}
	EACH_END(source, stream->sources) {
		if (stream->conn && stream->ending)
			source_drain(source);
		sbx_watch_set(&source->watch,
			      stream->conn && !sbx_conn_congested(stream->conn) ? SBX_READABLE : 0);
		sending |= source->watch.open;
	}
	if (stream->conn && stream->end_when_idle && !sending && !receiving) {
		stream->ending = true;
		sbx_json_replace(&stream->reply, sbx_reply_ok(jv_object()));
	}
	if ((stream->sink_error && *stream->sink_error) ||
	    (stream->conn ? stream->ending && !sending : !backlog || !jv_is_valid(stream->reply)))
		conclude(stream);
	else if (stream->conn)
		sbx_conn_hold(stream->conn, backlog);
}

static void changed(void *data)
{
	struct sbx_stream *stream = data;

	sbx_defer(&stream->step, step, stream);
}

static void on_source(void *data, int events)
{
	struct end *source = data;

	(void)events;
	if (source->stream->conn && !source->stream->ending)
		source_read(source);
	changed(source->stream);
}

static void on_sink(void *data, int events)
{
	struct end *sink = data;

	(void)events;
	sbx_buf_drop(&sink->pending, sink_write(sink, sink->pending.data, sink->pending.size));
	changed(sink->stream);
}

static void on_frame(void *data, enum sbx_channel channel, const char *bytes, size_t size)
{
	struct sbx_stream *stream = data;

	EACH_END(sink, stream->sinks) {
		size_t wrote;

		if (!sink->watch.open || sink->ended || sink->channel != channel)
			continue;
		sink->ended = !size;
		wrote = size && !sink->pending.size ? sink_write(sink, bytes, size) : 0;
		sbx_buf_add(&sink->pending, bytes + wrote, size - wrote);
		/* A terminal's input ends with Ctrl-D, which within a line only hands that over. */
		if (size)
			sink->in_line = bytes[size - 1] != '\n';
		else if (sink->watch.fd > STDERR_FILENO && isatty(sink->watch.fd))
			sbx_buf_add(&sink->pending, "\4\4", 1 + sink->in_line);
	}
	changed(stream);
}

static void on_closed(void *data)
{
	struct sbx_stream *stream = data;

	stream->conn = NULL;
	sbx_json_free(&stream->reply);
	changed(stream);
}

static void on_reply(void *data, jv reply, const struct sbx_error *malformed)
{
	struct sbx_stream *stream = data;

	sbx_conn_close(stream->conn);
	on_closed(stream);
	if (!malformed)
		stream->reply = jv_copy(reply);
}

/* A caller may stop sending without an empty frame, by shutting its side of the socket. */
static void on_ended(void *data)
{
	on_frame(data, SBX_STDIN, "", 0);
}

static const struct sbx_conn_ops calling = {
	.line = on_reply,
	.frame = on_frame,
	.drained = changed,
	.closed = on_closed,
};

static const struct sbx_conn_ops answering = {
	.frame = on_frame,
	.drained = changed,
	.ended = on_ended,
	.closed = on_closed,
	.impatient = true,
};

struct sbx_stream *sbx_stream_new(struct sbx_conn *conn, enum sbx_side side, sbx_stream_done *done,
				  void *data)
{
	struct sbx_stream *stream = SBX_NEW(struct sbx_stream);

	*stream = (struct sbx_stream){ .conn = conn, .done = done, .data = data };
	stream->reply = jv_invalid();
	sbx_conn_adopt(conn, side == SBX_CALLING ? &calling : &answering, stream);
	return stream;
}

static void end_open(struct sbx_stream *stream, struct end *ends, enum sbx_channel channel, int fd,
		     void (*callback)(void *data, int events))
{
	struct end *end = ends + (ends[0].stream != NULL);

	assert(!end->stream);
	end->stream = stream;
	end->channel = channel;
	if (fd > STDERR_FILENO)
		fcntl(fd, F_SETFL, O_NONBLOCK);
	if (fd >= 0)
		sbx_watch_open(&end->watch, fd, callback, end);
	changed(stream);
}

void sbx_stream_source(struct sbx_stream *stream, enum sbx_channel channel, int fd)
{
	end_open(stream, stream->sources, channel, fd, on_source);
}

void sbx_stream_sink(struct sbx_stream *stream, enum sbx_channel channel, int fd)
{
	end_open(stream, stream->sinks, channel, fd, on_sink);
}

void sbx_stream_socket(struct sbx_stream *stream, int fd, enum sbx_channel sends,
		       enum sbx_channel receives)
{
	sbx_stream_sink(stream, receives, fcntl(fd, F_DUPFD_CLOEXEC, 3));
	sbx_stream_source(stream, sends, fd);
}

void sbx_stream_end(struct sbx_stream *stream, jv reply)
{
	stream->ending = true;
	stream->done = NULL;
	sbx_json_replace(&stream->reply, reply);
	if (!stream->conn)
		sbx_json_free(&stream->reply);
	changed(stream);
}

void sbx_stream_end_when_idle(struct sbx_stream *stream)
{
	stream->end_when_idle = true;
}

void sbx_stream_need_sinks(struct sbx_stream *stream, int *cause)
{
	stream->sink_error = cause;
}

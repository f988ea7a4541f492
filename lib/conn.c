/* Lines and frames over a descriptor. Trusts nothing that the peer sends or fails to read. */
#include "lib/conn.h"

#include <ctype.h>
#include <sys/socket.h>

#include "lib/file.h"
#include "lib/limits.h"
#include "lib/loop.h"
#include "lib/text.h"

#define HEADER_SIZE 4
/* Lines go out at this size at the latest, so that the peer works while we do. */
#define BATCH_SIZE SBX_KIB(8)
/* Room for a whole read, so that a frame seldom has to be queued. */
#define SEND_BUFFER SBX_KIB(512)
#define CONGESTION SBX_KIB(64)

struct sbx_conn {
	struct sbx_watch watch;
	struct sbx_deferred work;
	const struct sbx_conn_ops *ops;
	void *data;
	struct sbx_buf in, out;
	sbx_callback *released;
	void *released_data;

	size_t line_max, line_size;
	/* How much of `in` is known to hold no newline. */
	size_t scanned;
	/* Inside a line that was refused for its size. */
	bool skipping;

	unsigned char header[HEADER_SIZE];
	size_t header_size, frame_left;
	struct sbx_buf result;

	bool held, at_end, end_told, broken, drain_wanted, stalled;
	bool finishing, closed, busy;
	/* A stdin that is not also our stdout: it hangs up at its ordinary end. */
	bool one_way;
};

int sbx_stdio_errno;

static void work(void *data);

static void schedule(struct sbx_conn *conn)
{
	sbx_defer(&conn->work, work, conn);
}

static void release(struct sbx_conn *conn)
{
	if (conn->released)
		conn->released(conn->released_data);
	sbx_defer_cancel(&conn->work);
	sbx_buf_free(&conn->in);
	sbx_buf_free(&conn->out);
	sbx_buf_free(&conn->result);
	free(conn);
}

void sbx_conn_close(struct sbx_conn *conn)
{
	if (!conn)
		return;
	conn->closed = true;
	sbx_watch_close(&conn->watch);
	if (!conn->busy)
		release(conn);
}

void sbx_conn_on_release(struct sbx_conn *conn, void (*released)(void *data), void *data)
{
	conn->released = released;
	conn->released_data = data;
}

void sbx_conn_finish(struct sbx_conn *conn)
{
	if (!conn)
		return;
	conn->finishing = true;
	schedule(conn);
}

static bool listening(const struct sbx_conn *conn)
{
	return !conn->closed && !conn->finishing;
}

static void lose(struct sbx_conn *conn)
{
	bool tell = listening(conn);

	sbx_conn_close(conn);
	if (tell)
		conn->ops->closed(conn->data);
}

/* Returns how much is dealt with. A peer that has stopped reading may still have things to say. */
static size_t transmit(struct sbx_conn *conn, struct iovec *parts, size_t count)
{
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = count };
	ssize_t sent = 0;
	size_t total = 0;

	for (size_t i = 0; i < count; i++) {
		total += parts[i].iov_len;
		if (conn->watch.fd == STDIN_FILENO && !conn->broken &&
		    sbx_fd_write(STDOUT_FILENO, parts[i].iov_base, parts[i].iov_len) < 0) {
			sbx_stdio_errno = errno;
			conn->broken = true;
		}
	}
	if (conn->watch.fd == STDIN_FILENO || conn->broken)
		return total;
	sent = sendmsg(conn->watch.fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
	conn->broken = sent < 0 && errno != EAGAIN && errno != EINTR;
	conn->stalled = !conn->broken && sent != (ssize_t)total;
	return conn->broken ? total : (size_t)SBX_MAX(sent, 0);
}

void sbx_conn_flush(struct sbx_conn *conn)
{
	struct iovec all = { conn->out.data, conn->out.size };

	if (conn->out.size && !conn->stalled)
		sbx_buf_drop(&conn->out, transmit(conn, &all, 1));
}

void sbx_conn_send_text(struct sbx_conn *conn, const char *line, size_t size)
{
	sbx_buf_add(&conn->out, line, size);
	sbx_buf_add(&conn->out, "\n", 1);
	if (conn->out.size >= BATCH_SIZE)
		sbx_conn_flush(conn);
	schedule(conn);
}

void sbx_conn_send(struct sbx_conn *conn, jv value)
{
	sbx_json_print(&conn->out, value);
	sbx_conn_send_text(conn, "", 0);
}

void sbx_conn_send_as(struct sbx_conn *conn, jv id, jv object)
{
	sbx_buf_add(&conn->out, "{", 1);
	sbx_json_put(&conn->out, "id", sbx_json_or_null(id));
	sbx_json_put_all(&conn->out, object, "id");
	sbx_conn_send_text(conn, "}", 1);
}

void sbx_conn_send_frame(struct sbx_conn *conn, enum sbx_channel channel, const char *bytes,
			 size_t size)
{
	unsigned char header[HEADER_SIZE] = { channel, size >> 16, size >> 8, size };
	struct iovec parts[] = { { header, sizeof(header) }, { (char *)bytes, size } };
	size_t sent = conn->out.size ? 0 : transmit(conn, parts, SBX_COUNT(parts));

	for (size_t i = 0; i < SBX_COUNT(parts); i++) {
		size_t skip = SBX_MIN(sent, parts[i].iov_len);

		sbx_buf_add(&conn->out, (char *)parts[i].iov_base + skip, parts[i].iov_len - skip);
		sent -= skip;
	}
	if (conn->out.size)
		schedule(conn);
}

void sbx_conn_send_result(struct sbx_conn *conn, jv reply)
{
	SBX_BUF text = { 0 };

	sbx_json_print(&text, reply);
	sbx_conn_send_frame(conn, SBX_RESULT, text.data, text.size);
}

bool sbx_conn_congested(struct sbx_conn *conn)
{
	bool congested = conn->stalled || conn->out.size > CONGESTION;

	conn->drain_wanted |= congested;
	return congested;
}

void sbx_conn_hold(struct sbx_conn *conn, bool held)
{
	if (conn->held != held)
		schedule(conn);
	conn->held = held;
}

int sbx_conn_fd(const struct sbx_conn *conn)
{
	return conn->watch.fd;
}

size_t sbx_conn_line_size(const struct sbx_conn *conn)
{
	return conn->line_size;
}

static void deliver_json(struct sbx_conn *conn, const char *text, size_t size)
{
	SBX_JSON value = jv_invalid();
	struct sbx_error err;
	size_t blank = sbx_utf8_mark(text, size);
	bool parsed;

	while (blank < size && isspace((unsigned char)text[blank]))
		blank++;
	if (blank == size)
		return;
	conn->line_size = size;
	parsed = sbx_json_parse(text + blank, size - blank, &value, &err) == 0;
	conn->ops->line(conn->data, value, parsed ? NULL : &err);
}

static void refuse_line(struct sbx_conn *conn)
{
	struct sbx_error err;

	sbx_error_set(&err, SBX_LIMIT_EXCEEDED, "a line is longer than %zu MiB",
		      conn->line_max >> 20);
	conn->line_size = 0;
	if (conn->ops->line)
		conn->ops->line(conn->data, jv_invalid(), &err);
	else
		lose(conn);
}

static void deliver_lines(struct sbx_conn *conn)
{
	struct sbx_buf *in = &conn->in;

	while (in->size && listening(conn) && !conn->held && !conn->ops->frame) {
		char *newline = memchr(in->data + conn->scanned, '\n', in->size - conn->scanned);
		size_t size = newline ? (size_t)(newline - in->data) : in->size;
		bool whole = newline || conn->at_end, refused = conn->skipping;

		if (!whole && !refused && size <= conn->line_max) {
			conn->scanned = size;
			return;
		}
		conn->skipping = !whole;
		if (!refused && size > conn->line_max)
			refuse_line(conn);
		else if (!refused && conn->ops->text && newline)
			conn->ops->text(conn->data, in->data, size);
		else if (!refused && !conn->ops->text)
			deliver_json(conn, in->data, size);
		sbx_buf_drop(in, size + 1);
		conn->scanned = 0;
	}
}

static void begin_frame(struct sbx_conn *conn)
{
	const unsigned char *header = conn->header;

	conn->header_size = 0;
	conn->frame_left = (size_t)header[1] << 16 | (size_t)header[2] << 8 | header[3];
	if (header[0] > SBX_RESULT ||
	    (header[0] == SBX_RESULT &&
	     (!conn->ops->line || !conn->frame_left || conn->frame_left > SBX_RESULT_FRAME_MAX)))
		lose(conn);
	else if (!conn->frame_left)
		conn->ops->frame(conn->data, header[0], "", 0);
}

static void continue_frame(struct sbx_conn *conn, const char *bytes, size_t size)
{
	conn->frame_left -= size;
	if (conn->header[0] != SBX_RESULT) {
		conn->ops->frame(conn->data, conn->header[0], bytes, size);
		return;
	}
	sbx_buf_add(&conn->result, bytes, size);
	if (!conn->frame_left) {
		deliver_json(conn, conn->result.data, conn->result.size);
		sbx_buf_free(&conn->result);
	}
}

static void deliver_frames(struct sbx_conn *conn, const char *bytes, size_t size)
{
	for (size_t at = 0; at < size && listening(conn);) {
		size_t piece = SBX_MIN(conn->frame_left, size - at);

		if (piece) {
			continue_frame(conn, bytes + at, piece);
			at += piece;
			continue;
		}
		conn->header[conn->header_size++] = (unsigned char)bytes[at++];
		if (conn->header_size == HEADER_SIZE)
			begin_frame(conn);
	}
}

static void deliver(struct sbx_conn *conn)
{
	deliver_lines(conn);
	if (!listening(conn) || conn->held)
		return;
	if (conn->ops->frame && conn->in.size) {
		deliver_frames(conn, conn->in.data, conn->in.size);
		sbx_buf_free(&conn->in);
	}
	if (!conn->at_end || conn->end_told || !listening(conn))
		return;
	conn->end_told = true;
	if (conn->ops->ended)
		conn->ops->ended(conn->data);
	else
		lose(conn);
}

static void receive(struct sbx_conn *conn)
{
	ssize_t got = read(conn->watch.fd, sbx_scratch, sizeof(sbx_scratch));

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got < 0 && conn->watch.fd == STDIN_FILENO)
		sbx_stdio_errno = errno;
	if (got <= 0)
		conn->at_end = true;
	else if (conn->ops->frame && !conn->in.size)
		deliver_frames(conn, sbx_scratch, (size_t)got);
	else
		sbx_buf_add(&conn->in, sbx_scratch, (size_t)got);
}

static int wanted_events(const struct sbx_conn *conn)
{
	int events = conn->stalled ? SBX_WRITABLE : 0;

	if (conn->finishing)
		return events;
	if (!conn->held && !conn->at_end)
		return events | SBX_READABLE;
	if (conn->ops->impatient && !conn->one_way)
		return events | SBX_HUNG_UP;
	return events;
}

static void on_events(void *data, int events)
{
	struct sbx_conn *conn = data;

	/* While busy, a close by any callback is only noted. */
	conn->busy = true;
	if (events & SBX_WRITABLE)
		conn->stalled = false;
	if (events & SBX_HUNG_UP)
		lose(conn);
	if (events & SBX_READABLE && listening(conn) && !conn->held)
		receive(conn);
	deliver(conn);
	if (!conn->closed)
		sbx_conn_flush(conn);
	if (conn->drain_wanted && !conn->out.size && listening(conn)) {
		conn->drain_wanted = false;
		if (conn->ops->drained)
			conn->ops->drained(conn->data);
	}
	if (!conn->closed && !conn->out.size &&
	    (conn->finishing || (conn->broken && conn->watch.fd == STDIN_FILENO)))
		lose(conn);
	conn->busy = false;
	if (conn->closed)
		release(conn);
	else
		sbx_watch_set(&conn->watch, wanted_events(conn));
}

static void work(void *data)
{
	on_events(data, 0);
}

void sbx_conn_adopt(struct sbx_conn *conn, const struct sbx_conn_ops *ops, void *data)
{
	conn->ops = ops;
	conn->data = data;
	conn->held = conn->end_told = false;
	if (ops->frame)
		setsockopt(conn->watch.fd, SOL_SOCKET, SO_SNDBUF, &(int){ SEND_BUFFER },
			   sizeof(int));
	schedule(conn);
}

static bool stdio_is_one_socket(void)
{
	struct stat in, out;

	return fstat(STDIN_FILENO, &in) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
	       S_ISSOCK(in.st_mode) && in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

struct sbx_conn *sbx_conn_new(int fd, size_t line_max, const struct sbx_conn_ops *ops, void *data)
{
	struct sbx_conn *conn = SBX_NEW(struct sbx_conn);

	conn->line_max = line_max;
	conn->one_way = fd == STDIN_FILENO && !stdio_is_one_socket();
	sbx_watch_open(&conn->watch, fd, on_events, conn);
	sbx_conn_adopt(conn, ops, data);
	return conn;
}

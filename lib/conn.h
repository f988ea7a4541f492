/*
 * A connection that carries JSON lines, and after a streaming call's reply, frames.
 *
 * A frame is a channel (1 byte), a length (3 bytes, big-endian) and that many bytes. An empty frame
 * ends its channel. The frame on SBX_RESULT holds the closing JSON reply.
 *
 * Sending never fails or blocks; it queues. Back-pressure is the owner's part: while the
 * connection that it writes to is congested, it holds the one that it reads from.
 */
#pragma once

#include "lib/json.h"

enum sbx_channel { SBX_STDIN, SBX_STDOUT, SBX_STDERR, SBX_RESULT };

struct sbx_conn;

struct sbx_conn_ops {
	/* A line, or a stream's closing reply. `malformed` is set where it was neither. */
	void (*line)(void *data, jv value, const struct sbx_error *malformed);
	/* With this set, lines come here unparsed. */
	void (*text)(void *data, const char *line, size_t size);
	/* With this set, the input is frames. A frame may come in pieces; size 0 ends a channel. */
	void (*frame)(void *data, enum sbx_channel channel, const char *bytes, size_t size);
	/* The connection was congested and is no longer. Optional. */
	void (*drained)(void *data);
	/* The peer sends no more, but may still listen. Without this, that counts as closed. */
	void (*ended)(void *data);
	/* The connection is gone, and has been freed. */
	void (*closed)(void *data);
	/* A peer that hangs up is closed at once, even with input of its own held back. */
	bool impatient;
};

/* Owns the socket. On STDIN_FILENO it reads stdin, and writes stdout with blocking calls. */
struct sbx_conn *sbx_conn_new(int fd, size_t line_max, const struct sbx_conn_ops *ops, void *data);
/* Passes the connection to a new owner, no longer held. */
void sbx_conn_adopt(struct sbx_conn *conn, const struct sbx_conn_ops *ops, void *data);

/* These borrow. Lines are gathered, and written together before the loop sleeps. */
void sbx_conn_send(struct sbx_conn *conn, jv value);
/* The object with this id in front, in place of any of its own. */
void sbx_conn_send_as(struct sbx_conn *conn, jv id, jv object);
void sbx_conn_send_text(struct sbx_conn *conn, const char *line, size_t size);
void sbx_conn_send_frame(struct sbx_conn *conn, enum sbx_channel channel, const char *bytes,
			 size_t size);
void sbx_conn_send_result(struct sbx_conn *conn, jv reply);
/* Writes what it can now, ahead of other connections. */
void sbx_conn_flush(struct sbx_conn *conn);

bool sbx_conn_congested(struct sbx_conn *conn);
/* Stops lines at once; frames that have been read already still arrive. */
void sbx_conn_hold(struct sbx_conn *conn, bool held);
int sbx_conn_fd(const struct sbx_conn *conn);
/* The size of the line being delivered. */
size_t sbx_conn_line_size(const struct sbx_conn *conn);

/* Called when the descriptor is closed, whoever owns the connection by then. */
void sbx_conn_on_release(struct sbx_conn *conn, void (*released)(void *data), void *data);
/* Why a connection on stdin could not read or write, or 0. */
extern int sbx_stdio_errno;

/* After either there are no more callbacks. The first sends what is queued. Both take NULL. */
void sbx_conn_finish(struct sbx_conn *conn);
void sbx_conn_close(struct sbx_conn *conn);

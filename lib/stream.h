/* One end of a streaming call: pumps descriptors to and from the frames of a connection. */
#pragma once

#include "lib/conn.h"

struct sbx_stream;

enum sbx_side { SBX_CALLING, SBX_ANSWERING };

/*
 * Called once, as the stream is freed, with the peer's closing reply. That is absent where the
 * peer went away, and where we are the side that replies.
 */
typedef void sbx_stream_done(void *data, jv reply);

/* Owns the connection, and the descriptors given below. At most two of each. */
struct sbx_stream *sbx_stream_new(struct sbx_conn *conn, enum sbx_side side, sbx_stream_done *done,
				  void *data);
void sbx_stream_source(struct sbx_stream *stream, enum sbx_channel channel, int fd);
void sbx_stream_sink(struct sbx_stream *stream, enum sbx_channel channel, int fd);
/* A socket as both: a source for the one channel, and a sink for the other. */
void sbx_stream_socket(struct sbx_stream *stream, int fd, enum sbx_channel sends,
		       enum sbx_channel receives);

/* Sends what the sources hold now, then the reply, which it consumes. There is no callback. */
void sbx_stream_end(struct sbx_stream *stream, jv reply);
/* Ends by itself, in success, once every source and sink has closed. */
void sbx_stream_end_when_idle(struct sbx_stream *stream);
/* Has the stream give up when a sink cannot be written, with errno at *cause. */
void sbx_stream_need_sinks(struct sbx_stream *stream, int *cause);
void sbx_stream_close(struct sbx_stream *stream);

/* Reads a descriptor to its end for nobody, so that a writer that lives on gets no SIGPIPE. */
void sbx_fd_discard(int fd);

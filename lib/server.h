/*
 * The answering side of a connection: lines become requests, which run side by side and are
 * answered in any order. A peer that asks faster than it reads is not read.
 */
#pragma once

#include "lib/call.h"
#include "lib/conn.h"
#include "lib/loop.h"

struct sbx_request {
	LIST_ENTRY(sbx_request) link;
	/* NULL once the peer has gone. */
	struct sbx_session *session;
	/* The line as it came; after sbx_request_check(), the checked call. */
	jv call, id;
	size_t size;
	/* Set by sbx_request_check(). The last two are borrowed from the call. */
	const struct sbx_action *action;
	jv args, caller;

	/* Called if the peer goes first. The request must still be answered, then or later. */
	void (*cancel)(struct sbx_request *request);
	void *data;
	/* Sees the reply, or an absent one where a stream follows. It keeps off `cancel`. */
	void (*observe)(void *observer, jv reply);
	void *observer;
};

struct sbx_server {
	size_t line_max;
	/* No call is followed by frames, even if it asks for a stream. */
	bool lines_only;
	void (*request)(struct sbx_request *request, const struct sbx_error *malformed);
	/* All optional. A session that `opened` refuses is told why, and closed. */
	int (*opened)(struct sbx_session *session, int fd, int listener_fd, struct sbx_error *err);
	void (*drained)(struct sbx_session *session);
	void (*closed)(struct sbx_session *session);
};

struct sbx_session {
	const struct sbx_server *server;
	struct sbx_conn *conn;
	LIST_HEAD(, sbx_request) requests;
	size_t count, bytes;
	/* No more is read, and it closes after its last reply. */
	bool ending;
	void *data;
};

void sbx_server_listen(const struct sbx_server *server, int listener_fd);
/* Serves one connection that is open already; STDIN_FILENO is stdin with stdout. */
struct sbx_session *sbx_server_attach(const struct sbx_server *server, int fd);
void sbx_session_end(struct sbx_session *session);

/* Each of these answers, and frees the request. They consume JSON; sbx_reply() returns 0. */
int sbx_reply(struct sbx_request *request, jv result);
void sbx_refuse(struct sbx_request *request, const struct sbx_error *err);
/* With a whole reply; an absent one sends nothing. */
void sbx_answer(struct sbx_request *request, jv reply);
/* Answers a streaming call, and gives up the connection for its frames. */
struct sbx_conn *sbx_answer_stream(struct sbx_request *request, jv reply);

/* A handler fails, and is refused for, or else answers now or later. */
typedef int sbx_handler(struct sbx_request *request, struct sbx_error *err);

/* "tool.action" for a call; a bare word for a line with that "op", which only services send. */
struct sbx_route {
	const char *name;
	sbx_handler *handler;
};

/* Checks a forwarded call against the table of tools. */
int sbx_request_check(struct sbx_request *request, struct sbx_error *err);
/* Hands an op, or a checked call, to its handler. The routes end with { 0 }. */
void sbx_request_dispatch(struct sbx_request *request, const struct sbx_route *routes);

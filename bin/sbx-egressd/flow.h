/* The data path of sbx-egressd: connections, from their accept to their record. */
#pragma once

#include <openssl/ssl.h>

#include "egressd.h"

/* end.c: one socket of a flow, plain or TLS. Readiness is by edges, and remembered here. */

struct end {
	struct flow *flow;
	int fd;
	bool readable, writable, failed;
	/* The peer has sent its last; we have read it; we have sent ours. */
	bool closing, at_end, shut;
	/* Writing to it has failed. */
	bool deaf;
	/* It sends enough for splice() to pay. */
	bool bulk;
	SSL *tls;
	/* Read and not dealt with; to be written, the pipe's content first. */
	struct sbx_buf in, out;
	struct conduit *conduit;
	int64_t received, sent;
};

/* All return 1 for progress, 0 where they must wait, and -1 where the connection is broken. */

int end_open(struct end *end, struct flow *flow, int fd);
void end_close(struct end *end);
/* Reads more into end->in. Finding the end is progress. */
int end_fill(struct end *end);
int end_flush(struct end *end);
bool end_flushed(const struct end *end);
/* Once all is written. */
int end_shut(struct end *end);
/* Moves up to *left bytes, and counts them off. With a mask, through it. */
int end_carry(struct end *from, struct end *to, int64_t *left, struct mask *mask);
/* Takes `tls` over the socket and what is in end->in. The handshake gives 1 once it is done. */
void end_secure(struct end *end, SSL *tls);
int end_handshake(struct end *end);

/* reactor.c: edge-triggered events for flows, which libuv's polls would triple in system calls. */

int reactor_add(struct end *end);
/* Runs its phases until it must wait. */
void reactor_run(struct flow *flow);
/* Runs it again after the others have had a turn; or, if it is over its rate, in a moment. */
void reactor_again(struct flow *flow, bool throttled);
/* Frees it once no event can name it any more. */
void reactor_retire(struct flow *flow);

/* flow.c */

/* Does what it can; the same results as above. */
typedef int flow_phase(struct flow *flow);

/* How a refusal can be put to the client. */
enum tongue { TONGUE_UNKNOWN, TONGUE_HTTP, TONGUE_TLS, TONGUE_NONE };

struct flow {
	LIST_ENTRY(flow) link;
	TAILQ_ENTRY(flow) turn;
	struct turns *queue;
	/* NULL once it is closed. */
	flow_phase *phase;
	struct end client, server;
	struct source *source;
	/* Of a stand-alone proxy: each request brings its token. */
	const struct listener *listener;

	/* What the next record is about: NULL until a request names it. */
	char *host;
	int port;
	/* The one that we connected to, unless an upstream proxy chose it. */
	struct sbx_net address;
	int64_t started_ms, latency_ms;
	/* The client chose its target once and for all: by connecting to it, or by CONNECT. */
	bool pinned;
	/* The server's end is an upstream proxy that takes requests in absolute form. */
	bool forwarding;

	enum tongue tongue;
	int64_t deadline_ms;
	enum reason late;
	/* Each only while it is needed. */
	struct dial *dial;
	struct exchange *exchange;
	struct mask *mask;
	char *excuse;
	enum reason refusal;
};

/* Owns fd. */
struct flow *flow_new(int fd, struct source *source, const struct listener *listener,
		      flow_phase *phase);
void flow_bind(struct flow *flow, struct source *source);
/* Names the target, for the record. */
void flow_name(struct flow *flow, const char *host, int port);
/* The same, and refuses it unless the source may go there now. Returns 1 if it refused. */
int flow_aim(struct flow *flow, const char *host, int port);
/* "HOST:PORT", or without the port if it is the usual one. Allocates. */
char *flow_authority(const struct flow *flow, int usual_port);
/* What a client says inside its connection must be where that leads. Refuses it otherwise. */
int flow_confirm(struct flow *flow, const char *host, enum reason mismatch);
/* `late` is also which timeout applies. */
void flow_expect(struct flow *flow, enum reason late);
/* Records the connection to the server, and closes that. The client's stays. */
void flow_conclude(struct flow *flow, enum reason reason);
/* Records it, tells the client why, and ends the flow. Returns 1: the phase has changed. */
SBX_PRINTF(3) int flow_refuse(struct flow *flow, enum reason reason, const char *format, ...);
/* Returns 0. */
int flow_close(struct flow *flow, enum reason reason);
/* How much it may move now, which it then pays for. At 0 it has been set to run again. */
int64_t flow_allowance(struct flow *flow);

bool flows_draining(void);

/* farewell.c */

flow_phase farewell;
/* Without a message it only sends what is queued, and closes. */
void farewell_start(struct flow *flow, enum reason reason, const char *message);
/* Its deadline has come. */
void farewell_hurry(struct flow *flow);
/* A whole response, into the client's output. */
void farewell_http(struct flow *flow, enum reason reason, const char *message, bool closing);

/* dial.c */

/* Resolves, checks and connects, and then goes on with `next`. `plain_http` is all it will carry.
 */
int dial_start(struct flow *flow, bool plain_http, flow_phase *next);
/* Gives up on the address that is being tried, if there is another. */
bool dial_next(struct flow *flow);
void dial_free(struct flow *flow);

/* tunnel.c */

/* For a connection that was caught on its way to that address. */
void tunnel_captured(struct flow *flow, uint32_t address, int port);
/* Looks at the first bytes, and then carries the rest. */
flow_phase tunnel_open, tunnel_carry;

/* proxy.c and exchange.c: HTTP. */

flow_phase proxy_greet, proxy_request, exchange_start;
/* Refuses a request that has named no target yet. */
int proxy_refuse_head(struct flow *flow, enum reason reason, const char *message);
/* The client has sent its last and awaits its response, or has gone; the server has not been told.
 */
bool exchange_forsaken(const struct flow *flow);
/* Part of a request has come. */
bool exchange_begun(const struct flow *flow);
/* False only for HEAD. */
bool exchange_wants_body(const struct flow *flow);
void exchange_free(struct flow *flow);

/* hello.c */

/* Finds the server's name in a TLS ClientHello: 1, with "" if it has none; 0 if more must come. */
int hello_parse(const char *bytes, size_t size, char host[SBX_HOST_SIZE], struct sbx_error *err);

/* intercept.c */

flow_phase intercept_start;

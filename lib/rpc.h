/* The calling side of a connection: sends lines with ids of its own, and matches the replies. */
#pragma once

#include "lib/conn.h"
#include "lib/loop.h"

/* Called once for each call. The reply is borrowed, and absent where the connection broke. */
typedef void sbx_rpc_done(void *data, jv reply);

/* Embedded in its owner. The zero value is not connected. */
struct sbx_rpc {
	struct sbx_conn *conn;
	TAILQ_HEAD(, sbx_rpc_call) calls;
	int64_t last_id;
	struct sbx_timer silence;
	/* Gives up on a peer that owes replies and sends none for this long. 0 is never. */
	int64_t patience_ms;
	/* Both optional. `lost` comes last, and may free the rpc. */
	sbx_callback *lost, *drained;
	void *data;
};

void sbx_rpc_open(struct sbx_rpc *rpc, int fd);
/* Connects to a service, starting it if need be, unless it is connected already. */
int sbx_rpc_reach(struct sbx_rpc *rpc, const char *service, struct sbx_error *err);
/* Consumes the call. Never calls back before it returns. `done` may free an rpc without `lost`. */
void sbx_rpc_send(struct sbx_rpc *rpc, jv call, sbx_rpc_done *done, void *data);
/* Both of the above. Where the service cannot be reached, `done` hears why, and at once. */
void sbx_rpc_ask_service(struct sbx_rpc *rpc, const char *service, jv call, sbx_rpc_done *done,
			 void *data);
/* In `done` of a streaming call: takes the connection for its frames. */
struct sbx_conn *sbx_rpc_detach(struct sbx_rpc *rpc);
/* Carries the connection of an rpc that awaits no reply over to one that has none. */
void sbx_rpc_move(struct sbx_rpc *to, struct sbx_rpc *from);
/* Each call that is left hears of it; `lost` does not. */
void sbx_rpc_close(struct sbx_rpc *rpc);
/* For programs that do one thing at a time: runs the loop until the reply, and returns it. */
jv sbx_rpc_ask(struct sbx_rpc *rpc, jv call);

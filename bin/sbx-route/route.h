/* What the parts of sbx-route share. */
#pragma once

#include "lib/id.h"
#include "lib/rpc.h"
#include "lib/service/service.h"

/* watch.c: tokens that die while their calls run. */

struct token_watch {
	struct sbx_timer timer;
	struct inquiry *inquiry;
	int64_t expires_ms;
	int unconfirmed;
	jv credentials;
	void (*lapsed)(void *data, const struct sbx_error *err);
	void *data;
};

/* Does nothing for a caller without a token. Borrows the credentials until it is stopped. */
void token_watch_start(struct token_watch *watch, jv credentials, jv caller,
		       void (*lapsed)(void *data, const struct sbx_error *err), void *data);
void token_watch_stop(struct token_watch *watch);

/* grant.c: decisions that stand for a moment. */

struct client;
struct call;

struct grant {
	const struct sbx_action *action;
	char computer_id[SBX_UUID_SIZE];
	uint64_t epoch;
	int64_t until_ms;
};

/* Changes whenever a decision could have. */
uint64_t grants_epoch(void);
void grants_withdraw(void);
void grant_keep(struct client *client, const struct call *call, jv decision);
bool grant_covers(struct client *client, const struct call *call);

#define PATIENCE_MS SBX_SECONDS(5)

/* client.c: a connection to the service. */

struct client {
	struct sbx_session *session;
	/* Who is calling, as sbx-authz wants it: peer, token, taskId. */
	jv credentials;
	bool greeted, allow_local;
	/* Its grants, the caller that they were for, and how many calls await a decision. */
	struct grant grants[16];
	jv caller;
	int undecided;
	LIST_HEAD(, link) links;
	/* Calls that the client runs on its own machine, until it says how they went. */
	LIST_HEAD(, call) local_calls;
	int local_count;
	struct token_watch watch;
	/* Why its running calls were last cut off. */
	struct sbx_error lapse;
};

extern const struct sbx_server client_server;

/* From now on, if its token dies, its running calls are ended. */
void client_watch(struct client *client, jv caller);

/* call.c: one call on its way. */

/* `refusal` is NULL once the record is committed. */
typedef void record_done(struct call *call, const struct sbx_error *refusal);

struct call {
	/* Among its client's local calls, and among those whose record is on its way. */
	LIST_ENTRY(call) link;
	STAILQ_ENTRY(call) unrecorded;
	record_done *recorded;
	/* Until it is answered. */
	struct sbx_request *request;
	/* Absent or NULL as far as the call could not be understood. */
	const struct sbx_action *action;
	jv json, computer, caller;
	/* Borrowed from `json`. */
	const char *computer_id;
	bool streams;
	/* The first of the refusals that apply, or SBX_OK. */
	struct sbx_error refusal;
	/* Once it has been sent. */
	struct link *via;
	char id[SBX_UUID_SIZE];
	int64_t started_ms;
	/* As it was before its decision was asked for. */
	uint64_t epoch;
};

/* What a client may be told of a reply: a computer speaks only for itself. */
jv call_reply(const struct call *call, jv received, size_t size);
void call_begin(struct sbx_request *request, const struct sbx_error *malformed);
/* An error reply that names the call's tool and action. */
jv call_refusal(const struct call *call, const struct sbx_error *err);
/* Records how it went, and frees it. An absent reply is an unknown outcome. */
void call_end(struct call *call, jv reply);

/* target.c: the computer that a call names. */

/* Sets *computer if there is one, even where its state refuses the call. */
int target_find(const struct sbx_action *action, const char *id, bool allow_local, jv *computer,
		struct sbx_error *err);

int target_offline(const char *id, const char *state, struct sbx_error *err);

/* authz.c: the connection to sbx-authz. */
/* Consumes the question. `done` may run before this returns. */
void authz_ask(jv question, sbx_rpc_done *done, void *data);

/* record.c: what the audit is told. */

/* `done` may run before this returns. */
void record_call(struct call *call, record_done *done);
/* An outcome goes with the next call's record, or within moments. */
void record_outcome(const struct call *call, jv reply);
void record_flush(void);

/* link.c: a client's own connection to one computer or service. */

struct link {
	LIST_ENTRY(link) link;
	struct sbx_rpc rpc;
	char peer[SBX_UUID_SIZE];
};

struct link *link_get(struct client *client, const struct call *call, struct sbx_error *err);
/* Stops reading computers and services while the client is not reading us. */
void links_throttle(struct client *client, bool held);
/* Hanging up cancels the calls that are running. */
void links_close(struct client *client);

/* relay.c: a stream between a client and the other end. */

/* Owns all of them. */
void relay_start(struct call *call, jv credentials, struct sbx_conn *near, struct sbx_conn *far);

/* The commands. */

int filter_run(const struct sbx_invocation *invocation, struct sbx_error *err);

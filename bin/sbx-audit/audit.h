/* What the parts of sbx-audit share. */
#pragma once

#include "lib/service/db.h"
#include "lib/service/digest.h"
#include "lib/service/service.h"

/* store.c: the chain. A record's hash is SHA-256 of the hash before it and its own text. */

struct chain_end {
	int64_t seq;
	char hash[SBX_DIGEST_SIZE];
};

extern struct sbx_db *store;
/* The newest committed record. */
extern struct chain_end store_head;

int store_open(struct sbx_error *err);
/* Takes a JSON object, as text. All that come in one turn of the loop are committed together. */
void store_add(const char *record, size_t size);
/* For a record of what has happened already: if the commit fails, it goes with the next. */
void store_add_lasting(const char *record, size_t size);
/* The same, and consumes it. */
void store_add_json(jv record);
void store_commit(void);
/* Within a transaction of the caller's, which ends with store_end(). */
int store_insert(const char *record, size_t size, struct sbx_error *err);
int store_end(int status, struct sbx_error *err);
/* What the oldest kept record follows. */
int store_anchor(struct chain_end *anchor, struct sbx_error *err);
void store_stop(void);

/* intake.c: the router's records. */

sbx_handler intake_open;
/* Acknowledges all that has been taken in, or if `failure` is set, refuses it. */
void intake_settle(const struct sbx_error *failure);

/* meter.c: how much each account but the operator may write. */

/*
 * `reason` is that of a refusal, or NULL. Returns 1 if the record is to be kept, 0 if it was only
 * counted, and -1 past the quota.
 */
int meter_admit(const char *account, const char *reason, size_t size, struct sbx_error *err);
/* Records the counts of merged refusals now. */
void meter_flush(void);

/* query.c */

struct query {
	/* The last record that has been looked at, and the last that will be. */
	int64_t cursor, end;
	/* Any of: account, taskId, computerId, computers, since. */
	jv filter;
};

/* Looks at a bounded number of records, and adds those that match as JSON lines. */
int query_step(struct query *query, struct sbx_buf *lines, struct sbx_error *err);
sbx_handler audit_list;
/* Wakes those who follow. */
void query_notify(void);

/* verify.c */

sbx_handler audit_verify;
bool verify_running(void);

/* retain.c */

void retain_start(void);

/* sinks.c */

/* Sees that the sinks get what is new, soon. */
void sinks_notify(void);
/* The newest record that every sink has taken. */
int64_t sinks_delivered(void);
void sinks_stop(void);

/* The commands. */

int list_run(const struct sbx_invocation *invocation, struct sbx_error *err);

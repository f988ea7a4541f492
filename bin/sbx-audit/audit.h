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
/* Consumes a record. All that are added in one turn of the loop are committed together. */
void store_add(jv record);
/* Answers with the result, which it consumes, once what has been added is committed. */
void store_acknowledge(struct sbx_request *request, jv result);
void store_commit(void);
/* Within a transaction of the caller's, which ends with store_end(). */
int store_insert(jv record, struct sbx_error *err);
int store_end(int status, struct sbx_error *err);
/* What the oldest kept record follows. */
int store_anchor(struct chain_end *anchor, struct sbx_error *err);
void store_stop(void);

/* meter.c: how much each account but the operator may write. */

/* Returns 1 if the record is to be kept, 0 if it was only counted, and -1 past the quota. */
int meter_admit(jv record, struct sbx_error *err);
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

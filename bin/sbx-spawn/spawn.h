/* What the parts of sbx-spawn share. */
#pragma once

#include "lib/id.h"
#include "lib/rpc.h"
#include "lib/service/db.h"
#include "lib/service/service.h"

/* registry.c: the database, which is the record of what should exist. */

extern struct sbx_db *registry;

int registry_open(struct sbx_error *err);
/* Refuses with computer_not_found. */
int registry_describe(const char *id, jv *description, struct sbx_error *err);
int registry_set_state(const char *id, const char *state, struct sbx_error *err);
sbx_handler computer_list, computer_show;

/* computer.c: those of which something may exist on the host. */

struct waiter {
	SLIST_ENTRY(waiter) link;
	struct sbx_request *request;
};

SLIST_HEAD(waiters, waiter);

struct computer {
	LIST_ENTRY(computer) link;
	char id[SBX_UUID_SIZE];
	char *provider, *owner;
	/* A small number that no other has, for the provider to pick user ids by. */
	int slot;
	/* Counts towards its owner's quotas. */
	bool metered;
	/* As last measured: what its files take, and whether its owner's take too much. */
	int64_t bytes;
	bool over_quota;
	/* Its provider is at work on it; it is to go; its provider has stopped it. */
	bool busy, doomed, stopped;
	/* To its sbx-devd, while it runs: the end of this is the end of the computer. */
	struct sbx_rpc device;
	/* The process with which an ephemeral computer goes. */
	struct sbx_watch holder;
	struct waiters creators, removers;
	/* sbx-egressd has been given rules or secrets for it. */
	bool opened;
	struct sbx_timer retry, await;
	int64_t retry_ms;
	/* What its create has to say beside the description. */
	jv warning;
};

extern LIST_HEAD(computers, computer) computers;

/* With a slot of -1, takes a free one. */
struct computer *computer_new(const char *id, const char *provider, const char *owner, int slot);
struct computer *computer_find(const char *id);
void computer_free(struct computer *computer);
/* Watches a running computer, and the process of that mark if there is one. */
int computer_adopt(struct computer *computer, const char *holder, struct sbx_error *err);
/* Marks it destroyed, and has its provider remove it. May free it. */
int computer_destroy(struct computer *computer, struct sbx_error *err);
/* Brings the host in line with the database. */
int computers_reconcile(struct sbx_error *err);
void waiters_add(struct waiters *waiters, struct sbx_request *request);
/* Consumes the reply. */
void waiters_answer(struct waiters *waiters, jv reply);
sbx_handler computer_remove, computers_stop;

/* create.c */

sbx_handler computer_create;

/* template.c */

/* Borrows the template. *warning is set where its file is broken and the last good one is used. */
int template_find(const char *name, jv *template, jv *warning, struct sbx_error *err);
int templates_check(struct sbx_error *err);

/* provider.c */

/* Consumes the request. `done` always gets a reply, and may run before this returns. */
void provider_ask(const char *provider, jv request, sbx_rpc_done *done, void *data);

/* egress.c */

/* Consumes the request. `done` may run before this returns. */
void egress_ask(jv request, sbx_rpc_done *done, void *data);
/* The request that gives a new computer its rules and secrets; absent if it has none. */
jv egress_opening(const char *id, jv template, jv args);
/* Has a running computer say when it has traffic and sbx-egressd is not taking it. */
void egress_await(void *computer);

/* disk.c */

/* Sees to it that metered computers are measured while there are any. */
void disk_watch(void);
bool disk_over_quota(const char *account);

/* commands.c */

int create_run(const struct sbx_invocation *invocation, struct sbx_error *err);
int list_run(const struct sbx_invocation *invocation, struct sbx_error *err);
int show_run(const struct sbx_invocation *invocation, struct sbx_error *err);
int remove_run(const struct sbx_invocation *invocation, struct sbx_error *err);

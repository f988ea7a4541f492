/* What the parts of sbx-spawn share. */
#pragma once

#include "lib/id.h"
#include "lib/rpc.h"
#include "lib/service/db.h"
#include "lib/service/service.h"

/* registry.c: the database, which is the record of what should exist. */

extern struct sbx_db *registry;

int registry_open(struct sbx_error *err);
int registry_write(jv row, struct sbx_error *err);
sbx_handler computer_list, computer_show;

/* SQLite has no booleans. */
static inline bool row_flag(jv row, const char *column)
{
	return sbx_json_integer(row, column, 0);
}

static inline jv row_of_flag(bool flag)
{
	return jv_number(flag);
}

/* describe.c: a row as callers see it. */

/* Absent where the caller's token does not reach it. */
jv describe(jv row, jv caller);
/* Brings a row's conditions in line with its state and reason. */
void conditions_update(jv *row);

/* computer.c: those of which something may exist on the host. */

struct task;

struct computer {
	LIST_ENTRY(computer) link;
	char id[SBX_UUID_SIZE];
	char *provider;
	/* As in the database. Its "plan" is what the provider is asked for at each start. */
	jv row;
	/* A small number that no other has, for the provider to pick user ids by. */
	int slot;
	/* The first is running. */
	STAILQ_HEAD(, task) tasks;
	/* To its sbx-devd, while it runs: the end of this is the end of the computer. */
	struct sbx_rpc device;
	/* The process with which an ephemeral computer goes. */
	struct sbx_watch holder;
	struct sbx_timer retry, await, expiry, patience;
	int64_t retry_ms;
	/* How many times it has been asked whether it is idle, and has not answered. */
	int idle_questions;
	/* What its files took when last measured. */
	int64_t bytes;
	/* While it waits in a pool, or starts in order to. */
	struct pool *pool;
	TAILQ_ENTRY(computer) member;
};

extern LIST_HEAD(computers, computer) computers;

/* Consumes the row of one that is in the database. */
struct computer *computer_load(jv row);
/* Gives the row an id, a slot and the state "starting", and writes it down. Borrows it. */
struct computer *computer_new(jv row, struct sbx_error *err);
struct computer *computer_find(const char *id);
/* The one that a call names. Refuses one that is destroyed, or that nobody has claimed. */
struct computer *computer_of(const struct sbx_request *request, struct sbx_error *err);
void computer_free(struct computer *computer);

bool computer_is(const struct computer *computer, const char *state);
const char *computer_owner(const struct computer *computer);
/* A member of its plan, borrowed. */
jv computer_planned(const struct computer *computer, const char *member);
/* Consumes the changes, in which null removes. They are all written and made, or none is. */
int computer_save(struct computer *computer, jv changes, struct sbx_error *err);
/* The same, with a state and the reason for it. `changes` may be absent. */
int computer_become(struct computer *computer, const char *state, const char *reason, jv changes,
		    struct sbx_error *err);

/* task.c: changes to a computer, one at a time and step by step. */

enum { STEP_DONE, STEP_WAITS };

/* Fails, is done, or has handed task_replied to a call that will answer. */
typedef int task_step(struct task *task, struct sbx_error *err);

struct recipe {
	/* They end with NULL. */
	task_step *const *steps;
	/* Optional: puts things right after a step has failed. */
	void (*failed)(struct task *task, const struct sbx_error *err);
	/* It runs on a computer that is destroyed, and when it succeeds that is freed. */
	bool last;
};

#define STEPS(...) ((task_step *const[]){ __VA_ARGS__, NULL })

struct task {
	STAILQ_ENTRY(task) link;
	struct computer *computer;
	const struct recipe *recipe;
	task_step *const *next;
	/* Its own data, and the result of the call that it last waited for. */
	jv args, heard;
	/* Its result, if that is not the computer's description. */
	jv result;
	struct sbx_error fault;
	bool over;
	struct sbx_deferred turn;
	SLIST_HEAD(, listener) listeners;
};

/* Consumes args. It never runs before this returns. */
struct task *task_queue(struct computer *computer, const struct recipe *recipe, jv args);
void task_listen(struct task *task, sbx_rpc_done *done, void *data);
/* Has its outcome answer the request. Returns 0. */
int task_answer(struct task *task, struct sbx_request *request);
/* Queues it for the computer that a call names, with the call's arguments, and has it answer. */
int task_request(struct sbx_request *request, const struct recipe *recipe, struct sbx_error *err);
/* The first takes a task, and the second a request, which it answers. */
sbx_rpc_done task_replied, request_replied;
/* For a step: there is nothing more to do. */
int task_skip(struct task *task);
/* For a step: each consumes the request, and adds the op and the computerId. */
int task_ask_provider(struct task *task, const char *op, jv request);
int task_ask_egress(struct task *task, const char *op, jv request);
/* With "regardless" among the args, a failure is none. Past `patience_ms` it is cut off. */
int task_ask_device(struct task *task, jv request, int64_t patience_ms, struct sbx_error *err);
/* If it waits for that now: sends this after, and has only this much patience left. */
void task_hurry_device(struct task *task, jv request, int64_t patience_ms);

/* watch.c: what happens to a running computer unasked. */

int watch_device(struct computer *computer, struct sbx_error *err);
/* Fails if the row's holder has ended already. */
int watch_holder(struct computer *computer, struct sbx_error *err);
/* Its main command, for one that has just begun to run or that we have just found running. */
task_step watch_record_command;
void watch_command(struct computer *computer);
/* Its idle timeout and its expiry, whenever they or its state may have changed. */
void watch_lifetime(struct computer *computer);
/* Its sbx-devd is gone. */
sbx_callback watch_crashed;
void watch_end(struct computer *computer);
/* A call that runs one of a template's commands. */
jv lifecycle_call(const struct computer *computer, const char *key, const char *command,
		  int64_t timeout_ms);
/* How such a call's command ended, in words. */
char *lifecycle_ending(jv result);

/* lifetime.c: when a computer is to end. */

/* What a template says, as the arguments of a call would. */
jv lifetime_of_template(jv template);
/* Lays a call's arguments over *life. */
int lifetime_change(jv *life, jv args, struct sbx_error *err);
/* Refuses arguments that would change a life which the operator has fixed. */
int lifetime_check_free(jv life, jv args, jv caller, struct sbx_error *err);
/* The time of its expiry, or 0; and why, and whether it is then removed. */
int64_t lifetime_deadline(jv row, const char **reason, bool *deletes);
void lifetime_describe(jv life, jv *description);
sbx_handler computer_update;

/* lifecycle.c */

extern const struct recipe pausing, resuming, stopping, tidying;

/* Fails with a conflict: it is not in the state that it would have to be in. */
int computer_refuse_state(const struct computer *computer, const char *wanted,
			  struct sbx_error *err);
/* Marks it destroyed, and has it removed. Returns the task that does that, or NULL. */
struct task *computer_destroy(struct computer *computer, const char *reason, struct sbx_error *err);
/* The same where nobody waits. */
void computer_discard(struct computer *computer, const char *reason);
/* For "Delete" and rm: lets its calls end first. Answers the request, if there is one. */
void computer_retire(struct computer *computer, const char *reason, jv args,
		     struct sbx_request *request);
sbx_handler computer_pause, computer_resume, computer_stop, computer_remove, computers_stop;

/* reconcile.c */

/* Brings the host in line with the database. */
int computers_reconcile(struct sbx_error *err);
/* Names this boot of the host. */
jv boot_name(void);

/* order.c: what is to be made. */

struct order {
	/* Borrowed. `args` and `caller` are absent for a pool's computer. */
	jv args, caller;
	const char *template_name, *account;
	/* The rest is filled in. `row` has all that follows from the template and the arguments. */
	jv template, row;
	/* The arguments of the task that starts it. */
	jv errand;
	/* An image that is missing, and whose it is to be. */
	jv wanted;
	/* Keeps the image's layers until the row is written. */
	int lock_fd;
};

#define ORDER(name, ...) SBX_AUTO(order_free) struct order name = { __VA_ARGS__, .lock_fd = -1 }

int order_settle(struct order *order, struct sbx_error *err);
void order_free(struct order *order);
/* Narrows a plan to a token's ceiling. */
void order_narrow(jv *plan, jv ceiling);

/* bounds.c: what a claim may ask. */

int labels_check(jv labels, struct sbx_error *err);
/* Whether the caller may use that template at all. */
int template_permitted(jv caller, const char *name, struct sbx_error *err);
int bounds_check(const struct order *order, struct sbx_error *err);
/* Whether the caller has room for one more computer of that name, which may be NULL. */
int room_check(jv caller, const char *name, struct sbx_error *err);
/* How many more computers an account may have. */
int64_t room_left(const char *account, bool with_pooled);

/* create.c */

sbx_handler computer_create;
/* The members of a row that say who asked for it, and how. */
jv claim_of(const struct sbx_request *request);
/* Returns 1 if the key has made a computer, or is making one; `done` then hears of that. */
int claim_repeat(jv call, sbx_rpc_done *done, void *data, struct sbx_error *err);

/* boot.c */

extern const struct recipe creating, adopting;
sbx_handler computer_start;
int64_t clock_us(void);

/* snapshot.c */

/* Clears what a copy that was cut short has left. */
extern const struct recipe uncopying;
sbx_handler computer_snapshot, computer_fork;

/* pool.c */

struct pool {
	LIST_ENTRY(pool) link;
	/* Its settings. The owner of one that is for all is "". */
	jv row;
	/* Oldest first. */
	TAILQ_HEAD(, computer) members;
	/* The times of recent claims, as int64_t. */
	struct sbx_buf claims;
	struct sbx_timer turn, rest;
	int64_t rest_ms;
	/* Its turn is soon; it waits after a failure; its image is on its way. */
	bool due, resting, pulling;
	/* Why it cannot fill. */
	jv error;
};

extern LIST_HEAD(pools, pool) pools;

int pools_load(struct sbx_error *err);
/* With `usable`, the account's own or else one that is for all. */
struct pool *pool_find(const char *owner, const char *name, bool usable);
int pool_check_template(jv row, jv template, struct sbx_error *err);
/* Makes the default pool, unless there is one of that name. */
void pool_ensure_default(void);
sbx_handler pool_set, pool_list, pool_remove;

/* warm.c: the computers in pools. */

void pool_join(struct pool *pool, struct computer *computer);
void pool_leave(struct computer *computer);
/* One of its computers has crashed. */
void pool_lose(struct computer *member);
int64_t pool_target(struct pool *pool);
/* Each makes the pool what it should be: now; now, even after a failure; or soon. */
void pool_review(struct pool *pool);
void pool_refresh(struct pool *pool);
void pool_tend(struct pool *pool);
void pools_tend(void);
/* An account has room again. */
void pools_tend_own(const char *owner);
/* Until the next claim. */
void pools_halt(void);
/* Counts a claim, and gives a computer that fits it, or NULL. `named` may be NULL. */
struct computer *pools_offer(const struct order *order, struct pool *named);

/* volume.c */

int volumes_enter(jv plan, struct sbx_error *err);
sbx_handler volume_list, volume_remove;

/* events.c */

void events_tell(jv row);
sbx_handler computer_events;

/* audit.c */

/* Records what no call asked for. Consumes args. `done`, if any, hears of the commit. */
void audit_record(const struct computer *computer, const char *action, const char *reason, jv args,
		  sbx_rpc_done *done, void *data);

/* template.c */

/* The caller's own. *warning is set where its file is broken and the last good one is used. */
int template_find(const char *name, jv *template, jv *warning, struct sbx_error *err);
int templates_check(struct sbx_error *err);
/* From now on, pools hear of every change to a template's file. */
void templates_watch(void);

/* provider.c */

/* Consumes the request. `done` always gets a reply, and may run before this returns. */
void provider_ask(const char *provider, jv request, sbx_rpc_done *done, void *data);
/* The same for sbx-image. */
void image_ask(jv request, sbx_rpc_done *done, void *data);

/* egress.c */

/* Consumes the request. `done` may run before this returns. */
void egress_ask(jv request, sbx_rpc_done *done, void *data);
/* What gives a new computer its rules and secrets; absent if it has none. */
jv egress_opening(jv template, jv args);
/* Has a running computer say when it has traffic and sbx-egressd is not taking it. */
void egress_await(void *computer);

/* disk.c */

/* Sees to it that this computer is measured, if it needs to be. */
void disk_watch(const struct computer *computer);
bool disk_over_quota(const char *account);

/* commands.c */

typedef int command_run(const struct sbx_invocation *invocation, struct sbx_error *err);

command_run create_run, list_run, show_run, events_run, pause_run, resume_run, stop_run, start_run,
	update_run, remove_run, snapshot_run, fork_run, pool_set_run, pool_list_run,
	pool_remove_run, volume_list_run, volume_remove_run;

/* changes.c */

sbx_handler computer_changes;
command_run diff_run, apply_run;

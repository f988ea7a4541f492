/* What the parts of sbx-authz share. */
#pragma once

#include "lib/service/service.h"

/*
 * A caller is an object: account, taskId, pid, and either operator, or for a token its tokenId, its
 * ceiling, and its chain: the ids of its ancestors and its own.
 */

/* tokens.c */

int tokens_open(struct sbx_error *err);
/* Sets *caller even where it fails, as far as it is known, for the record. */
int tokens_authenticate(jv credentials, jv *caller, struct sbx_error *err);
sbx_handler token_create, token_list, token_revoke;

/* ceiling.c: what a caller may do, and may pass on. */

/* Capabilities of computers, and the rights to create, manage and operate. */
unsigned ceiling_rights(jv caller);
/* Refuses the arguments of computer.create or token.create that go past the caller's ceiling. */
int ceiling_check(const struct sbx_action *action, jv caller, jv args, struct sbx_error *err);
/* The ceiling of a new token, from arguments that have passed. */
jv ceiling_derive(jv caller, jv args);

/* reach.c */

/* Refuses the rules, secrets and private networks among args that are not the caller's to give. */
int reach_check(jv caller, jv args, struct sbx_error *err);

/* policy.c: the operator's jq program. */

/* With NULL, etc/policy.jq, which need not exist. */
void policy_use(const char *path);
/* Takes up the file if it has changed, and fails while it is at fault. */
int policy_refresh(struct sbx_error *err);
bool policy_present(void);
int policy_judge(jv input, struct sbx_error *err);

/* judge.c: the process in which the program runs. */

/* Answers for the compiling, then for each input on fd: a reply each. Never returns. */
_Noreturn void judge_serve(int fd, const char *program, int64_t deadline_ms);

/* decide.c */

/* `computer` is absent for an action without one. */
int decide(const struct sbx_action *action, jv call, jv caller, jv computer, struct sbx_error *err);

/* The commands. */

int check_run(const struct sbx_invocation *invocation, struct sbx_error *err);

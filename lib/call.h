/* The shapes of calls and replies. */
#pragma once

#include "lib/tools.h"

/*
 * Checks a call against the table, and gives it back in its one spelling: with args,
 * and with a computerId that is trimmed, lower-case and absent if blank. Only a call that
 * the router has `forwarded` may carry a caller. *action is set as soon as it is known.
 */
int sbx_call_check(jv raw, bool forwarded, const struct sbx_action **action, jv *call,
		   struct sbx_error *err);
/* That spelling of a computerId. Borrows it. */
jv sbx_target_spell(jv given);
/* Consumes args. computer_id may be NULL. */
jv sbx_call_make(const char *tool, const char *action, const char *computer_id, jv args);
/* A copy without the arguments that are secret. */
jv sbx_call_public(jv call);
/* A forwarded call's key with its account and task, or NULL; and what a repeat must match. */
char *sbx_call_key(jv call);
uint64_t sbx_call_fingerprint(jv call);
/* Refuses a call whose handles are missing, or were made for someone or somewhere else. */
int sbx_call_check_handles(const struct sbx_action *action, jv call, struct sbx_error *err);
/* Refuses unless `available` holds all of `required`. `holder` says whose they are. */
int sbx_capabilities_check(unsigned required, unsigned available, const char *holder,
			   struct sbx_error *err);
/* Whether a caller's token, if it has one, reaches a computer: `madeBy` lists its makers. */
bool sbx_caller_reaches(jv caller, jv computer);

jv sbx_error_to_json(const struct sbx_error *err);
void sbx_error_from_json(struct sbx_error *err, jv json);

/* Consumes the result. */
jv sbx_reply_ok(jv result);
jv sbx_reply_error(const struct sbx_error *err);
/* Borrows the result from any reply; an absent one is outcome_unknown. */
int sbx_reply_open(jv reply, jv *result, struct sbx_error *err);

/* The members of a result that say how a command ended, and which the audit keeps. */
#define SBX_ENDING_KEYS "exitCode", "timedOut", "oomKilled", "pidsExhausted", "diskFull"

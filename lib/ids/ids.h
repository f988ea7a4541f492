/* The host's user ids that computers run as, and that stored files belong to. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

/* Id N inside is first + N in our own user namespace. Groups have the same numbers. */
struct sbx_ids {
	uid_t first, count;
	/* Who makes the computer's user namespace, and so is charged for its processes. */
	uid_t maker;
};

/* An ordinary user enters a user namespace here, and is root from then on. */
int sbx_ids_prepare(struct sbx_error *err);
/* Whether each computer has a range of its own, as under root; and whether all have one id. */
bool sbx_ids_apart(void);
bool sbx_ids_single(void);
/* Those of layers and volumes, which many computers see. */
struct sbx_ids sbx_ids_stored(void);
/*
 * An ordinary user cannot shift the ids of a mount. So its computer that `shares` files with the
 * store or the host runs as the stored ids, whose root is the user.
 */
int sbx_ids_for_slot(int slot, bool shares, struct sbx_ids *ids, struct sbx_error *err);
int sbx_ids_map(pid_t pid, const struct sbx_ids *ids, struct sbx_error *err);
/* Adds what a user can do about a user namespace that is refused, or has no rights. */
int sbx_ids_explain(struct sbx_error *err);

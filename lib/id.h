/* Identifiers: random bytes, UUIDs, and the handles of processes, terminals and tabs. */
#pragma once

#include "lib/json.h"

#define SBX_UUID_SIZE 37
#define SBX_HANDLE_SIZE 35
#define SBX_LOCAL "local"

void sbx_random(void *bytes, size_t size);
/* FNV-1a, going on from an earlier result or from 0. For tables and checks, not for secrets. */
uint64_t sbx_hash(uint64_t hash, const void *bytes, size_t size);

void sbx_uuid_make(char id[SBX_UUID_SIZE]);
/* In either case. */
bool sbx_uuid_valid(const char *text);

/*
 * A handle carries a checksum of its kind ("processId") and of the computer, account and task of
 * the call that made it; a tabId's covers its sessionId too. So the router can refuse a misplaced
 * handle without keeping any. The checksum is no secret: sbx-devd also compares the owner.
 */
void sbx_handle_make(char handle[SBX_HANDLE_SIZE], const char *kind, jv call);
bool sbx_handle_fits(const char *kind, jv call);

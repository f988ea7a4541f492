/* SHA-256, in hexadecimal. */
#pragma once

#include "lib/base.h"

#define SBX_DIGEST_SIZE 65

/* Of `prefix`, a string, followed by the bytes. */
void sbx_digest(char digest[SBX_DIGEST_SIZE], const char *prefix, const char *bytes, size_t size);

/* The same of bytes that come in pieces. */
struct sbx_hasher;

struct sbx_hasher *sbx_hasher_new(void);
void sbx_hasher_add(struct sbx_hasher *hasher, const char *bytes, size_t size);
/* Leaves the hasher as new. */
void sbx_hasher_end(struct sbx_hasher *hasher, char digest[SBX_DIGEST_SIZE]);
void sbx_hasher_free(struct sbx_hasher **hasher);

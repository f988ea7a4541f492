/* SHA-256, in hexadecimal. */
#pragma once

#include "lib/base.h"

#define SBX_DIGEST_SIZE 65

/* Of `prefix`, a string, followed by the bytes. */
void sbx_digest(char digest[SBX_DIGEST_SIZE], const char *prefix, const char *bytes, size_t size);

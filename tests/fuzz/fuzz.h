/*
 * A target takes any bytes and aborts if a property of its parser does not hold for them. libFuzzer
 * calls it, or replay.c does. Its seeds are in NAME.seeds.
 */
#pragma once

#include "lib/id.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Defines the target, with its input as `bytes` and `size`. */
#define FUZZ_TARGET                                                  \
	static void target(const char *bytes, size_t size);          \
	int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) \
	{                                                            \
		target((const char *)data, size);                    \
		return 0;                                            \
	}                                                            \
	static void target(const char *bytes, size_t size)

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

static inline _Noreturn void fuzz_fail(const char *text, const char *file, int line)
{
	fprintf(stderr, "%s:%d: not true: %s\n", file, line, text);
	abort();
}

/* Ways to cut an input. The uneven one depends on the input alone, so a failure comes again. */
enum fuzz_cut { FUZZ_WHOLE, FUZZ_BYTES, FUZZ_UNEVEN, FUZZ_CUTS };

/* The size of the piece that begins at `at`, which is before the end. */
static inline size_t fuzz_piece(enum fuzz_cut cut, const char *bytes, size_t size, size_t at)
{
	size_t piece = cut == FUZZ_WHOLE ? size : 1;

	if (cut == FUZZ_UNEVEN)
		piece += sbx_hash(size + at, bytes + at, 1) % 23;
	return SBX_MIN(piece, size - at);
}

/* A copy with no room to spare, so that a sanitizer sees a read past its end. */
static inline char *fuzz_copy(const char *bytes, size_t size)
{
	char *copy = sbx_alloc(size ?: 1);

	REQUIRE(bytes || !size);
	return size ? memcpy(copy, bytes, size) : copy;
}

static inline bool fuzz_same(const struct sbx_buf *a, const struct sbx_buf *b)
{
	return a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0);
}

/* Takes a line from the input. Allocates. */
static inline char *fuzz_line(const char **bytes, size_t *size)
{
	if (!*size)
		return sbx_strdup("");

	const char *end = memchr(*bytes, '\n', *size);
	size_t length = end ? (size_t)(end - *bytes) : *size;
	char *line = memcpy(sbx_alloc(length + 1), *bytes, length);

	line[length] = '\0';
	*bytes += length + (end != NULL);
	*size -= length + (end != NULL);
	return line;
}

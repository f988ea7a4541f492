/* A unit test is a program that exits 0, and says which checks failed if not. */
#pragma once

#include "lib/base.h"

static int check_failures;

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

static inline void check(bool holds, const char *text, const char *file, int line)
{
	if (!holds)
		fprintf(stderr, "%s:%d: not true: %s\n", file, line, text);
	check_failures += !holds;
}

/* Seeded, so that a failure comes again. */
static inline uint32_t check_random(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(state >> 33);
}

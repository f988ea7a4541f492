/* Unwinds the steps of a change that failed, in reverse order, when its scope ends. */
#pragma once

#include <assert.h>

#include "lib/base.h"

struct sbx_undo {
	size_t count;
	struct {
		void (*undo)(void *data);
		void *data;
	} steps[8];
};

static inline void sbx_undo_push(struct sbx_undo *stack, void (*undo)(void *data), void *data)
{
	assert(stack->count < SBX_COUNT(stack->steps));
	stack->steps[stack->count].undo = undo;
	stack->steps[stack->count++].data = data;
}

static inline void sbx_undo_commit(struct sbx_undo *stack)
{
	stack->count = 0;
}

static inline void sbx_undo_run(struct sbx_undo *stack)
{
	while (stack->count) {
		stack->count--;
		stack->steps[stack->count].undo(stack->steps[stack->count].data);
	}
}

/* SPDX-License-Identifier: MIT */
/* The pool of guarded stacks. */
#ifndef KLOOM_STACK_H
#define KLOOM_STACK_H

#include "userlib/base/record.h"

extern size_t kloom__default_stack_size __attribute__((visibility("hidden")));

void kloom__stacks_init(size_t default_size);
void kloom__stacks_destroy(void);

/* A size of 0 is the default. */
int kloom__stack_get(struct kloom__stack *stack, size_t size);
void kloom__stack_put(const struct kloom__stack *stack);

/* Whether it is just what kloom__stack_get() would give. A size that needs rounding never is. */
static inline bool kloom__stack_suits(const struct kloom__stack *stack, size_t size)
{
	return stack->pool && stack->size == (size ?: kloom__default_stack_size);
}

/* For the manager. Takes the executors' free stacks from them, so that a trim sees those too. */
void kloom__stacks_collect(void);

/* Whether idle stacks hold memory, and a step in giving it back. */
bool kloom__stacks_need_trim(void);
bool kloom__stacks_trim(void);

#endif /* KLOOM_STACK_H */

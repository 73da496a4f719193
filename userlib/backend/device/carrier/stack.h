/* SPDX-License-Identifier: MIT */
/* The pool of guarded stacks. */
#ifndef KLOOM_STACK_H
#define KLOOM_STACK_H

#include "userlib/base/record.h"

/* The pools of the default size, indexed by whether the task has its own thread-local storage. */
extern struct kloom__stacks *kloom__default_stacks[2] __attribute__((visibility("hidden")));

void kloom__stacks_init(size_t default_size);
void kloom__stacks_destroy(void);

/* A size of 0 is the default. Room for the task's own thread-local storage is added to the size. */
int kloom__stack_get(struct kloom__stack *stack, size_t size, bool has_own_tls);
void kloom__stack_put(const struct kloom__stack *stack);

struct kloom__stacks *kloom__stacks_for(size_t size, bool has_own_tls);

/* Whether the stack is of the kind that kloom__stack_get() would give for these arguments. */
static inline bool kloom__stack_suits(const struct kloom__stack *stack, size_t size,
				      bool has_own_tls)
{
	return stack->pool ==
	       (size ? kloom__stacks_for(size, has_own_tls) : kloom__default_stacks[has_own_tls]);
}

/* For the manager, in each round: gives back unused stacks. Call it again while it gives true. */
bool kloom__stacks_trim(void);

/* Whether later rounds would give back more, even if no task runs meanwhile. */
bool kloom__stacks_need_trim(void);

#endif /* KLOOM_STACK_H */

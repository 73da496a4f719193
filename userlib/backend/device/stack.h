/* SPDX-License-Identifier: MIT */
/* The pool of guarded stacks. */
#ifndef KLOOM_STACK_H
#define KLOOM_STACK_H

#include "userlib/base/record.h"

void kloom__stacks_init(size_t default_size);
void kloom__stacks_destroy(void);

/* A size of 0 is the default. */
int kloom__stack_get(struct kloom__stack *stack, size_t size);
void kloom__stack_put(const struct kloom__stack *stack);

/* For the manager. Whether idle stacks hold memory, and a step in giving it back. */
bool kloom__stacks_need_trim(void);
bool kloom__stacks_trim(void);

#endif /* KLOOM_STACK_H */

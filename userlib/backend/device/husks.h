/* SPDX-License-Identifier: MIT */
/* The pool of husks, since a birth and a burial cost twenty times as much as a renewal. */
#ifndef KLOOM_HUSKS_H
#define KLOOM_HUSKS_H

#include "husk.h"
#include "stack.h"

void kloom__husks_init(size_t default_size);
/* False if some are left, for want of a thread. */
bool kloom__husks_destroy(void);

/* Gives the free part of a husk's stack, and one reference. */
int kloom__husks_get(struct kloom__stack *stack, size_t size);
void kloom__husk_put(struct kloom__husk *husk);

/* Of either kind. */
static inline void kloom__device_put_stack(const struct kloom__stack *stack)
{
	if (stack->pool)
		kloom__stack_put(stack);
	else
		kloom__husk_put(kloom__husk_of(stack));
}

/* For the manager, as those of the stacks. */
bool kloom__husks_need_trim(void);
bool kloom__husks_trim(void);

#endif /* KLOOM_HUSKS_H */

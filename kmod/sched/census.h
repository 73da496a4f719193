/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_CENSUS_H
#define _KLOOM_CENSUS_H

#include "sched/executor.h"

#define KLOOM_CREDIT_BATCH 32

/* Keeps a runtime from finishing, until a put. False if it has finished. */
bool kloom_census_get(struct kloom_runtime *runtime);
void kloom_census_put(struct kloom_runtime *runtime, int count);
int kloom_census_finish(struct kloom_runtime *runtime);

/* Tasks that end meanwhile may be counted, but none that lasts is left out. */
unsigned int kloom_census_count(const struct kloom_runtime *runtime);

/* The rest need the executor's lock. */
void kloom_census_set_credit(struct kloom_executor *executor, int credit);

/* For a new task, in a runtime that something else keeps from finishing. */
static __always_inline void kloom_census_add(struct kloom_executor *executor)
{
	WRITE_ONCE(executor->spawns, executor->spawns + 1);
	if (unlikely(--executor->credit < 0))
		kloom_census_set_credit(executor, executor->holder ? KLOOM_CREDIT_BATCH : 0);
}

static __always_inline void kloom_census_remove(struct kloom_executor *executor)
{
	/* Pairs with the acquire in kloom_census_count(). */
	smp_store_release(&executor->ends, executor->ends + 1);
	if (unlikely(++executor->credit > 2 * KLOOM_CREDIT_BATCH || !executor->holder))
		kloom_census_set_credit(executor, executor->holder ? KLOOM_CREDIT_BATCH : 0);
}

#endif /* _KLOOM_CENSUS_H */

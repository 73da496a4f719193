/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_COUNT_H
#define _KLOOM_COUNT_H

#include "sched/executor.h"

#define KLOOM_CREDIT_BATCH 32

/* Keeps a runtime from finishing until kloom_count_put(). Returns false if it has finished. */
bool kloom_count_get(struct kloom_runtime *runtime);
void kloom_count_put(struct kloom_runtime *runtime, int count);
int kloom_count_finish(struct kloom_runtime *runtime);

/* Tasks that end during the call may be counted, but no task that lives throughout is left out. */
unsigned int kloom_count_tasks(const struct kloom_runtime *runtime);

/* The rest need the executor's lock. */
void kloom_count_set_credit(struct kloom_executor *executor, int credit);

/* Counts a new task. The caller must keep the runtime from finishing meanwhile. */
static __always_inline void kloom_count_spawn(struct kloom_executor *executor)
{
	WRITE_ONCE(executor->spawns, executor->spawns + 1);
	if (unlikely(--executor->credit < 0))
		kloom_count_set_credit(executor, executor->holder ? KLOOM_CREDIT_BATCH : 0);
}

static __always_inline void kloom_count_end(struct kloom_executor *executor)
{
	/* Pairs with the acquire in kloom_count_tasks(). */
	smp_store_release(&executor->ends, executor->ends + 1);
	if (unlikely(++executor->credit > 2 * KLOOM_CREDIT_BATCH || !executor->holder))
		kloom_count_set_credit(executor, executor->holder ? KLOOM_CREDIT_BATCH : 0);
}

#endif /* _KLOOM_COUNT_H */

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counts tasks, so that a runtime finishes when its last task ends.
 *
 * If every spawn and end wrote the shared count, the CPUs would fight over its cache line. So an
 * executor adds to the count in batches, and keeps the excess as "credit" for later spawns. The end
 * of a task adds to the credit. An executor gives all its credit back when it becomes vacant, so
 * the count reaches zero once every task has ended and every executor is vacant.
 */
#include "sched/count.h"

bool kloom_count_get(struct kloom_runtime *runtime)
{
	return atomic_inc_unless_negative(&runtime->tasks.count);
}

/* Finishes a runtime that has no task: it accepts no more spawns, and its threads leave. */
int kloom_count_finish(struct kloom_runtime *runtime)
{
	if (atomic_cmpxchg(&runtime->tasks.count, 0, -1) > 0)
		return -EBUSY;
	kloom_spares_finish(&runtime->spares);
	return 0;
}

void kloom_count_put(struct kloom_runtime *runtime, int count)
{
	if (atomic_sub_and_test(count, &runtime->tasks.count))
		kloom_count_finish(runtime);
}

void kloom_count_set_credit(struct kloom_executor *executor, int credit)
{
	lockdep_assert_held(&executor->lock);
	kloom_count_put(executor->runtime, executor->credit - credit);
	executor->credit = credit;
}

unsigned int kloom_count_tasks(const struct kloom_runtime *runtime)
{
	u32 count = 0;

	for (unsigned int i = 0; i < runtime->nr_executors; i++) {
		/* Pairs with the release in kloom_count_end(), so these tasks' spawns are seen. */
		count -= smp_load_acquire(&runtime->executors[i].ends);
	}
	for (unsigned int i = 0; i < runtime->nr_executors; i++)
		count += READ_ONCE(runtime->executors[i].spawns);
	return count;
}

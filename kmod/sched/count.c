// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counting tasks, so that a runtime finishes with its last. To spare the shared count, an executor
 * adds to it in batches, and keeps the excess as credit for later spawns. A vacant one has none. So
 * the count reaches zero once every task has ended and the executors have found that out.
 */
#include "sched/count.h"

bool kloom_count_get(struct kloom_runtime *runtime)
{
	return atomic_inc_unless_negative(&runtime->tasks.count);
}

/* Ends a runtime that has no task, so that it takes no more and its threads go. */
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
		/* Pairs with the release in kloom_count_end(), so the spawn of each is seen below. */
		count -= smp_load_acquire(&runtime->executors[i].ends);
	}
	for (unsigned int i = 0; i < runtime->nr_executors; i++)
		count += READ_ONCE(runtime->executors[i].spawns);
	return count;
}

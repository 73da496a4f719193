// SPDX-License-Identifier: GPL-2.0-only
/*
 * Freezing keeps an idle task from running while user space gives back the unused part of its
 * stack. A frozen task stays in its wait, but its awaited events are set aside. So wakers only
 * record their events, and the thaw acts on them. Neither a switch nor a wake has to know about
 * freezing.
 */
#include "sched/wake.h"
#include "wait/freeze.h"

#define SEARCH_BUDGET 1024 /* how many tasks one request looks at */

/*
 * Marks a task that has been frozen in its present wait, so that it is not frozen again. The mark
 * is an awaited bit for which no event exists, so whatever ends the suspension also clears the
 * mark.
 */
#define HAS_BEEN_FROZEN (BIT_ULL(7) << KLOOM_AWAITED_SHIFT)

/*
 * The task may run and wait again between the check of its idle time and the exchange. It is then
 * frozen earlier than was asked, which is harmless.
 */
static bool try_to_freeze_task(struct kloom_task *task, unsigned long idle,
			       struct kloom_ioc_hold *hold)
{
	s64 old = atomic64_read_acquire(&task->events), frozen;

	if (!(old & KLOOM_AWAITED_MASK) || old & HAS_BEEN_FROZEN ||
	    jiffies - READ_ONCE(task->usage.since) < idle)
		return false;
	frozen = ((old & KLOOM_AWAITED_MASK) | HAS_BEEN_FROZEN) << KLOOM_AWAITED_SHIFT;
	if (!atomic64_try_cmpxchg(&task->events, &old, (old & ~KLOOM_AWAITED_MASK) | frozen))
		return false;

	hold->id = kloom_generation_of(old) | hold->slot;
	/*
	 * A bound task's stack must not be trimmed: it is freed with no wake if its thread exits.
	 */
	hold->sp = READ_ONCE(task->bound) ? 0 : READ_ONCE(task->sp);
	return true;
}

int kloom_freeze_next(struct kloom_tasks *tasks, struct kloom_ioc_hold *hold)
{
	unsigned long idle = nsecs_to_jiffies(hold->idle);
	bool frozen = false;

	if (hold->flags)
		return -EINVAL;
	for (int budget = SEARCH_BUDGET; budget && !frozen; budget--, hold->slot++) {
		struct kloom_task *task;

		if (!kloom_task_next(tasks, &hold->slot))
			return -ESRCH;
		rcu_read_lock_sched();
		task = kloom_task_in(tasks, hold->slot);
		frozen = task && try_to_freeze_task(task, idle, hold);
		rcu_read_unlock_sched();
	}
	return frozen;
}

/*
 * Restores the task's awaited events, unless some of them happened while it was frozen. In that
 * case this returns those events, and the caller owns the task.
 */
static int thaw(struct kloom_task *task, u64 generation)
{
	s64 old = atomic64_read(&task->events), awaited, came;

	do {
		if (kloom_generation_of(old) != generation || !(old & KLOOM_FROZEN_MASK))
			return -ESRCH;
		awaited = (old & KLOOM_FROZEN_MASK) >> KLOOM_AWAITED_SHIFT;
		came = old & (awaited >> KLOOM_AWAITED_SHIFT);
	} while (!atomic64_try_cmpxchg(&task->events, &old,
				       (old & ~KLOOM_FROZEN_MASK) | (came ? 0 : awaited)));
	return came;
}

int kloom_thaw(struct kloom_tasks *tasks, u64 id)
{
	struct kloom_task *task;
	int came;

	rcu_read_lock_sched();
	task = kloom_task_in(tasks, id & KLOOM_SLOT_MASK);
	came = task ? thaw(task, kloom_generation_of(id)) : -ESRCH;
	rcu_read_unlock_sched();
	if (came <= 0)
		return came;
	task->woken_by = came;
	kloom_task_wake_owned(task);
	return 0;
}

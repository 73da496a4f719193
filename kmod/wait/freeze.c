// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps an idle task from running while user space gives back the unused part of its stack. A frozen
 * task stays in its wait, but awaits nothing: wakers record their events, and the release acts on
 * them. So neither a switch nor a wake has to know of this.
 */
#include "sched/wake.h"
#include "wait/freeze.h"

#define SEARCH_BUDGET 1024 /* tasks in one request */

/* Awaited, though no such event exists, so that whatever ends the suspension clears it. */
#define HAS_BEEN_FROZEN (BIT_ULL(7) << KLOOM_AWAITED_SHIFT)

/* The task may run and wait again between the look and the exchange. It is then frozen too early. */
static bool try_to_freeze_task(struct kloom_task *task, unsigned long idle, struct kloom_ioc_hold *hold)
{
	s64 old = atomic64_read_acquire(&task->events), frozen;

	if (!(old & KLOOM_AWAITED_MASK) || old & HAS_BEEN_FROZEN ||
	    jiffies - READ_ONCE(task->usage.since) < idle)
		return false;
	frozen = ((old & KLOOM_AWAITED_MASK) | HAS_BEEN_FROZEN) << KLOOM_AWAITED_SHIFT;
	if (!atomic64_try_cmpxchg(&task->events, &old, (old & ~KLOOM_AWAITED_MASK) | frozen))
		return false;

	hold->id = kloom_generation_of(old) | hold->slot;
	/* A bound task's stack is given up without a wake, if its thread exits. */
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

/* Gives the events that came meanwhile and end the wait. If there are any, the task is ours. */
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

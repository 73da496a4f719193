// SPDX-License-Identifier: GPL-2.0-only
/*
 * Moves tasks from one executor, the victim, to another, the thief. An executor steals when it has
 * run out of tasks, and evens out its load with another executor at each tick. An executor's
 * "surplus" is the queued tasks that the policy lets others take.
 */
#include "sched/balance.h"
#include "sched/trace.h"

static bool has_surplus(const struct kloom_executor *executor)
{
	return kloom_rq_surplus(&executor->rq, READ_ONCE(executor->holder)) > 0;
}

/* Gives a vacant executor to a spare, which will look for work. */
static void wake_thief(struct kloom_runtime *runtime)
{
	unsigned int index = find_first_bit(runtime->vacant, runtime->nr_executors);
	struct kloom_executor *executor;
	unsigned long flags;

	if (index >= runtime->nr_executors)
		return;
	executor = &runtime->executors[index];
	raw_spin_lock_irqsave(&executor->lock, flags);
	if (!executor->holder)
		kloom_executor_give_to_spare(executor);
	raw_spin_unlock_irqrestore(&executor->lock, flags);
}

/*
 * Puts a vacant executor to work if another executor has a surplus. That takes a vacant executor, a
 * spare carrier and a ready task, so call this after providing any of the three. Whoever provides
 * the last of them then sees the other two.
 */
void kloom_seek_work(struct kloom_runtime *runtime)
{
	/* Pairs with itself, and with the barrier in kloom_offer_surplus(). */
	smp_mb();
	if (bitmap_empty(runtime->vacant, runtime->nr_executors))
		return;
	for (unsigned int i = 0; i < runtime->nr_executors; i++) {
		if (has_surplus(&runtime->executors[i])) {
			wake_thief(runtime);
			return;
		}
	}
}

/* Like kloom_seek_work(), for a caller that knows which executor may have a surplus. */
void kloom_offer_surplus(struct kloom_executor *executor)
{
	/* Pairs with the barrier in kloom_seek_work(). */
	smp_mb();
	if (has_surplus(executor))
		wake_thief(executor->runtime);
}

static int move_tasks(struct kloom_executor *thief, struct kloom_executor *victim,
		      bool thief_is_busy, int count)
{
	int moved = 0;

	for (; moved < count; moved++) {
		struct kloom_entity *entity = kloom_rq_pick_to_move(&thief->rq, thief_is_busy,
								    &victim->rq, victim->holder);
		struct kloom_task *task = kloom_task_of(entity);

		if (!entity)
			break;
		kloom_dequeue(victim, task);
		WRITE_ONCE(task->executor, thief);
		kloom_enqueue(thief, task, KLOOM_MOVED);
		task->usage.steals++;
		trace_kloom_steal(thief, task);
	}
	return moved;
}

static int share_of(const struct kloom_executor *thief, const struct kloom_executor *victim,
		    bool thief_is_busy)
{
	return kloom_rq_share(&thief->rq, thief_is_busy, &victim->rq, READ_ONCE(victim->holder));
}

static bool steal_from(struct kloom_executor *thief, struct kloom_executor *victim,
		       bool thief_is_busy)
{
	struct kloom_executor *first = min(thief, victim), *second = max(thief, victim);
	unsigned long flags;
	int moved;

	if (share_of(thief, victim, thief_is_busy) <= 0)
		return false;

	raw_spin_lock_irqsave(&first->lock, flags);
	raw_spin_lock_nested(&second->lock, SINGLE_DEPTH_NESTING);
	moved = move_tasks(thief, victim, thief_is_busy, share_of(thief, victim, thief_is_busy));
	thief->steals += moved;
	if (moved && !thief->holder)
		kloom_executor_find_holder(thief);
	raw_spin_unlock(&second->lock);
	raw_spin_unlock_irqrestore(&first->lock, flags);
	return moved;
}

static struct kloom_executor *neighbour(const struct kloom_executor *executor,
					unsigned int distance)
{
	const struct kloom_runtime *runtime = executor->runtime;

	return &runtime->executors[(executor->index + distance) % runtime->nr_executors];
}

/* Steals for an executor that has run out of tasks. Returns whether it got any. */
bool kloom_steal(struct kloom_executor *thief)
{
	for (unsigned int distance = 1; distance < thief->runtime->nr_executors; distance++)
		if (steal_from(thief, neighbour(thief, distance), false))
			return true;
	return false;
}

/* For the tick: evens out the load with one other executor, a different one in each round. */
void kloom_balance(struct kloom_executor *executor, unsigned int round)
{
	unsigned int others = executor->runtime->nr_executors - 1;

	if (!others)
		return;
	steal_from(executor, neighbour(executor, 1 + round % others), true);
	kloom_offer_surplus(executor);
}

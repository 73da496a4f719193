// SPDX-License-Identifier: GPL-2.0-only
/* Executors: who holds them, and how work gets to one and from one to another. */
#include <linux/sched.h>

#include "sched/executor.h"
#include "sched/nudge.h"
#include "sched/trace.h"

#define STEAL_BATCH 32

void kloom_executor_init(struct kloom_runtime *runtime, unsigned int index)
{
	struct kloom_executor *executor = &runtime->executors[index];

	executor->runtime = runtime;
	executor->index = index;
	raw_spin_lock_init(&executor->lock);
	for (int queue = 0; queue < KLOOM_NR_QUEUES; queue++)
		INIT_LIST_HEAD(&executor->queues[queue]);
	INIT_LIST_HEAD(&executor->with_thread);
	kloom_slice_init(executor);
	kloom_timers_init(&executor->timers);
	set_bit(index, runtime->vacant);
}

void kloom_executor_stop(struct kloom_executor *executor)
{
	hrtimer_cancel(&executor->slice.tick);
	hrtimer_cancel(&executor->timers.hrtimer);
}

/* Locks the executor of a task that may be stolen meanwhile, with interrupts off. */
struct kloom_executor *kloom_executor_lock_of(const struct kloom_task *task) __acquires(executor->lock)
{
	for (;;) {
		struct kloom_executor *executor = READ_ONCE(task->executor);

		raw_spin_lock_irq(&executor->lock);
		if (executor == READ_ONCE(task->executor))
			return executor;
		raw_spin_unlock_irq(&executor->lock);
	}
}

static void hold(struct kloom_executor *executor, struct kloom_carrier *carrier,
		 enum kloom_queue running)
{
	lockdep_assert_held(&executor->lock);
	WRITE_ONCE(executor->holder, carrier);
	clear_bit(executor->index, executor->runtime->vacant);
	kloom_slice_start(executor, running);
}

void kloom_executor_take_back(struct kloom_executor *executor, struct kloom_carrier *carrier)
{
	hold(executor, carrier, carrier->ran_from);
	trace_kloom_switch(executor, carrier->task);
}

static bool give_to_spare(struct kloom_executor *executor)
{
	struct kloom_carrier *spare = kloom_spare_take(executor);

	if (!spare)
		return false;
	hold(executor, spare, KLOOM_QUEUE_WOKEN);
	wake_up_process(spare->thread);
	return true;
}

static void give_to_keeper(struct kloom_executor *executor, struct kloom_task *task)
{
	struct kloom_carrier *carrier = task->carrier;

	kloom_dequeue(executor, task);
	WRITE_ONCE(task->carrier, NULL);
	WRITE_ONCE(carrier->executor, executor);
	executor->switches++;
	task->usage.switches++;
	trace_kloom_switch(executor, task);
	hold(executor, carrier, task->queue);
	/* Pairs with the acquire in wait_for_kept_task(). */
	smp_store_release(&carrier->task, task);
	wake_up_process(carrier->thread);
}

/* Finds a holder for a vacant executor with work. Short of threads, tasks that have one go first. */
static noinline void staff(struct kloom_executor *executor)
{
	struct kloom_task *next = kloom_next_task(executor);

	lockdep_assert_held(&executor->lock);
	if (!next->carrier) {
		if (give_to_spare(executor))
			return;
		executor->shortages++;
		if (list_empty(&executor->with_thread))
			return;
		next = list_first_entry(&executor->with_thread, struct kloom_carrier, link)->kept;
	}
	give_to_keeper(executor, next);
}

/* The carrier stops holding the executor, if it did, and whoever can use it gets it. */
void kloom_executor_step_aside(struct kloom_executor *executor, struct kloom_carrier *carrier)
{
	lockdep_assert_held(&executor->lock);
	if (executor->holder == carrier) {
		trace_kloom_switch(executor, NULL);
		carrier->ran_from = executor->slice.running;
		WRITE_ONCE(executor->holder, NULL);
		set_bit(executor->index, executor->runtime->vacant);
	}
	if (!executor->holder && executor->nr_queued)
		staff(executor);
}

/* Takes the executor from a holder that cannot use it, or will not stop. */
void kloom_executor_hand_off(struct kloom_executor *executor)
{
	struct kloom_carrier *holder = executor->holder;
	struct kloom_task *task = READ_ONCE(holder->task);

	if (task) {
		/* One that will not stop counts as preempted, once it does. */
		if (READ_ONCE(holder->blocked) || !READ_ONCE(holder->on_cpu))
			task->usage.handoffs++;
		task->usage.thread = task_pid_nr(holder->thread);
	}
	trace_kloom_handoff(executor, task);
	executor->handoffs++;
	kloom_executor_step_aside(executor, holder);
}

void kloom_executor_release(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;

	raw_spin_lock_irq(&executor->lock);
	if (executor->holder == carrier)
		kloom_executor_step_aside(executor, carrier);
	raw_spin_unlock_irq(&executor->lock);
}

/* How many tasks others may take. A spawner has to stay behind its eager child. */
static int surplus_of(const struct kloom_executor *executor)
{
	int queued = READ_ONCE(executor->nr_queued);

	if (!queued || !READ_ONCE(executor->holder))
		return queued;
	return queued - READ_ONCE(executor->lengths[KLOOM_QUEUE_SPAWNER]) -
	       READ_ONCE(executor->slice.brisk);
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
		give_to_spare(executor);
	raw_spin_unlock_irqrestore(&executor->lock, flags);
}

/*
 * Call after making an executor vacant, a carrier spare or a task ready. Whichever of these comes
 * last then sees the other two.
 */
void kloom_executors_seek_work(struct kloom_runtime *runtime)
{
	/* Pairs with itself, and with the one in kloom_executor_submit(). */
	smp_mb();
	if (bitmap_empty(runtime->vacant, runtime->nr_executors))
		return;
	for (unsigned int i = 0; i < runtime->nr_executors; i++) {
		if (surplus_of(&runtime->executors[i]) > 0) {
			wake_thief(runtime);
			return;
		}
	}
}

/* A task that wakes others runs on to the tick, or a producer would be preempted for each item. */
static bool is_own_doing(const struct kloom_executor *executor)
{
	return in_task() && executor->holder && executor->holder == kloom_this_carrier();
}

static bool has_vacancy(const struct kloom_runtime *runtime)
{
	return runtime->nr_executors > 1 && !bitmap_empty(runtime->vacant, runtime->nr_executors);
}

static noinline void make_way(struct kloom_executor *executor, enum kloom_queue queue)
{
	if (is_own_doing(executor) || has_vacancy(executor->runtime))
		return;
	if (kloom_slice_should_yield(executor))
		kloom_preempt_holder(executor);
	else if (queue == KLOOM_QUEUE_WOKEN && executor->slice.running == KLOOM_QUEUE_READY &&
		 executor->lengths[KLOOM_QUEUE_SPENT])
		kloom_slice_hurry(executor);
}

/* Queues a task that the caller owns, on the task's executor. From any context. */
void kloom_executor_submit(struct kloom_task *task, enum kloom_queue queue)
{
	struct kloom_executor *executor = task->executor;
	struct kloom_runtime *runtime = executor->runtime;
	unsigned long flags;
	bool was_vacant;

	raw_spin_lock_irqsave(&executor->lock, flags);
	trace_kloom_ready(executor, task);
	kloom_usage_return(&task->usage);
	if (unlikely(queue == KLOOM_QUEUE_READY))
		kloom_enqueue(executor, task, queue,
			      is_own_doing(executor) && kloom_slice_nests(executor));
	else
		kloom_enqueue(executor, task, runtime->cooperative ? KLOOM_QUEUE_READY : queue, false);
	was_vacant = !executor->holder;
	if (was_vacant)
		staff(executor);
	else if (executor->slice.running != KLOOM_QUEUE_WOKEN)
		make_way(executor, queue);
	raw_spin_unlock_irqrestore(&executor->lock, flags);

	if (runtime->nr_executors == 1 || was_vacant)
		return;
	/* Pairs with the one in kloom_executors_seek_work(). */
	smp_mb();
	if (surplus_of(executor) > 0)
		wake_thief(runtime);
}

static int move_tasks(struct kloom_executor *thief, struct kloom_executor *victim, int count)
{
	enum kloom_queue queue = victim->holder ? KLOOM_QUEUE_WOKEN : KLOOM_QUEUE_SPAWNER;
	int moved = 0;

	for (; queue < KLOOM_NR_QUEUES; queue++) {
		for (; moved < count && victim->lengths[queue]; moved++) {
			struct kloom_task *task =
				list_first_entry(&victim->queues[queue], struct kloom_task, link);

			kloom_dequeue(victim, task);
			WRITE_ONCE(task->executor, thief);
			kloom_enqueue(thief, task, queue, false);
			task->usage.steals++;
			trace_kloom_steal(thief, task);
		}
	}
	return moved;
}

/* Enough to even out the two, counting the task that each one runs. */
static int fair_share(const struct kloom_executor *thief, const struct kloom_executor *victim,
		      bool thief_is_busy)
{
	int surplus = surplus_of(victim);

	if (READ_ONCE(victim->holder))
		surplus = (surplus + !thief_is_busy - (int)READ_ONCE(thief->nr_queued)) / 2;
	return min(surplus, STEAL_BATCH);
}

static bool steal_from(struct kloom_executor *thief, struct kloom_executor *victim,
		       bool thief_is_busy)
{
	struct kloom_executor *first = min(thief, victim), *second = max(thief, victim);
	unsigned long flags;
	int moved;

	if (fair_share(thief, victim, thief_is_busy) <= 0)
		return false;

	raw_spin_lock_irqsave(&first->lock, flags);
	raw_spin_lock_nested(&second->lock, SINGLE_DEPTH_NESTING);
	moved = move_tasks(thief, victim, fair_share(thief, victim, thief_is_busy));
	thief->steals += moved;
	if (moved && !thief->holder)
		staff(thief);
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

/* For an executor that has run dry. */
bool kloom_executor_steal(struct kloom_executor *thief)
{
	for (unsigned int distance = 1; distance < thief->runtime->nr_executors; distance++)
		if (steal_from(thief, neighbour(thief, distance), false))
			return true;
	return false;
}

/* For the tick: evens out the load with one other executor, a different one each time. */
void kloom_executor_balance(struct kloom_executor *executor)
{
	unsigned int others = executor->runtime->nr_executors - 1;

	if (!others)
		return;
	steal_from(executor, neighbour(executor, 1 + READ_ONCE(executor->slice.ticks) % others),
		   true);
	if (surplus_of(executor) > 0)
		wake_thief(executor->runtime);
}

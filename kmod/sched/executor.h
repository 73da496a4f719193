/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_EXECUTOR_H
#define _KLOOM_EXECUTOR_H

#include "base/carrier.h"
#include "base/list.h"
#include "policy/fair.h"
#include "runtime/runtime.h"
#include "wait/timer.h"

/*
 * The right to run tasks on one CPU. One without a holder is vacant, and it has tasks queued only
 * while no thread can be found for them.
 */
struct kloom_executor {
	struct kloom_runtime *runtime;
	unsigned int index;

	/* Thieves read holder and the counts without the lock, as hints. */
	raw_spinlock_t lock;
	struct kloom_carrier *holder;
	unsigned int nr_queued;
	unsigned int lengths[KLOOM_NR_QUEUES];
	struct list_head queues[KLOOM_NR_QUEUES];
	struct list_head with_thread; /* the carriers that queued tasks keep */
	u64 switches;
	struct kloom_slice slice;
	u64 steals;
	u64 handoffs;
	u64 preemptions;
	u64 shortages;
	u64 queued_jiffies;

	struct kloom_carrier *last_spare; /* under spares->lock */
	struct kloom_timers timers;
} ____cacheline_aligned;

void kloom_executor_init(struct kloom_runtime *runtime, unsigned int index);
void kloom_executor_stop(struct kloom_executor *executor);

/* These take the lock. */
void kloom_executor_submit(struct kloom_task *task, enum kloom_queue queue);
void kloom_executor_release(struct kloom_carrier *carrier);
bool kloom_executor_steal(struct kloom_executor *thief);
void kloom_executor_balance(struct kloom_executor *executor);
void kloom_executors_seek_work(struct kloom_runtime *runtime);
struct kloom_executor *kloom_executor_lock_of(const struct kloom_task *task) __acquires(executor->lock);

/* These need it, and kloom_executors_seek_work() once it is dropped. */
void kloom_executor_step_aside(struct kloom_executor *executor, struct kloom_carrier *carrier);
void kloom_executor_hand_off(struct kloom_executor *executor);

void kloom_executor_take_back(struct kloom_executor *executor, struct kloom_carrier *carrier);

static inline bool kloom_holds_executor(const struct kloom_carrier *carrier)
{
	return READ_ONCE(carrier->executor->holder) == carrier;
}

/* Tasks that take short turns with each other are best kept together: it saves waking a thread. */
static inline bool kloom_executor_should_adopt(const struct kloom_executor *executor,
					       const struct kloom_executor *from)
{
	return READ_ONCE(executor->slice.brisk) && !READ_ONCE(executor->nr_queued) &&
	       !READ_ONCE(from->holder);
}

static __always_inline void kloom_count_queued(struct kloom_executor *executor,
					       enum kloom_queue queue, int change)
{
	WRITE_ONCE(executor->lengths[queue], executor->lengths[queue] + change);
	WRITE_ONCE(executor->nr_queued, executor->nr_queued + change);
}

static __always_inline void kloom_enqueue(struct kloom_executor *executor, struct kloom_task *task,
					  enum kloom_queue queue, bool at_front)
{
	lockdep_assert_held(&executor->lock);
	task->queue = queue;
	kloom_usage_stop(&task->usage);
	if (at_front)
		list_add(&task->link, &executor->queues[queue]);
	else
		kloom_list_add_tail(&task->link, &executor->queues[queue]);
	kloom_count_queued(executor, queue, 1);
	if (unlikely(task->carrier))
		list_add_tail(&task->carrier->link, &executor->with_thread);
}

static __always_inline void kloom_dequeue(struct kloom_executor *executor, struct kloom_task *task)
{
	lockdep_assert_held(&executor->lock);
	if (unlikely(task->carrier))
		list_del_init(&task->carrier->link);
	kloom_list_del(&task->link);
	kloom_usage_dequeue(&task->usage, &executor->queued_jiffies);
	kloom_count_queued(executor, task->queue, -1);
}

/* Needs the lock. A link that left its queue points at a record or an executor, and not back. */
static inline bool kloom_is_queued(const struct kloom_task *task)
{
	const struct list_head *next = READ_ONCE(task->link.next);

	return next && READ_ONCE(next->prev) == &task->link;
}

/* The queue to serve next, which may be empty. spent_runs counts the running task as queued. */
static __always_inline enum kloom_queue kloom_next_queue(const struct kloom_executor *executor,
							 bool spent_runs)
{
	const unsigned int *lengths = executor->lengths;
	enum kloom_queue turn = executor->slice.turn;

	if (unlikely(turn != KLOOM_NO_TURN) &&
	    (lengths[turn] || (spent_runs && turn == KLOOM_QUEUE_SPENT)))
		return turn;
	if (unlikely(lengths[KLOOM_QUEUE_SPAWNER]))
		return KLOOM_QUEUE_SPAWNER;
	if (lengths[KLOOM_QUEUE_WOKEN])
		return KLOOM_QUEUE_WOKEN;
	if (unlikely(executor->slice.ready_waits) && (spent_runs || lengths[KLOOM_QUEUE_SPENT]))
		return KLOOM_QUEUE_SPENT;
	return lengths[KLOOM_QUEUE_READY] ? KLOOM_QUEUE_READY : KLOOM_QUEUE_SPENT;
}

/* Some task must be queued. */
static __always_inline struct kloom_task *kloom_next_task(const struct kloom_executor *executor)
{
	return list_first_entry(&executor->queues[kloom_next_queue(executor, false)],
				struct kloom_task, link);
}

static __always_inline void kloom_slice_switch(struct kloom_executor *executor,
					       enum kloom_queue running)
{
	executor->slice.running = running;
	executor->slice.used_up = false;
	WRITE_ONCE(executor->slice.preempt, false);
}

#endif /* _KLOOM_EXECUTOR_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_EXECUTOR_H
#define _KLOOM_EXECUTOR_H

#include <linux/hrtimer.h>

#include "base/carrier.h"
#include "base/runtime.h"
#include "policy/policy.h"
#include "sched/delay.h"
#include "sched/spare.h"

/* The deadlines that tasks set on one executor. See wait/timer.c. */
struct kloom_timers {
	struct kloom_task *phase; /* the stand-in task, if timers keep order; written at setup */

	raw_spinlock_t lock; /* guards the rest */
	struct timerqueue_head queue;
	ktime_t next_look; /* the hrtimer need not be set again for a deadline from this time on */
	ktime_t quiet_until; /* the hrtimer is not set for any earlier time */
	struct hrtimer hrtimer;
};

/*
 * An executor is the right to run tasks on one CPU, together with a run queue and timers. It is not
 * a thread: the carrier that has the right at the moment is the executor's "holder". When the
 * holder's thread blocks, the executor passes to another carrier, and the other tasks go on.
 *
 * An executor without a holder is "vacant". A vacant executor has tasks queued only while no thread
 * can be found for them.
 */
struct kloom_executor {
	struct kloom_runtime *runtime;
	u64 *mailbox; /* see sched/mailbox.c */
	unsigned int index;

	/* The lock guards this group. holder, the flags and parts of rq are also read as hints. */
	raw_spinlock_t lock;
	struct kloom_carrier *holder;
	bool preempt_requested; /* the holder has been asked to stop its task */
	bool ticking;
	bool tick_elsewhere; /* the tick last fired on another CPU than the holder's */
	int credit; /* see sched/count.c */
	u32 spawns, ends; /* counts of tasks, which wrap */
	struct kloom_rq rq;
	struct list_head with_thread; /* the carriers that keep this executor's queued tasks */
	struct hrtimer tick;
	unsigned int ticks;
	u64 steals;
	u64 handoffs;
	u64 preemptions;
	u64 shortages; /* how often a spare was needed and there was none */
	u64 queued_jiffies;
	struct kloom_delays delays;

	struct kloom_carrier *last_spare; /* the last spare to hold it; under spares->lock */
	struct kloom_timers timers;
} ____cacheline_aligned;

void kloom_executor_init(struct kloom_runtime *runtime, unsigned int index, bool cooperative,
			 s64 slice);

/* These take the executor's lock. */
void kloom_executor_release(struct kloom_carrier *carrier);
int kloom_take_to_rescue(struct kloom_carrier *carrier, u64 id);
u64 kloom_task_cpu_time(struct kloom_runtime *runtime, u64 id);
struct kloom_executor *kloom_executor_lock_of(const struct kloom_task *task)
	__acquires(executor->lock);

/* These need the executor's lock. Call kloom_seek_work() after dropping it. */
void kloom_executor_step_aside(struct kloom_executor *executor, struct kloom_carrier *carrier);
void kloom_executor_hand_off(struct kloom_executor *executor);

/* These need the executor's lock. */
void kloom_executor_lend(struct kloom_executor *executor, struct kloom_task *holder);
void kloom_executor_find_holder(struct kloom_executor *executor);
bool kloom_executor_give_to_spare(struct kloom_executor *executor);
void kloom_executor_take_back(struct kloom_executor *executor, struct kloom_carrier *carrier);
void kloom_executor_request_preempt(struct kloom_executor *executor);
void kloom_executor_start_ticking(struct kloom_executor *executor);
void kloom_executor_review(struct kloom_executor *executor);

/* The least time between two ticks, whatever the policy asks, so that a CPU can do other work. */
#define KLOOM_LEAST_TICK (20 * NSEC_PER_USEC)

static inline void kloom_executor_tick_after(struct kloom_executor *executor, ktime_t delay)
{
	lockdep_assert_held(&executor->lock);
	hrtimer_start(&executor->tick, max_t(ktime_t, delay, KLOOM_LEAST_TICK),
		      HRTIMER_MODE_REL_PINNED);
}

static inline bool kloom_holds_executor(const struct kloom_carrier *carrier)
{
	return READ_ONCE(carrier->executor->holder) == carrier;
}

/* Whether a running carrier has lost its executor, or has been asked to stop its task. */
static inline bool kloom_should_preempt(const struct kloom_carrier *carrier)
{
	return !kloom_holds_executor(carrier) || READ_ONCE(carrier->executor->preempt_requested);
}

static inline bool kloom_is_queued_on(const struct kloom_task *task,
				      const struct kloom_executor *executor)
{
	lockdep_assert_held(&executor->lock);
	return READ_ONCE(task->queued_on) == executor->index + 1;
}

static __always_inline void kloom_mark_queued(struct kloom_executor *executor,
					      struct kloom_task *task, enum kloom_reason why)
{
	lockdep_assert_held(&executor->lock);
	WRITE_ONCE(task->queued_on, executor->index + 1);
	kloom_usage_stop(&task->usage);
	if (why != KLOOM_MOVED)
		kloom_delay_begin(&executor->delays, task);
}

static __always_inline void kloom_mark_dequeued(struct kloom_executor *executor,
						struct kloom_task *task)
{
	lockdep_assert_held(&executor->lock);
	WRITE_ONCE(task->queued_on, 0);
	kloom_usage_dequeue(&task->usage, &executor->queued_jiffies);
}

static __always_inline void kloom_enqueue(struct kloom_executor *executor, struct kloom_task *task,
					  enum kloom_reason why)
{
	kloom_mark_queued(executor, task, why);
	kloom_rq_enqueue(&executor->rq, &task->entity, why);
	if (unlikely(task->carrier))
		list_add_tail(&task->carrier->link, &executor->with_thread);
}

/* Takes out a queued task that is not to be started on this executor. */
static inline void kloom_dequeue(struct kloom_executor *executor, struct kloom_task *task)
{
	if (task->carrier)
		list_del_init(&task->carrier->link);
	kloom_rq_dequeue(&executor->rq, &task->entity);
	kloom_mark_dequeued(executor, task);
}

/* Does the accounting for a task that the policy has just started. */
static __always_inline void kloom_mark_started(struct kloom_executor *executor,
					       struct kloom_task *task)
{
	kloom_mark_dequeued(executor, task);
	WRITE_ONCE(executor->preempt_requested, false);
	task->usage.switches++;
	kloom_delay_end(&executor->delays, task);
}

/*
 * Charges the task for the CPU time that its carrier has used since the last charge. The clocks of
 * two CPUs may differ a little, so a negative time counts as 0.
 */
static __always_inline void kloom_charge(struct kloom_carrier *carrier, struct kloom_task *task)
{
	struct kloom_executor *executor = carrier->executor;
	s64 time = max(kloom_carrier_clock(carrier) - carrier->charged, 0LL);

	lockdep_assert_held(&executor->lock);
	carrier->charged += time;
	task->usage.cpu_time += time;
	kloom_rq_charge(&executor->rq, &task->entity, time);
}

static inline void kloom_charge_if_running(struct kloom_carrier *carrier)
{
	if (carrier->task)
		kloom_charge(carrier, carrier->task);
}

#endif /* _KLOOM_EXECUTOR_H */

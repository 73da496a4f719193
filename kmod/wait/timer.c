// SPDX-License-Identifier: GPL-2.0-only
/*
 * Deadlines. Each executor has a tree of deadlines and one hrtimer. Clearing a deadline leaves the
 * hrtimer alone: most deadlines never expire, and firing once for nothing costs less than
 * programming the hardware each time.
 *
 * A cooperative runtime with one executor promises that tasks wake in the order of their deadlines,
 * even if those are overdue when they are set. There the hrtimer expires nothing. Instead it queues
 * a stand-in task, the "phase", behind the tasks that are ready. Those tasks get to set their
 * deadlines first, and then the phase expires all the deadlines that are due.
 */
#include "base/compat.h"
#include "sched/executor.h"
#include "sched/wake.h"
#include "wait/timer.h"

#define EXPIRY_BATCH 64
#define MIN_QUIET (10 * NSEC_PER_USEC)

static void arm(struct kloom_timers *timers, ktime_t deadline)
{
	lockdep_assert_held(&timers->lock);
	timers->next_look = deadline > timers->quiet_until ? deadline : KTIME_MIN;
	hrtimer_start(&timers->hrtimer, max(deadline, timers->quiet_until),
		      HRTIMER_MODE_ABS_PINNED);
}

static void queue_phase(struct kloom_timers *timers)
{
	lockdep_assert_held(&timers->lock);
	timers->next_look = KTIME_MIN;
	kloom_task_signal(timers->phase, KLOOM_EVENT_TIMEOUT);
}

static void expire(struct kloom_timers *timers)
{
	ktime_t start = ktime_get(), end;
	struct timerqueue_node *next;

	lockdep_assert_held(&timers->lock);
	for (int budget = EXPIRY_BATCH; (next = timerqueue_getnext(&timers->queue)); budget--) {
		if (!budget || next->expires > start)
			break;
		timerqueue_del(&timers->queue, next);
		kloom_task_signal(container_of(next, struct kloom_task, deadline),
				  KLOOM_EVENT_TIMEOUT);
	}

	/*
	 * Pause for as long as this batch took, so that deadlines never get more than half a CPU.
	 */
	end = ktime_get();
	timers->quiet_until = end + max_t(ktime_t, end - start, MIN_QUIET);
	if (!next)
		timers->next_look = KTIME_MAX;
	else if (timers->phase && next->expires <= end)
		queue_phase(timers);
	else
		arm(timers, next->expires);
}

static enum hrtimer_restart timers_fire(struct hrtimer *hrtimer)
{
	struct kloom_timers *timers = container_of(hrtimer, struct kloom_timers, hrtimer);
	unsigned long flags;

	raw_spin_lock_irqsave(&timers->lock, flags);
	if (timers->phase)
		queue_phase(timers);
	else
		expire(timers);
	raw_spin_unlock_irqrestore(&timers->lock, flags);
	return HRTIMER_NORESTART;
}

void kloom_timers_run_phase(struct kloom_timers *timers)
{
	raw_spin_lock_irq(&timers->lock);
	kloom_task_forget(timers->phase, KLOOM_EVENT_TIMEOUT);
	expire(timers);
	raw_spin_unlock_irq(&timers->lock);
}

/* overdue may be true only if the executor's timers keep order, that is, if they have a phase. */
void kloom_timer_set(struct kloom_task *task, ktime_t deadline, bool overdue)
{
	struct kloom_timers *timers = &task->executor->timers;

	task->timers_on = task->executor->index + 1;
	timerqueue_init(&task->deadline);
	task->deadline.expires = deadline;

	raw_spin_lock_irq(&timers->lock);
	timerqueue_add(&timers->queue, &task->deadline);
	if (unlikely(overdue))
		queue_phase(timers);
	else if (deadline < timers->next_look)
		arm(timers, deadline);
	raw_spin_unlock_irq(&timers->lock);
}

void kloom_timer_clear(struct kloom_task *task)
{
	struct kloom_timers *timers =
		&task->executor->runtime->executors[task->timers_on - 1].timers;

	raw_spin_lock_irq(&timers->lock);
	if (RB_EMPTY_NODE(&task->deadline.node))
		kloom_task_forget(task, KLOOM_EVENT_TIMEOUT);
	else
		timerqueue_del(&timers->queue, &task->deadline);
	raw_spin_unlock_irq(&timers->lock);
	task->timers_on = 0;
}

void kloom_timers_init(struct kloom_timers *timers)
{
	raw_spin_lock_init(&timers->lock);
	timerqueue_init_head(&timers->queue);
	timers->next_look = KTIME_MAX;
	kloom_hrtimer_setup(&timers->hrtimer, timers_fire);
}

/* Sets up the phase: a task that never reaches user space, and waits for KLOOM_EVENT_TIMEOUT. */
void kloom_timers_keep_order(struct kloom_executor *executor, struct kloom_task *phase)
{
	atomic64_set(&phase->events, ~KLOOM_SLOT_MASK);
	kloom_entity_init(&phase->entity, 0, 0);
	phase->executor = executor;
	phase->wait = KLOOM_WAITS_TIMER_PHASE;
	phase->wait_mask = KLOOM_EVENT_TIMEOUT;
	kloom_task_suspend(phase);
	executor->timers.phase = phase;
}

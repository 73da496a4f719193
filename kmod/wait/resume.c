// SPDX-License-Identifier: GPL-2.0-only
/* A wait, by its kind. The carrier that resumes a task does its work, or suspends it again. */
#include "sched/executor.h"
#include "wait/wait.h"

#define INTERRUPTIONS (KLOOM_EVENT_CANCEL | KLOOM_EVENT_KILL)

static noinline void hold_up(struct kloom_task *task)
{
	struct kloom_executor *executor = task->executor;

	raw_spin_lock_irq(&executor->lock);
	kloom_rq_hold_up(&executor->rq, &task->entity);
	raw_spin_unlock_irq(&executor->lock);
}

long kloom_wait(struct kloom_task *task, const struct kloom_ioc_wait *wait)
{
	long result;

	if (wait->nr_fds)
		return kloom_poll_begin(task, wait);
	if (wait->flags & ~(KLOOM_WAIT_LOCK | KLOOM_WAIT_WAKE | INTERRUPTIONS))
		return -EINVAL;
	task->wait = KLOOM_WAITS_PARKED;
	result = kloom_wait_begin(task, wait->flags & ~KLOOM_WAIT_LOCK, wait->deadline);
	if (unlikely(wait->flags & KLOOM_WAIT_LOCK) && result == -EAGAIN)
		hold_up(task);
	return result;
}

static long attempt(struct kloom_task *task)
{
	if (task->heeds & kloom_task_events(task) & KLOOM_EVENT_WAKE) {
		kloom_task_forget(task, KLOOM_EVENT_WAKE);
		return 0;
	}
	if (task->wait == KLOOM_WAITS_PARKED)
		return -EAGAIN;

	kloom_task_forget(task, KLOOM_EVENT_READY);
	if (task->wait == KLOOM_WAITS_POLL)
		return kloom_poll_attempt(task);
	return kloom_transfer_attempt(task);
}

/* Of a deadline and a cancel, the one that came first counts. */
static long reason_to_give_up(const struct kloom_task *task)
{
	unsigned int events = task->heeds & kloom_task_events(task);

	if (events & KLOOM_EVENT_KILL)
		return -EOWNERDEAD;
	if ((events & KLOOM_EVENT_CANCEL) && task->woken_by != KLOOM_EVENT_TIMEOUT)
		return -ECANCELED;
	return events & KLOOM_EVENT_TIMEOUT ? -ETIME : -EAGAIN;
}

long kloom_wait_resume(struct kloom_task *task)
{
	long result = -EAGAIN;

	if (unlikely(task->wait == KLOOM_WAITS_TIMER_PHASE)) {
		kloom_timers_run_phase(&task->executor->timers);
		return -EAGAIN;
	}

	/* What became ready only after a cancel is left for someone else. */
	if (likely(task->woken_by & ~INTERRUPTIONS))
		result = attempt(task);
	if (result == -EAGAIN)
		result = reason_to_give_up(task);
	if (result != -EAGAIN)
		kloom_wait_finish(task);
	return result;
}

// SPDX-License-Identifier: GPL-2.0-only
/* A wait, by its kind. The carrier that resumes a task does its work, or suspends it again. */
#include "sched/executor.h"
#include "wait/resume.h"

void kloom_wait_note_lock(struct kloom_task *task)
{
	struct kloom_executor *executor = task->executor;

	raw_spin_lock_irq(&executor->lock);
	kloom_rq_note_lock_wait(&executor->rq, &task->entity);
	raw_spin_unlock_irq(&executor->lock);
}

/* Nothing names the holder of such a lock. */
void kloom_wait_for_libc_lock(struct kloom_task *task)
{
	struct kloom_executor *executor = task->executor;

	raw_spin_lock_irq(&executor->lock);
	kloom_rq_note_lock_wait(&executor->rq, &task->entity);
	kloom_executor_lend(executor, NULL);
	raw_spin_unlock_irq(&executor->lock);
}

/* What a caught call waits for sends the task KLOOM_EVENT_READY. */
long kloom_wait_for_call(struct kloom_task *task, const struct kloom_ioc_wait *wait)
{
	if ((wait->flags & ~KLOOM_INTERRUPTIONS) != KLOOM_WAIT_CALL)
		return -EINVAL;
	task->wait = KLOOM_WAITS_EVENT;
	return kloom_wait_begin(task, (wait->flags & KLOOM_INTERRUPTIONS) | KLOOM_EVENT_READY,
				wait->deadline);
}

static long attempt(struct kloom_task *task)
{
	if (task->wait_mask & kloom_task_events(task) & KLOOM_EVENT_WAKE) {
		kloom_task_forget(task, KLOOM_EVENT_WAKE);
		return 0;
	}
	if (task->wait == KLOOM_WAITS_EVENT &&
	    !(task->wait_mask & kloom_task_events(task) & KLOOM_EVENT_READY))
		return -EAGAIN;

	kloom_task_forget(task, KLOOM_EVENT_READY);
	if (task->wait == KLOOM_WAITS_EVENT)
		return 0;
	if (task->wait == KLOOM_WAITS_STORAGE)
		return kloom_storage_attempt(task);
	if (task->wait == KLOOM_WAITS_POLL)
		return kloom_poll_attempt(task);
	return task->wait == KLOOM_WAITS_SEND ? kloom_send_attempt(task) :
						kloom_receive_attempt(task);
}

/* Of a deadline and a cancel, the one that came first counts. A signal only has the task wait anew. */
long kloom_wait_reason_to_give_up(struct kloom_task *task)
{
	unsigned int events = task->wait_mask & kloom_task_events(task);

	if (events & KLOOM_EVENT_KILL)
		return -EOWNERDEAD;
	if ((events & KLOOM_EVENT_CANCEL) && task->woken_by != KLOOM_EVENT_TIMEOUT)
		return -ECANCELED;
	if (events & KLOOM_EVENT_TIMEOUT)
		return -ETIME;
	if (!(events & KLOOM_EVENT_SIGNAL))
		return -EAGAIN;
	kloom_task_forget(task, KLOOM_EVENT_SIGNAL);
	return -EINTR;
}

long __kloom_wait_resume(struct kloom_task *task)
{
	if (unlikely(task->wait == KLOOM_WAITS_TIMER_PHASE)) {
		kloom_timers_run_phase(&task->executor->timers);
		return -EAGAIN;
	}
	/* What became ready only after a cancel is left for someone else. */
	return kloom_wait_conclude(task,
				   task->woken_by & ~KLOOM_INTERRUPTIONS ? attempt(task) : -EAGAIN);
}

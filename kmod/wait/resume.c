// SPDX-License-Identifier: GPL-2.0-only
/* The rare steps in beginning and resuming a wait. resume.h has the common ones. */
#include "sched/executor.h"
#include "wait/resume.h"

void kloom_wait_note_lock(struct kloom_task *task)
{
	struct kloom_executor *executor = task->executor;

	raw_spin_lock_irq(&executor->lock);
	kloom_rq_note_lock_wait(&executor->rq, &task->entity);
	raw_spin_unlock_irq(&executor->lock);
}

/* Nothing names the holder of a libc lock, so the policy has to guess which task to lend a turn. */
void kloom_wait_for_libc_lock(struct kloom_task *task)
{
	struct kloom_executor *executor = task->executor;

	raw_spin_lock_irq(&executor->lock);
	kloom_rq_note_lock_wait(&executor->rq, &task->entity);
	kloom_executor_lend(executor, NULL);
	raw_spin_unlock_irq(&executor->lock);
}

/*
 * Begins a wait for an intercepted call. The task gets KLOOM_EVENT_READY when the call may go on.
 */
long kloom_wait_for_call(struct kloom_task *task, const struct kloom_ioc_wait *wait)
{
	if ((wait->flags & ~KLOOM_INTERRUPTIONS) != KLOOM_WAIT_CALL)
		return -EINVAL;
	task->wait = KLOOM_WAITS_EVENT;
	return kloom_wait_begin(task, (wait->flags & KLOOM_INTERRUPTIONS) | KLOOM_EVENT_READY,
				wait->deadline);
}

/*
 * Returns the error that ends the wait, or -EAGAIN if there is none. If the deadline has passed and
 * the task has been cancelled too, whichever came first counts. A signal gives -EINTR, so that its
 * handler runs and user space then waits again.
 */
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

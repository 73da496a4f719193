/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Begins and resumes waits of every kind. An event is only a hint: the carrier that resumes a task
 * tries what the task was waiting to do, and suspends the task again if that is not possible yet.
 */
#ifndef _KLOOM_RESUME_H
#define _KLOOM_RESUME_H

#include "wait/wait.h"

void kloom_wait_note_lock(struct kloom_task *task);
void kloom_wait_for_libc_lock(struct kloom_task *task);
long kloom_wait_for_call(struct kloom_task *task, const struct kloom_ioc_wait *wait);
long kloom_wait_reason_to_give_up(struct kloom_task *task);

static __always_inline long kloom_wait(struct kloom_task *task, const struct kloom_ioc_wait *wait)
{
	long result;

	if (unlikely(wait->nr_fds))
		return kloom_poll_begin(task, wait);
	if (unlikely(wait->flags & ~(KLOOM_WAIT_LOCK | KLOOM_WAIT_WAKE | KLOOM_INTERRUPTIONS)))
		return kloom_wait_for_call(task, wait);
	task->wait = KLOOM_WAITS_EVENT;
	result = kloom_wait_begin(task, wait->flags & ~KLOOM_WAIT_LOCK, wait->deadline);
	if (unlikely(wait->flags & KLOOM_WAIT_LOCK) && result == -EAGAIN)
		kloom_wait_note_lock(task);
	return result;
}

/* Tries what the task is waiting to do. Returns the result, or -EAGAIN if the wait has to go on. */
static __always_inline long kloom_wait_attempt(struct kloom_task *task)
{
	unsigned int events = task->wait_mask & kloom_task_events(task);

	if (events & KLOOM_EVENT_WAKE) {
		kloom_task_forget(task, KLOOM_EVENT_WAKE);
		return 0;
	}
	if (task->wait == KLOOM_WAITS_EVENT && !(events & KLOOM_EVENT_READY))
		return -EAGAIN;

	kloom_task_forget(task, KLOOM_EVENT_READY);
	if (task->wait == KLOOM_WAITS_RECEIVE)
		return kloom_receive_attempt(task);
	if (task->wait == KLOOM_WAITS_SEND)
		return kloom_send_attempt(task);
	if (task->wait == KLOOM_WAITS_STORAGE)
		return kloom_storage_attempt(task);
	return task->wait == KLOOM_WAITS_POLL ? kloom_poll_attempt(task) : 0;
}

/* Returns the result of the task's request, or -EAGAIN if the task is to be suspended again. */
static __always_inline long kloom_wait_resume(struct kloom_task *task)
{
	long result = -EAGAIN;

	if (unlikely(task->wait == KLOOM_WAITS_TIMER_PHASE)) {
		kloom_timers_run_phase(&task->executor->timers);
		return result;
	}
	/* If a cancel or a kill woke the task, what became ready since is left for another task. */
	if (likely(task->woken_by & ~KLOOM_INTERRUPTIONS))
		result = kloom_wait_attempt(task);
	if (unlikely(result == -EAGAIN))
		result = kloom_wait_reason_to_give_up(task);
	if (likely(result != -EAGAIN))
		kloom_wait_finish(task);
	return result;
}

#endif /* _KLOOM_RESUME_H */

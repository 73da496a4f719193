/* SPDX-License-Identifier: GPL-2.0-only */
/* The commonest waits begin and resume in line, since a call is a noticeable part of a switch. */
#ifndef _KLOOM_RESUME_H
#define _KLOOM_RESUME_H

#include "wait/wait.h"

void kloom_wait_note_lock(struct kloom_task *task);
void kloom_wait_for_libc_lock(struct kloom_task *task);
long kloom_wait_for_call(struct kloom_task *task, const struct kloom_ioc_wait *wait);
long kloom_wait_reason_to_give_up(struct kloom_task *task);
long __kloom_wait_resume(struct kloom_task *task);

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

/* Ends the wait, unless its attempt came to nothing and there is no reason to give up. */
static __always_inline long kloom_wait_conclude(struct kloom_task *task, long result)
{
	if (unlikely(result == -EAGAIN))
		result = kloom_wait_reason_to_give_up(task);
	if (likely(result != -EAGAIN))
		kloom_wait_finish(task);
	return result;
}

static __always_inline long kloom_wait_resume(struct kloom_task *task)
{
	if (task->wait == KLOOM_WAITS_EVENT && likely(task->woken_by == KLOOM_EVENT_WAKE)) {
		kloom_task_forget(task, KLOOM_EVENT_WAKE);
		kloom_wait_end(task);
		return 0;
	}
	if (task->wait == KLOOM_WAITS_RECEIVE && likely(task->woken_by == KLOOM_EVENT_READY)) {
		kloom_task_forget(task, KLOOM_EVENT_READY);
		return kloom_wait_conclude(task, kloom_receive_attempt(task));
	}
	return __kloom_wait_resume(task);
}

#endif /* _KLOOM_RESUME_H */

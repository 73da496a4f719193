/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A result of -EAGAIN from these functions means that the task's wait has been set up, and that the
 * caller is to suspend the task.
 */
#ifndef _KLOOM_WAIT_H
#define _KLOOM_WAIT_H

#include "wait/timer.h"
#include "wait/watch.h"

/* poll.c */
long kloom_poll_begin(struct kloom_task *task, const struct kloom_ioc_wait *wait);
long kloom_poll_attempt(struct kloom_task *task);

/* storage.c */
long kloom_wait_for_storage(struct kloom_task *task, const struct kloom_ioc_storage *asked);
long kloom_receive_from_file(struct kloom_task *task, struct file *file,
			     const struct kloom_ioc_transfer *transfer);
long kloom_storage_attempt(struct kloom_task *task);

/* transfer.c */
long kloom_receive(struct kloom_task *task, const struct kloom_ioc_transfer *transfer);
long kloom_send(struct kloom_task *task, const struct kloom_ioc_transfer *transfer);
long kloom_exchange(struct kloom_task *task, const struct kloom_ioc_exchange *exchange,
		    s32 __user *sent);
long kloom_receive_attempt(struct kloom_task *task);
long kloom_send_attempt(struct kloom_task *task);

/* wait.c */
long kloom_wait_set_deadline(struct kloom_task *task, s64 deadline);
void kloom_wait_leave_all(struct kloom_task *task);

/* Ends the wait of a task that has joined no watch and has no I/O. */
static __always_inline void kloom_wait_end(struct kloom_task *task)
{
	if (task->timers_on)
		kloom_timer_clear(task);
	task->wait = KLOOM_WAITS_NOT;
}

/* Ends a wait of any kind, and releases all that the wait holds. */
static __always_inline void kloom_wait_finish(struct kloom_task *task)
{
	if (unlikely((task->wait & ~KLOOM_WAITS_ABANDONED) >= KLOOM_WAITS_POLL))
		kloom_wait_leave_all(task);
	else if (task->waiter.watch)
		kloom_watch_leave(&task->waiter);
	kloom_wait_end(task);
}

/*
 * The last step in setting up a wait, after the first try has failed. wait_mask has the events that
 * end the wait; the KLOOM_WAIT_ flags for a wake, a cancel and a kill have the same values.
 */
static inline long kloom_wait_begin(struct kloom_task *task, unsigned int wait_mask, s64 deadline)
{
	task->wait_mask = wait_mask | KLOOM_EVENT_TIMEOUT | KLOOM_EVENT_ABANDON |
			  KLOOM_EVENT_SIGNAL;
	return deadline == KLOOM_DEADLINE_NEVER ? -EAGAIN : kloom_wait_set_deadline(task, deadline);
}

#endif /* _KLOOM_WAIT_H */

// SPDX-License-Identifier: GPL-2.0-only
/*
 * The mailbox lets a task wake another without entering the kernel. The waker leaves an id in its
 * executor's mailbox, a word that is shared with user space, and the next request from a task of
 * that executor delivers the wake. No such request may come, so each tick closes the mailbox and
 * delivers any wake that was in it. Only a tick that has armed the next tick opens the mailbox
 * again.
 *
 * User space can write anything to the word. But any value is either a wake that the process could
 * have asked for with a request, or a stale id.
 */
#include "sched/mailbox.h"
#include "sched/wake.h"

void kloom_mailbox_deliver(struct kloom_executor *executor)
{
	kloom_task_signal_id(executor->runtime, kloom_mailbox_take(executor), KLOOM_EVENT_WAKE,
			     executor);
}

void kloom_mailbox_close(struct kloom_executor *executor)
{
	if (READ_ONCE(*executor->mailbox) != KLOOM_MAILBOX_CLOSED)
		kloom_task_signal_id(executor->runtime,
				     xchg(executor->mailbox, KLOOM_MAILBOX_CLOSED),
				     KLOOM_EVENT_WAKE, NULL);
}

void kloom_mailbox_open(struct kloom_executor *executor)
{
	lockdep_assert_held(&executor->lock);
	WRITE_ONCE(*executor->mailbox, KLOOM_MAILBOX_EMPTY);
}

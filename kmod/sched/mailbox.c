// SPDX-License-Identifier: GPL-2.0-only
/*
 * A wake that saves a kernel entry. The waker leaves an id in its executor's mailbox, and the next
 * request from a task of that executor delivers it. None may come, so each tick closes the mailbox
 * and delivers what it held. Only a tick that has armed the next one opens it again.
 *
 * Whatever else user space writes there is a wake that it could have asked for, or a stale id.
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
		kloom_task_signal_id(executor->runtime, xchg(executor->mailbox, KLOOM_MAILBOX_CLOSED),
				     KLOOM_EVENT_WAKE, NULL);
}

void kloom_mailbox_open(struct kloom_executor *executor)
{
	lockdep_assert_held(&executor->lock);
	WRITE_ONCE(*executor->mailbox, KLOOM_MAILBOX_EMPTY);
}

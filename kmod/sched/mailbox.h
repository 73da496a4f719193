/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_MAILBOX_H
#define _KLOOM_MAILBOX_H

#include "sched/executor.h"

/* Delivers the wake that is in the mailbox, if any. The caller is a task of the executor. */
void kloom_mailbox_deliver(struct kloom_executor *executor);

/*
 * Only the tick calls these. Closing delivers a wake, so the executor's lock must not be held.
 * Opening needs the lock.
 */
void kloom_mailbox_close(struct kloom_executor *executor);
void kloom_mailbox_open(struct kloom_executor *executor);

static __always_inline bool kloom_has_mail(const struct kloom_executor *executor)
{
	return READ_ONCE(*executor->mailbox) > KLOOM_MAILBOX_EMPTY;
}

/*
 * Empties the mailbox, and returns the id that the caller must now wake, or 0. One try is enough:
 * if the exchange fails, another caller has taken that wake.
 */
static __always_inline u64 kloom_mailbox_take(struct kloom_executor *executor)
{
	u64 *mailbox = executor->mailbox, id = READ_ONCE(*mailbox);

	return id > KLOOM_MAILBOX_EMPTY && try_cmpxchg(mailbox, &id, KLOOM_MAILBOX_EMPTY) ? id : 0;
}

#endif /* _KLOOM_MAILBOX_H */

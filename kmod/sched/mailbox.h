/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_MAILBOX_H
#define _KLOOM_MAILBOX_H

#include "sched/executor.h"

/* For a task of the executor: carries out the wake that is there, if any. */
void kloom_mailbox_deliver(struct kloom_executor *executor);

/* Only for the tick. Closing delivers, and so needs the lock not to be held. */
void kloom_mailbox_close(struct kloom_executor *executor);
void kloom_mailbox_open(struct kloom_executor *executor);

static __always_inline bool kloom_has_mail(const struct kloom_executor *executor)
{
	return READ_ONCE(*executor->mailbox) > KLOOM_MAILBOX_EMPTY;
}

/* Gives whom the caller must now wake, or 0. It tries once: a rival has taken that wake. */
static __always_inline u64 kloom_mailbox_take(struct kloom_executor *executor)
{
	u64 *mailbox = executor->mailbox, id = READ_ONCE(*mailbox);

	return id > KLOOM_MAILBOX_EMPTY && try_cmpxchg(mailbox, &id, KLOOM_MAILBOX_EMPTY) ? id : 0;
}

#endif /* _KLOOM_MAILBOX_H */

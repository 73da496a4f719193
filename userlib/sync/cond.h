/* SPDX-License-Identifier: MIT */
/*
 * A struct kloom_cond is just a list of waiters. Semaphores, wait groups and read-write locks use
 * it as that.
 */
#ifndef KLOOM_COND_H
#define KLOOM_COND_H

#include "userlib/core/wait.h"

_Static_assert(sizeof(struct kloom__list) <= sizeof(struct kloom_cond), "the public size");

static inline struct kloom__list *kloom__cond_waiters(struct kloom_cond *cond)
{
	return (struct kloom__list *)cond;
}

/*
 * A whole wait, with lock held before and after. For a kill it gives -EOWNERDEAD, on which the
 * caller must act.
 */
static inline int kloom__cond_await(struct kloom_cond *cond, struct kloom__lock *lock,
				    const void *on, struct kloom__task *caller, int64_t deadline)
{
	struct kloom__waiter waiter;
	int error = kloom__wait_in(kloom__cond_waiters(cond), lock, &waiter, on, caller, deadline);

	kloom__happens_after(&waiter);
	return error;
}

/* Claims the first waiter, or gives NULL. Needs the lock. The caller must wake the waiter. */
static inline const struct kloom__waiter *kloom__cond_claim(struct kloom_cond *cond)
{
	const struct kloom__waiter *waiter = kloom__waiter_claim(kloom__cond_waiters(cond));

	if (waiter)
		kloom__happens_before(waiter);
	return waiter;
}

#endif /* KLOOM_COND_H */

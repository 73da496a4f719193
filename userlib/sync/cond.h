/* SPDX-License-Identifier: MIT */
/* A struct kloom_cond is no more than a list of waiters, and the other locks are made of it. */
#ifndef KLOOM_COND_H
#define KLOOM_COND_H

#include "userlib/core/wait.h"

_Static_assert(sizeof(struct kloom__list) <= sizeof(struct kloom_cond), "the public size");

static inline struct kloom__list *kloom__cond_waiters(struct kloom_cond *cond)
{
	return (struct kloom__list *)cond;
}

/* A whole wait, with lock held before and after. A kill is left for the caller to act on. */
static inline int kloom__cond_await(struct kloom_cond *cond, struct kloom__lock *lock,
				    struct kloom__task *caller, int64_t deadline)
{
	struct kloom__waiter waiter;
	int error = kloom__wait_in(kloom__cond_waiters(cond), lock, &waiter,
				   kloom__on(cond, KLOOM__ON_COND), caller, deadline);

	kloom__after(&waiter);
	return error;
}

/* Under the lock. The waiter, if there is one, comes after the caller, and needs a wake. */
static inline const struct kloom__waiter *kloom__cond_claim(struct kloom_cond *cond)
{
	const struct kloom__waiter *waiter = kloom__waiter_claim(kloom__cond_waiters(cond));

	if (waiter)
		kloom__before(waiter);
	return waiter;
}

#endif /* KLOOM_COND_H */

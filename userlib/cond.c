// SPDX-License-Identifier: MIT
/* Condition variables. No wake-up is spurious, so a signal can hand something to a waiter. */
#include "mutex.h"

struct __attribute__((may_alias)) cond {
	struct kloom__lock lock;
	unsigned int visitors; /* the waiters, and those on their way out */
	struct kloom__list waiters;
};

_Static_assert(sizeof(struct cond) <= sizeof(struct kloom_cond), "the public size");

static int await_signal(struct cond *cond, struct kloom_mutex *mutex, struct kloom__task *caller,
			int64_t deadline)
{
	struct kloom__waiter waiter;
	struct kloom__wait wait;
	int outcome;

	kloom__wait_init(&wait, caller);
	kloom__lock(&cond->lock, caller);
	kloom__waiter_add(&cond->waiters, &waiter, &wait, 0);
	cond->visitors++;
	kloom__unlock(&cond->lock, caller);
	kloom_mutex_unlock(mutex);

	caller->waits_on = kloom__on(cond, KLOOM__ON_COND);
	outcome = kloom__wait_block(&wait, NULL, 0, deadline);
	caller->waits_on = NULL;

	kloom__lock(&cond->lock, caller);
	kloom__list_remove(&cond->waiters, &waiter.link);
	cond->visitors--;
	kloom__unlock(&cond->lock, caller);
	kloom__heed_kill(outcome);
	kloom__mutex_relock(mutex, caller);
	return outcome;
}

int kloom_cond_wait(struct kloom_cond *cond, struct kloom_mutex *mutex, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	uint32_t pending = kloom__flags(caller) & caller->heeds;

	if (!cond || !mutex)
		return -EINVAL;
	if ((pending & KLOOM__FORKED) || !kloom__mutex_is_owner(mutex, caller))
		return -EPERM;
	/* Not kloom__may_wait(): killed on entry or in the wait, a task dies without the mutex. */
	if (pending & KLOOM__KILLED) {
		kloom_mutex_unlock(mutex);
		kloom__die();
	}
	if (pending)
		return -ECANCELED;
	if (deadline <= 0)
		return -ETIME;
	return await_signal((struct cond *)cond, mutex, caller, deadline);
}

static int wake(struct cond *cond, bool all)
{
	struct kloom__task *caller = kloom__caller();
	unsigned int limit, woken = 0;

	if (kloom__is_forked(caller))
		return -EPERM;
	if (!cond)
		return -EINVAL;

	kloom__lock(&cond->lock, caller);
	/* The lock is dropped in between, to stay preemptible. Woken tasks may be back by then. */
	limit = all ? cond->visitors : 1;
	for (;;) {
		struct kloom__waiter *waiter = kloom__waiter_claim(&cond->waiters);
		bool more = waiter && ++woken < limit && cond->waiters.first;

		kloom__unlock_and_wake(&cond->lock, caller, waiter);
		if (!more)
			return woken;
		kloom__lock(&cond->lock, caller);
	}
}

int kloom_cond_signal(struct kloom_cond *cond)
{
	return wake((struct cond *)cond, false);
}

int kloom_cond_broadcast(struct kloom_cond *cond)
{
	return wake((struct cond *)cond, true);
}

bool kloom_cond_has_waiters(struct kloom_cond *cond)
{
	struct kloom__task *caller = kloom__caller();
	struct cond *inner = (struct cond *)cond;
	bool any;

	if (!cond || kloom__is_forked(caller))
		return false;
	kloom__lock(&inner->lock, caller);
	any = inner->waiters.first;
	kloom__unlock(&inner->lock, caller);
	return any;
}

// SPDX-License-Identifier: MIT
/* Condition variables. No wake-up is spurious, so a signal can hand something to a waiter. */
#include "cond.h"
#include "mutex.h"

static int await_signal(struct kloom_cond *cond, struct kloom_mutex *mutex,
			struct kloom__task *caller, int64_t deadline)
{
	struct kloom__lock *lock = kloom__lock_of(cond);
	struct kloom__waiter waiter;
	struct kloom__wait wait;
	int outcome;

	kloom__wait_init(&wait, caller);
	kloom__lock(lock, caller);
	kloom__waiter_add(kloom__cond_waiters(cond), &waiter, &wait, 0);
	kloom__unlock(lock, caller);
	kloom_mutex_unlock(mutex);

	caller->waits_on = kloom__on(cond, KLOOM__ON_COND);
	outcome = kloom__wait_block(&wait, NULL, 0, deadline);
	caller->waits_on = NULL;

	kloom__lock(lock, caller);
	kloom__list_remove(&waiter.link);
	kloom__unlock(lock, caller);
	kloom__happens_after(&waiter);
	kloom__die_if_killed(outcome);
	kloom__mutex_relock(mutex, caller);
	return outcome;
}

/*
 * For a caller that is cancelled already. It unlocks and yields, because a loop that ignores the
 * cancel can end only if other tasks get the mutex and a turn to run.
 */
static int yield_mutex(struct kloom_mutex *mutex, struct kloom__task *caller)
{
	kloom__happens_after(&caller->state);
	kloom_mutex_unlock(mutex);
	kloom_yield();
	kloom__mutex_relock(mutex, caller);
	return -ECANCELED;
}

int kloom_cond_wait(struct kloom_cond *cond, struct kloom_mutex *mutex, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	uint32_t pending = kloom__pending(caller);

	if (!cond || !mutex)
		return -EINVAL;
	if ((pending & KLOOM__FORKED) || !kloom__mutex_is_owner(mutex, caller))
		return -EPERM;
	/*
	 * This cannot use kloom__may_wait(). A killed task must die without the mutex, whether the
	 * kill came before the wait or during it.
	 */
	if (pending & KLOOM__KILLED) {
		kloom_mutex_unlock(mutex);
		kloom__die();
	}
	if (pending)
		return yield_mutex(mutex, caller);
	if (deadline <= 0)
		return -ETIME;
	return await_signal(cond, mutex, caller, deadline);
}

int kloom_cond_signal(struct kloom_cond *cond)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__lock *lock = kloom__lock_of(cond);
	const struct kloom__waiter *waiter;
	int error = kloom__may_use(cond, caller);

	if (error)
		return error;
	kloom__lock(lock, caller);
	waiter = kloom__cond_claim(cond);
	kloom__unlock_and_wake(lock, caller, waiter);
	return !!waiter;
}

int kloom_cond_broadcast(struct kloom_cond *cond)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__lock *lock = kloom__lock_of(cond);
	int error = kloom__may_use(cond, caller);

	if (error)
		return error;
	kloom__lock(lock, caller);
	return kloom__unlock_and_wake_all(lock, caller, kloom__cond_waiters(cond));
}

bool kloom_cond_has_waiters(struct kloom_cond *cond)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__lock *lock = kloom__lock_of(cond);
	bool any;

	if (kloom__may_use(cond, caller))
		return false;
	kloom__lock(lock, caller);
	any = kloom__cond_waiters(cond)->first;
	kloom__unlock(lock, caller);
	return any;
}

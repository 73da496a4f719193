// SPDX-License-Identifier: MIT
/* An unlock hands the mutex straight to the first waiter, so that nobody can overtake it. */
#include "mutex.h"

#define SPINS 32

static inline bool change_owner(struct kloom__mutex *mutex, uint64_t from, uint64_t to)
{
	return atomic_compare_exchange_strong(&mutex->owner, &from, to);
}

/* An owner on another CPU is often done sooner than a wait would be. */
static bool take_by_spinning(struct kloom__mutex *mutex, const struct kloom__task *caller)
{
	for (int i = 0; i < SPINS; i++) {
		uint64_t owner = atomic_load_explicit(&mutex->owner, memory_order_relaxed);

		if (owner & KLOOM__MUTEX_CONTENDED)
			break;
		if (!owner && change_owner(mutex, 0, caller->id))
			return true;
		kloom__relax();
	}
	return false;
}

/* Takes a free mutex, or marks a held one as contended. Needs the lock. */
static bool take_or_mark(struct kloom__mutex *mutex, const struct kloom__task *caller)
{
	uint64_t owner;

	do {
		owner = atomic_load(&mutex->owner);
	} while (!change_owner(mutex, owner, owner ? owner | KLOOM__MUTEX_CONTENDED : caller->id));
	return !owner;
}

static int lock_contended(struct kloom__mutex *mutex, struct kloom__task *caller, int64_t deadline)
{
	struct kloom__waiter waiter;
	int error = 0;

	if (deadline <= 0)
		return -ETIME;
	if (take_by_spinning(mutex, caller))
		return 0;
	kloom__lock(&mutex->lock, caller);
	if (!take_or_mark(mutex, caller))
		error = kloom__wait_in(&mutex->waiters, &mutex->lock, &waiter,
				       kloom__on(mutex, KLOOM__ON_MUTEX), caller, deadline);
	kloom__unlock(&mutex->lock, caller);
	return kloom__die_if_killed(error);
}

int kloom_mutex_lock(struct kloom_mutex *mutex, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_wait(caller);

	if (error)
		return error;
	if (!mutex)
		return -EINVAL;
	if (change_owner((struct kloom__mutex *)mutex, 0, caller->id))
		return 0;
	if (kloom__mutex_is_owner(mutex, caller))
		return -EDEADLK;
	return lock_contended((struct kloom__mutex *)mutex, caller, deadline);
}

void kloom__mutex_relock(struct kloom_mutex *mutex, struct kloom__task *caller)
{
	uint32_t earlier;

	if (change_owner((struct kloom__mutex *)mutex, 0, caller->id))
		return;
	earlier = kloom__set_interruptible(caller, caller->interruptible & ~KLOOM__CANCELLED);
	lock_contended((struct kloom__mutex *)mutex, caller, KLOOM_NEVER);
	kloom__set_interruptible(caller, earlier);
}

/*
 * False if every waiter has gone. The caller then still owns the mutex: set free under the lock, it
 * could be locked, unlocked and freed by another before the lock was dropped.
 */
static bool hand_over(struct kloom__mutex *mutex, struct kloom__task *caller)
{
	struct kloom__waiter *heir;
	uint64_t owner;

	kloom__lock(&mutex->lock, caller);
	heir = kloom__waiter_claim(&mutex->waiters);
	owner = heir ? heir->wait->task->id : caller->id;
	if (mutex->waiters.first)
		owner |= KLOOM__MUTEX_CONTENDED;
	atomic_store_explicit(&mutex->owner, owner, memory_order_relaxed);
	kloom__unlock_and_wake(&mutex->lock, caller, heir);
	return heir;
}

int kloom_mutex_unlock(struct kloom_mutex *mutex)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_use(mutex, caller);

	if (error)
		return error;
	while (!change_owner((struct kloom__mutex *)mutex, caller->id, 0)) {
		if (!kloom__mutex_is_owner(mutex, caller))
			return -EPERM;
		if (hand_over((struct kloom__mutex *)mutex, caller))
			break;
	}
	return 0;
}

// SPDX-License-Identifier: MIT
/*
 * Semaphores. A released permit goes straight to the first waiter, so no permit is free while a
 * task waits.
 */
#include "cond.h"

void kloom_sem_init(struct kloom_sem *sem, unsigned int permits)
{
	if (!sem)
		return;
	*sem = (struct kloom_sem){ .permits = permits };
	kloom__forget_order(sem);
}

int kloom_sem_acquire(struct kloom_sem *sem, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = sem ? kloom__may_wait(caller) : -EINVAL;
	struct kloom__lock *lock;

	if (error)
		return error;
	lock = kloom__lock_of(&sem->released);
	kloom__lock(lock, caller);
	if (sem->permits) {
		sem->permits--;
		kloom__happens_after(sem);
	} else {
		error = kloom__cond_await(&sem->released, lock, kloom__on(sem, KLOOM__ON_SEM),
					  caller, deadline);
	}
	kloom__unlock(lock, caller);
	return kloom__die_if_killed(error);
}

int kloom_sem_release(struct kloom_sem *sem)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_use(sem, caller);
	const struct kloom__waiter *next_owner;
	struct kloom__lock *lock;

	if (error)
		return error;
	lock = kloom__lock_of(&sem->released);
	kloom__lock(lock, caller);
	next_owner = kloom__cond_claim(&sem->released);
	if (!next_owner) {
		sem->permits++;
		kloom__happens_before(sem);
	}
	kloom__unlock_and_wake(lock, caller, next_owner);
	return 0;
}

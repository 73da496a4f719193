// SPDX-License-Identifier: MIT
/* Read-write locks. Whoever lets a waiter in counts it as a holder, so nobody can overtake it. */
#include "cond.h"

/* Under kloom__lock_of() itself. */
struct __attribute__((may_alias)) rwlock {
	struct kloom_cond may_read, may_write;
	uint64_t writer; /* an id, or 0 */
	uint64_t readers;
	uint64_t waiting_readers;
	uint64_t admissions; /* goes up when they are all let in */
};

_Static_assert(sizeof(struct rwlock) <= sizeof(struct kloom_rwlock), "the public size");

/* Lets in whoever may now have it, and drops the lock. */
static void admit(struct rwlock *rwlock, struct kloom__task *caller, bool readers_first)
{
	struct kloom__list *writers = kloom__cond_waiters(&rwlock->may_write);
	struct kloom__lock *lock = kloom__lock_of(rwlock);
	const struct kloom__waiter *heir = NULL;

	readers_first = readers_first && rwlock->waiting_readers;
	if (!rwlock->writer && !rwlock->readers && !readers_first)
		heir = kloom__waiter_claim(writers);
	if (heir)
		rwlock->writer = heir->wait->task->id;
	if (rwlock->writer || !rwlock->waiting_readers || (writers->first && !readers_first)) {
		kloom__unlock_and_wake(lock, caller, heir);
		return;
	}
	rwlock->readers += rwlock->waiting_readers;
	rwlock->waiting_readers = 0;
	rwlock->admissions++;
	kloom__unlock_and_wake_all(lock, caller, kloom__cond_waiters(&rwlock->may_read));
}

static int take_to_read(struct rwlock *rwlock, struct kloom__task *caller, int64_t deadline)
{
	uint64_t admissions = rwlock->admissions;
	int error;

	if (!rwlock->writer && !kloom__cond_waiters(&rwlock->may_write)->first) {
		rwlock->readers++;
		return 0;
	}
	rwlock->waiting_readers++;
	error = kloom__cond_await(&rwlock->may_read, kloom__lock_of(rwlock), caller, deadline);
	if (error && rwlock->admissions == admissions)
		rwlock->waiting_readers--;
	else if (error)
		rwlock->readers--;
	return error;
}

static int take_to_write(struct rwlock *rwlock, struct kloom__task *caller, int64_t deadline)
{
	if (rwlock->writer || rwlock->readers)
		return kloom__cond_await(&rwlock->may_write, kloom__lock_of(rwlock), caller,
					 deadline);
	rwlock->writer = caller->id;
	return 0;
}

static int take(struct rwlock *rwlock, bool to_write, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = rwlock ? kloom__may_wait(caller) : -EINVAL;

	if (error)
		return error;
	kloom__lock(kloom__lock_of(rwlock), caller);
	if (rwlock->writer == caller->id)
		error = -EDEADLK;
	else
		error = (to_write ? take_to_write : take_to_read)(rwlock, caller, deadline);
	/* Others may have queued behind one that gives up. */
	if (error)
		admit(rwlock, caller, false);
	else
		kloom__unlock(kloom__lock_of(rwlock), caller);
	return kloom__die_if_killed(error);
}

int kloom_rwlock_read(struct kloom_rwlock *rwlock, int64_t deadline)
{
	return take((struct rwlock *)rwlock, false, deadline);
}

int kloom_rwlock_write(struct kloom_rwlock *rwlock, int64_t deadline)
{
	return take((struct rwlock *)rwlock, true, deadline);
}

int kloom_rwlock_unlock(struct kloom_rwlock *rwlock)
{
	struct rwlock *inner = (struct rwlock *)rwlock;
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_use(rwlock, caller);
	bool wrote;

	if (error)
		return error;
	kloom__lock(kloom__lock_of(inner), caller);
	wrote = inner->writer == caller->id;
	if (wrote)
		inner->writer = 0;
	else if (inner->readers)
		inner->readers--;
	else
		error = -EPERM;
	admit(inner, caller, wrote);
	return error;
}

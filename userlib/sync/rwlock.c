// SPDX-License-Identifier: MIT
/*
 * Read-write locks. Whoever grants the lock to a waiter records it as a holder at once, so that
 * nobody can overtake it.
 */
#include "cond.h"
#include "userlib/core/loan.h"

/* All fields are under kloom__lock_of() this struct. */
struct __attribute__((may_alias)) rwlock {
	struct kloom_cond may_read, may_write;
	uint64_t writer; /* an id, or 0 */
	uint64_t readers;
	uint64_t listed[KLOOM__LISTED_READERS]; /* ids of readers, or 0 */
	uint32_t unlisted; /* how many readers found no room in listed */
	uint32_t waiting_readers;
	uint32_t
		reader_grants; /* goes up each time that the lock is granted to all waiting readers */
	uint8_t heaviest; /* no waiter's class is heavier */
	bool lent; /* the writer has a loan to repay */
};

_Static_assert(sizeof(struct rwlock) <= sizeof(struct kloom_rwlock), "the public size");
_Static_assert(offsetof(struct rwlock, writer) == offsetof(struct kloom__rwlock_holders, writer) &&
		       offsetof(struct rwlock, listed) ==
			       offsetof(struct kloom__rwlock_holders, listed),
	       "tools read the holders there");

static uint64_t *find_listed(struct rwlock *rwlock, uint64_t id)
{
	for (int i = 0; i < KLOOM__LISTED_READERS; i++)
		if (rwlock->listed[i] == id)
			return &rwlock->listed[i];
	return NULL;
}

/*
 * Readers are recorded so that an unlock by another task can be refused. A lock cannot allocate
 * memory, so a reader that does not fit in the list is only counted, both in the lock and in its
 * own record. If the count in the record reaches its limit, it stays there.
 */
static void note_reader(struct rwlock *rwlock, struct kloom__task *caller)
{
	uint64_t *place = find_listed(rwlock, 0);

	if (place) {
		*place = caller->id;
		return;
	}
	rwlock->unlisted++;
	if (caller->unlisted_reads < UINT16_MAX)
		caller->unlisted_reads++;
}

/* False if the caller cannot be one of the readers. */
static bool forget_reader(struct rwlock *rwlock, struct kloom__task *caller)
{
	uint64_t *place = find_listed(rwlock, caller->id);

	if (place) {
		*place = 0;
		return true;
	}
	if (!rwlock->unlisted || !caller->unlisted_reads)
		return false;
	rwlock->unlisted--;
	if (caller->unlisted_reads < UINT16_MAX)
		caller->unlisted_reads--;
	return true;
}

static void lend_to_holders(struct rwlock *rwlock, unsigned int class)
{
	if (rwlock->writer)
		kloom__lend(rwlock->writer, class, &rwlock->lent);
	else if (kloom__classes_are_used())
		kloom__lend_to_readers(rwlock, class);
}

/*
 * Lends the class of the heaviest remaining waiter to the holders that have just been granted the
 * lock.
 */
static void renew_loans(struct rwlock *rwlock, bool readers_wait)
{
	const struct kloom__list *writers = kloom__cond_waiters(&rwlock->may_write);
	const struct kloom__list *readers = kloom__cond_waiters(&rwlock->may_read);
	unsigned int of_writers, of_readers;

	readers_wait = readers_wait && readers->first;
	if (!kloom__classes_are_used() || (!writers->first && !readers_wait))
		return;
	of_writers = kloom__heaviest_waiter(writers, rwlock->heaviest);
	of_readers = kloom__heaviest_waiter(readers, rwlock->heaviest);
	if (!writers->first || (readers_wait && kloom__is_heavier(of_readers, of_writers)))
		rwlock->heaviest = of_readers;
	else
		rwlock->heaviest = of_writers;
	lend_to_holders(rwlock, rwlock->heaviest);
}

static int await(struct rwlock *rwlock, struct kloom_cond *turn, struct kloom__task *caller,
		 int64_t deadline)
{
	bool is_first = !kloom__cond_waiters(&rwlock->may_write)->first &&
			!kloom__cond_waiters(&rwlock->may_read)->first;
	bool is_heaviest = is_first || kloom__is_heavier(caller->class, rwlock->heaviest);
	uint32_t earlier;
	int error;

	if (deadline <= 0)
		return -ETIME;
	if (is_heaviest)
		rwlock->heaviest = caller->class;
	/*
	 * There may be many readers, and they have borrowed from the earlier waiters already. So
	 * lend to them only for a heavier waiter.
	 */
	if (is_heaviest || rwlock->writer)
		lend_to_holders(rwlock, caller->class);
	earlier = kloom__set_interruptible(caller, kloom__ends_lock_wait(caller, deadline));
	error = kloom__cond_await(turn, kloom__lock_of(rwlock), kloom__on(rwlock, KLOOM__ON_RWLOCK),
				  caller, deadline);
	kloom__set_interruptible(caller, earlier);
	return error;
}

/* Grants the lock to whoever may have it now, and drops the inner lock. */
static void grant(struct rwlock *rwlock, struct kloom__task *caller, bool readers_first)
{
	struct kloom__list *writers = kloom__cond_waiters(&rwlock->may_write);
	struct kloom__lock *lock = kloom__lock_of(rwlock);
	const struct kloom__waiter *next_owner = NULL;

	readers_first = readers_first && rwlock->waiting_readers;
	if (!rwlock->writer && !rwlock->readers && !readers_first)
		next_owner = kloom__waiter_claim(writers);
	if (next_owner) {
		rwlock->writer = next_owner->wait->task->id;
		renew_loans(rwlock, true);
	}
	if (rwlock->writer || !rwlock->waiting_readers || (writers->first && !readers_first)) {
		kloom__unlock_and_wake(lock, caller, next_owner);
		return;
	}
	rwlock->readers += rwlock->waiting_readers;
	rwlock->waiting_readers = 0;
	rwlock->reader_grants++;
	renew_loans(rwlock, false);
	kloom__unlock_and_wake_all(lock, caller, kloom__cond_waiters(&rwlock->may_read));
}

static int take_to_read(struct rwlock *rwlock, struct kloom__task *caller, int64_t deadline)
{
	uint32_t reader_grants = rwlock->reader_grants;
	int error;

	if (kloom__classes_are_used())
		kloom__reader_add(rwlock, caller);
	if (!rwlock->writer && !kloom__cond_waiters(&rwlock->may_write)->first) {
		rwlock->readers++;
		note_reader(rwlock, caller);
		return 0;
	}
	rwlock->waiting_readers++;
	error = await(rwlock, &rwlock->may_read, caller, deadline);
	if (!error)
		note_reader(rwlock, caller);
	else if (rwlock->reader_grants == reader_grants)
		rwlock->waiting_readers--;
	else
		rwlock->readers--;
	return error;
}

static int take_to_write(struct rwlock *rwlock, struct kloom__task *caller, int64_t deadline)
{
	if (rwlock->writer || rwlock->readers)
		return await(rwlock, &rwlock->may_write, caller, deadline);
	rwlock->writer = caller->id;
	return 0;
}

static int take(struct rwlock *rwlock, bool to_write, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = rwlock ? kloom__may_wait_for_lock(caller, deadline) : -EINVAL;
	const void *listed_for = caller->read_lock;
	bool had_loan = false;

	if (error)
		return error;
	kloom__lock(kloom__lock_of(rwlock), caller);
	if (rwlock->writer == caller->id)
		error = -EDEADLK;
	else
		error = (to_write ? take_to_write : take_to_read)(rwlock, caller, deadline);
	/* Others may have queued behind a waiter that gives up, and may be able to go ahead now. */
	if (error) {
		had_loan = caller->read_lock != listed_for && kloom__reader_remove(caller);
		grant(rwlock, caller, false);
	} else {
		kloom__unlock(kloom__lock_of(rwlock), caller);
		/* Readers are not ordered among themselves. */
		kloom__happens_after(&rwlock->writer);
		if (to_write)
			kloom__happens_after(&rwlock->readers);
	}
	if (had_loan)
		kloom__repay(caller);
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
	bool wrote, had_loan;

	if (error)
		return error;
	kloom__lock(kloom__lock_of(inner), caller);
	wrote = inner->writer == caller->id;
	had_loan = wrote ? inner->lent : caller->read_lock == inner && kloom__reader_remove(caller);
	if (wrote) {
		kloom__happens_before(&inner->writer);
		inner->writer = 0;
		inner->lent = false;
	} else if (forget_reader(inner, caller)) {
		kloom__happens_before(&inner->readers);
		inner->readers--;
	} else {
		error = -EPERM;
	}
	grant(inner, caller, wrote);
	if (had_loan)
		kloom__repay(caller);
	return error;
}

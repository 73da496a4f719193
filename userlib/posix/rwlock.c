// SPDX-License-Identifier: MIT
/* Read-write locks. As in glibc, readers go first unless the lock was made to prefer writers. */
#include "word.h"

/* All that an unlock needs is in one word, since the lock may be destroyed right after that changes. */
#define WRITTEN (1U << 31)
#define READERS_WAIT (1U << 30)
#define WRITERS_WAIT (1U << 29)
#define READERS (WRITERS_WAIT - 1)

/* It ends before the two fields that initialisers fill. */
struct rwlock {
	atomic_uint state;
	atomic_uint waiting_writers;
	_Atomic pid_t writer;
} __attribute__((may_alias));

_Static_assert(sizeof(struct rwlock) <= offsetof(pthread_rwlock_t, __data.__shared) &&
		       sizeof(struct rwlock) <= offsetof(pthread_rwlock_t, __data.__flags),
	       "see above");

/* Another process would take the writer's id for one of its own. */
static bool is_libcs(const pthread_rwlock_t *object)
{
	if (object->__data.__shared)
		settle_with_real_id("pthread_rwlock_wrlock");
	return object->__data.__shared;
}

static bool must_wait(pthread_rwlock_t *object, bool writes, unsigned int state)
{
	if (writes)
		return state & (WRITTEN | READERS);
	return state & WRITTEN ||
	       (object->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP &&
		((struct rwlock *)object)->waiting_writers);
}

static inline int try_to_lock(pthread_rwlock_t *object, bool writes)
{
	struct rwlock *lock = (struct rwlock *)object;
	unsigned int state = lock->state, taken;

	do {
		if (must_wait(object, writes, state))
			return EBUSY;
		if ((state & READERS) == READERS)
			return EAGAIN;
		taken = writes ? state | WRITTEN : state + 1;
	} while (!atomic_compare_exchange_weak(&lock->state, &state, taken));
	if (writes)
		atomic_store_explicit(&lock->writer, own_tid(), memory_order_relaxed);
	return 0;
}

static void wake_waiters(struct rwlock *lock, unsigned int marks)
{
	if (marks & WRITERS_WAIT)
		wake_line(&lock->state, 1, SECOND_LINE);
	if (marks & READERS_WAIT)
		wake_line(&lock->state, INT_MAX, FIRST_LINE);
}

static int wait_for_lock(pthread_rwlock_t *object, bool writes, struct moment until)
{
	uint32_t flags = KLOOM__WAIT_LOCK | (writes ? WAIT_IN_SECOND_LINE : 0);
	struct rwlock *lock = (struct rwlock *)object;
	int error;

	do {
		unsigned int state = lock->state |= writes ? WRITERS_WAIT : READERS_WAIT;

		if (must_wait(object, writes, state) &&
		    wait_on_word(&lock->state, state, until, flags) == -ETIMEDOUT)
			return ETIMEDOUT;
		error = try_to_lock(object, writes);
	} while (error == EBUSY);
	return error;
}

static int acquire(pthread_rwlock_t *object, bool writes, struct moment until)
{
	struct rwlock *lock = (struct rwlock *)object;
	int error = try_to_lock(object, writes);

	if (error != EBUSY)
		return error;
	if (lock->writer == own_tid())
		return EDEADLK;
	if (!writes)
		return wait_for_lock(object, false, until);

	lock->waiting_writers++;
	error = wait_for_lock(object, true, until);
	/* The unlock that woke it took the mark of all writers. Readers may have held back for it. */
	if (--lock->waiting_writers && !error)
		lock->state |= WRITERS_WAIT;
	if (error)
		wake_waiters(lock, atomic_fetch_and(&lock->state, ~READERS_WAIT) & READERS_WAIT);
	return error;
}

static int acquire_by(pthread_rwlock_t *object, bool writes, clockid_t clock,
		      const struct timespec *time)
{
	struct moment until;

	return take_moment(&until, clock, time) ? acquire(object, writes, until) : EINVAL;
}

INTERCEPT int pthread_rwlock_rdlock(pthread_rwlock_t *object)
{
	return is_libcs(object) ? LIBC(pthread_rwlock_rdlock)(object) :
				  acquire(object, false, NEVER);
}

INTERCEPT int pthread_rwlock_wrlock(pthread_rwlock_t *object)
{
	return is_libcs(object) ? LIBC(pthread_rwlock_wrlock)(object) :
				  acquire(object, true, NEVER);
}

INTERCEPT int pthread_rwlock_tryrdlock(pthread_rwlock_t *object)
{
	return is_libcs(object) ? LIBC(pthread_rwlock_tryrdlock)(object) :
				  try_to_lock(object, false);
}

INTERCEPT int pthread_rwlock_trywrlock(pthread_rwlock_t *object)
{
	return is_libcs(object) ? LIBC(pthread_rwlock_trywrlock)(object) :
				  try_to_lock(object, true);
}

INTERCEPT int pthread_rwlock_clockrdlock(pthread_rwlock_t *object, clockid_t clock,
					 const struct timespec *time)
{
	return is_libcs(object) ? LIBC(pthread_rwlock_clockrdlock)(object, clock, time) :
				  acquire_by(object, false, clock, time);
}

INTERCEPT int pthread_rwlock_clockwrlock(pthread_rwlock_t *object, clockid_t clock,
					 const struct timespec *time)
{
	return is_libcs(object) ? LIBC(pthread_rwlock_clockwrlock)(object, clock, time) :
				  acquire_by(object, true, clock, time);
}

INTERCEPT int pthread_rwlock_timedrdlock(pthread_rwlock_t *object, const struct timespec *time)
{
	return pthread_rwlock_clockrdlock(object, CLOCK_REALTIME, time);
}

INTERCEPT int pthread_rwlock_timedwrlock(pthread_rwlock_t *object, const struct timespec *time)
{
	return pthread_rwlock_clockwrlock(object, CLOCK_REALTIME, time);
}

INTERCEPT int pthread_rwlock_unlock(pthread_rwlock_t *object)
{
	struct rwlock *lock = (struct rwlock *)object;
	unsigned int state, left;

	if (object->__data.__shared)
		return LIBC(pthread_rwlock_unlock)(object);
	state = lock->state;
	if (state & WRITTEN)
		atomic_store_explicit(&lock->writer, 0, memory_order_relaxed);
	do
		left = (state & READERS) > 1 ? state - 1 : 0;
	while (!atomic_compare_exchange_weak(&lock->state, &state, left));
	if (!left)
		wake_waiters(lock, state);
	return 0;
}

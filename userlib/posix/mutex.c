// SPDX-License-Identifier: MIT
/* Mutexes, in the fields that glibc's initialisers and its pthread_mutex_init() fill. */
#include "mutex.h"

/* Bits of a mutex's kind. */
#define TYPE 0x3
#define OWNED_BY_A_THREAD 0x70 /* robust, inheriting or with a ceiling */
#define ELISION 0x300

int lock_word_slowly(atomic_uint *word, struct moment until)
{
	while (atomic_exchange(word, CONTENDED))
		if (wait_on_word(word, CONTENDED, until, KLOOM__WAIT_LOCK) == -ETIMEDOUT)
			return ETIMEDOUT;
	return 0;
}

static inline bool is_ours(const pthread_mutex_t *mutex)
{
	return !(mutex->__data.__kind & ~(TYPE | ELISION));
}

bool mutex_is_ours(const pthread_mutex_t *mutex)
{
	return is_ours(mutex);
}

static inline atomic_uint *word_of(pthread_mutex_t *mutex)
{
	return (atomic_uint *)&mutex->__data.__lock;
}

static inline int type_of(const pthread_mutex_t *mutex)
{
	return mutex->__data.__kind & TYPE;
}

static inline bool knows_owner(const pthread_mutex_t *mutex)
{
	return type_of(mutex) == PTHREAD_MUTEX_RECURSIVE ||
	       type_of(mutex) == PTHREAD_MUTEX_ERRORCHECK;
}

/* The kernel, or another process, will take the owner's id for a thread's. */
static int prepare_for_libc(const pthread_mutex_t *mutex)
{
	bool needs_thread = mutex->__data.__kind > 0 && mutex->__data.__kind & OWNED_BY_A_THREAD;

	if (needs_thread || knows_owner(mutex))
		settle_with_real_id("pthread_mutex_lock");
	return needs_thread && own_task() ? ENOTSUP : 0;
}

static int lock_again(pthread_mutex_t *mutex, int refusal)
{
	if (type_of(mutex) != PTHREAD_MUTEX_RECURSIVE)
		return refusal;
	if (mutex->__data.__count == UINT_MAX)
		return EAGAIN;
	mutex->__data.__count++;
	return 0;
}

static inline bool is_held_by_caller(const pthread_mutex_t *mutex)
{
	return knows_owner(mutex) && mutex->__data.__owner == own_tid();
}

/* pthread_mutex_destroy() looks at the number of users, and debuggers at the owner. */
static inline int take(pthread_mutex_t *mutex)
{
	mutex->__data.__owner = own_tid();
	if (knows_owner(mutex))
		mutex->__data.__count = 1;
	mutex->__data.__nusers++;
	return 0;
}

INTERCEPT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	if (!is_ours(mutex))
		return prepare_for_libc(mutex) ?: LIBC(pthread_mutex_trylock)(mutex);
	if (try_word(word_of(mutex)))
		return take(mutex);
	return is_held_by_caller(mutex) ? lock_again(mutex, EBUSY) : EBUSY;
}

/* A time that is not valid is refused only if it would be waited for. */
static __attribute__((noinline)) int lock_slowly(pthread_mutex_t *mutex, clockid_t clock,
						 const struct timespec *time)
{
	struct moment until = NEVER;

	if (is_held_by_caller(mutex))
		return lock_again(mutex, EDEADLK);
	if (time && !take_moment(&until, clock, time))
		return EINVAL;
	return lock_word_slowly(word_of(mutex), until) ?: take(mutex);
}

INTERCEPT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	if (!is_ours(mutex))
		return prepare_for_libc(mutex) ?: LIBC(pthread_mutex_lock)(mutex);
	return try_word(word_of(mutex)) ? take(mutex) : lock_slowly(mutex, 0, NULL);
}

INTERCEPT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
				      const struct timespec *time)
{
	if (!is_ours(mutex))
		return prepare_for_libc(mutex) ?: LIBC(pthread_mutex_clocklock)(mutex, clock, time);
	if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
		return EINVAL;
	return try_word(word_of(mutex)) ? take(mutex) : lock_slowly(mutex, clock, time);
}

INTERCEPT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time)
{
	return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}

INTERCEPT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	if (!is_ours(mutex))
		return LIBC(pthread_mutex_unlock)(mutex);
	if (knows_owner(mutex)) {
		if (mutex->__data.__owner != own_tid())
			return EPERM;
		if (--mutex->__data.__count)
			return 0;
	}
	mutex->__data.__owner = 0;
	mutex->__data.__nusers--;
	unlock_word(word_of(mutex));
	return 0;
}

// SPDX-License-Identifier: MIT
/* Condition variables. libc keeps those that processes share. */
#include "mutex.h"

#define SHARED_WAIT_STEP (10 * KLOOM_MILLISECOND)

struct cond {
	atomic_uint signals;
	atomic_uint users;
	clockid_t clock; /* zeroed, it is the default */
	uint32_t unused;
	uint64_t libcs[4]; /* where each version of glibc marks one as shared */
} __attribute__((may_alias));

_Static_assert(sizeof(struct cond) == sizeof(pthread_cond_t) && !CLOCK_REALTIME, "see above");

struct waiting {
	struct cond *cond;
	pthread_mutex_t *mutex;
};

static struct cond *if_ours(pthread_cond_t *object)
{
	struct cond *cond = (struct cond *)object;

	return cond->libcs[0] | cond->libcs[1] | cond->libcs[2] | cond->libcs[3] ? NULL : cond;
}

INTERCEPT int pthread_cond_init(pthread_cond_t *object, const pthread_condattr_t *attr)
{
	int shared = PTHREAD_PROCESS_PRIVATE;
	clockid_t clock = CLOCK_REALTIME;

	if (attr) {
		pthread_condattr_getpshared(attr, &shared);
		pthread_condattr_getclock(attr, &clock);
	}
	if (shared != PTHREAD_PROCESS_PRIVATE)
		return LIBC(pthread_cond_init)(object, attr);
	*(struct cond *)object = (struct cond){ .clock = clock };
	return 0;
}

INTERCEPT int pthread_cond_destroy(pthread_cond_t *object)
{
	struct cond *cond = if_ours(object);

	if (!cond)
		return LIBC(pthread_cond_destroy)(object);
	await_no_users(&cond->users);
	return 0;
}

static int notify(struct cond *cond, int most)
{
	if (cond->users) {
		cond->signals++;
		wake_word(&cond->signals, most);
	}
	return 0;
}

INTERCEPT int pthread_cond_signal(pthread_cond_t *object)
{
	struct cond *cond = if_ours(object);

	return cond ? notify(cond, 1) : LIBC(pthread_cond_signal)(object);
}

INTERCEPT int pthread_cond_broadcast(pthread_cond_t *object)
{
	struct cond *cond = if_ours(object);

	return cond ? notify(cond, INT_MAX) : LIBC(pthread_cond_broadcast)(object);
}

/* A signal that it has used up goes to another. */
static void abandon(void *data)
{
	const struct waiting *waiting = data;

	notify(waiting->cond, 1);
	leave_object(&waiting->cond->users);
	pthread_mutex_lock(waiting->mutex);
}

static int await_signal(struct waiting *waiting, unsigned int seen, struct moment until)
{
	int result;

	pthread_cleanup_push(abandon, waiting);
	do {
		pthread_testcancel();
		result = wait_on_word(&waiting->cond->signals, seen, until, WAIT_CANCELLABLE);
	} while (result != -ETIMEDOUT && waiting->cond->signals == seen);
	pthread_cleanup_pop(false);
	return result == -ETIMEDOUT ? ETIMEDOUT : 0;
}

static int wait_until(struct cond *cond, pthread_mutex_t *mutex, struct moment until)
{
	struct waiting waiting = { cond, mutex };
	unsigned int seen;
	int error;

	cond->users++;
	seen = cond->signals;
	error = pthread_mutex_unlock(mutex);
	if (error) {
		leave_object(&cond->users);
		return error;
	}
	error = await_signal(&waiting, seen, until);
	leave_object(&cond->users);
	return pthread_mutex_lock(mutex) ?: error;
}

static void lock_again(void *mutex)
{
	pthread_mutex_lock(mutex);
}

/*
 * libc would unlock the mutex without waking its tasks, so it gets another. A signal in between is
 * missed, and so the wait ends soon in any case, as POSIX allows.
 */
static int wait_on_shared(pthread_cond_t *object, pthread_mutex_t *mutex)
{
	struct timespec soon = timespec_of(deadline_after(SHARED_WAIT_STEP));
	pthread_mutex_t other = PTHREAD_MUTEX_INITIALIZER;
	int error = pthread_mutex_unlock(mutex);

	if (error)
		return error;
	LIBC(pthread_mutex_lock)(&other);
	pthread_cleanup_push(lock_again, mutex);
	LIBC(pthread_cond_clockwait)(object, &other, CLOCK_MONOTONIC, &soon);
	pthread_cleanup_pop(true);
	return 0;
}

INTERCEPT int pthread_cond_wait(pthread_cond_t *object, pthread_mutex_t *mutex)
{
	struct cond *cond = if_ours(object);

	if (cond)
		return wait_until(cond, mutex, NEVER);
	return mutex_is_ours(mutex) ? wait_on_shared(object, mutex) :
				      LIBC(pthread_cond_wait)(object, mutex);
}

INTERCEPT int pthread_cond_clockwait(pthread_cond_t *object, pthread_mutex_t *mutex,
				     clockid_t clock, const struct timespec *time)
{
	struct cond *cond = if_ours(object);
	struct moment until;

	if (!cond && !mutex_is_ours(mutex))
		return LIBC(pthread_cond_clockwait)(object, mutex, clock, time);
	if (!take_moment(&until, clock, time))
		return EINVAL;
	if (cond)
		return wait_until(cond, mutex, until);
	return wait_on_shared(object, mutex) ?: time_on(clock) >= until.time ? ETIMEDOUT : 0;
}

/* Which it is, only libc knows. But times on the two are decades apart. */
static clockid_t nearer_clock(const struct timespec *time)
{
	int64_t between = time_on(CLOCK_MONOTONIC) / 2 + time_on(CLOCK_REALTIME) / 2;

	return nanoseconds_of(time) < between ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

INTERCEPT int pthread_cond_timedwait(pthread_cond_t *object, pthread_mutex_t *mutex,
				     const struct timespec *time)
{
	const struct cond *cond = if_ours(object);

	if (cond)
		return pthread_cond_clockwait(object, mutex, cond->clock, time);
	if (!mutex_is_ours(mutex))
		return LIBC(pthread_cond_timedwait)(object, mutex, time);
	return pthread_cond_clockwait(object, mutex, nearer_clock(time), time);
}

// SPDX-License-Identifier: MIT
/* The calls of <threads.h>, which in libc reach its pthreads by inner names. */
#include <pthread.h>
#include <sched.h>
#include <threads.h>

#include "libc.h"

static int result_for(int error)
{
	switch (error) {
	case 0:
		return thrd_success;
	case EBUSY:
		return thrd_busy;
	case ETIMEDOUT:
		return thrd_timedout;
	case ENOMEM:
		return thrd_nomem;
	}
	return thrd_error;
}

/* An int comes back in the register that a pointer does. */
INTERCEPT int thrd_create(thrd_t *thread, thrd_start_t start, void *arg)
{
	return result_for(pthread_create(thread, NULL, (kloom_fn)(void (*)(void))start, arg));
}

INTERCEPT int thrd_join(thrd_t thread, int *result)
{
	void *value;
	int error = pthread_join(thread, &value);

	if (!error && result)
		*result = (int)(intptr_t)value;
	return result_for(error);
}

INTERCEPT int thrd_detach(thrd_t thread)
{
	return result_for(pthread_detach(thread));
}

INTERCEPT void thrd_exit(int result)
{
	pthread_exit((void *)(intptr_t)result);
}

INTERCEPT void thrd_yield(void)
{
	sched_yield();
}

INTERCEPT int thrd_sleep(const struct timespec *duration, struct timespec *left)
{
	int error = clock_nanosleep(CLOCK_REALTIME, 0, duration, left);

	return !error ? 0 : error == EINTR ? -1 : -2;
}

INTERCEPT int mtx_lock(mtx_t *mutex)
{
	return result_for(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

INTERCEPT int mtx_trylock(mtx_t *mutex)
{
	return result_for(pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

INTERCEPT int mtx_timedlock(mtx_t *mutex, const struct timespec *time)
{
	return result_for(pthread_mutex_timedlock((pthread_mutex_t *)mutex, time));
}

INTERCEPT int mtx_unlock(mtx_t *mutex)
{
	return result_for(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

INTERCEPT int cnd_init(cnd_t *cond)
{
	return result_for(pthread_cond_init((pthread_cond_t *)cond, NULL));
}

INTERCEPT void cnd_destroy(cnd_t *cond)
{
	pthread_cond_destroy((pthread_cond_t *)cond);
}

INTERCEPT int cnd_signal(cnd_t *cond)
{
	return result_for(pthread_cond_signal((pthread_cond_t *)cond));
}

INTERCEPT int cnd_broadcast(cnd_t *cond)
{
	return result_for(pthread_cond_broadcast((pthread_cond_t *)cond));
}

INTERCEPT int cnd_wait(cnd_t *cond, mtx_t *mutex)
{
	return result_for(pthread_cond_wait((pthread_cond_t *)cond, (pthread_mutex_t *)mutex));
}

INTERCEPT int cnd_timedwait(cnd_t *cond, mtx_t *mutex, const struct timespec *time)
{
	return result_for(
		pthread_cond_timedwait((pthread_cond_t *)cond, (pthread_mutex_t *)mutex, time));
}

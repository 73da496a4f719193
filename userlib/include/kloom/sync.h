/* SPDX-License-Identifier: MIT */
/* Locks and the like. Any thread. Each is ready when zeroed, and has nothing to destroy. */
#ifndef KLOOM_SYNC_API_H
#define KLOOM_SYNC_API_H

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The fields are the library's. Waiters are served in the order they came.
 *
 * A mutex or a read-write lock may be freed once it is unlocked and no call to lock it is under
 * way. A condition variable, a semaphore or a wait group may be freed once its waiters have been
 * released, even if they have yet to return.
 *
 * A cancel ends a wait for a mutex, a read-write lock or a once only if that wait has a deadline.
 */

struct kloom_mutex {
	uint64_t opaque[4];
};

/*
 * Waits. The task owns the mutex, whichever thread it is on. A caller may take a free mutex ahead
 * of those who wait, but after a millisecond an unlock hands the mutex to the first waiter. In a
 * cooperative runtime every unlock does so. -EDEADLK: the caller owns the mutex.
 */
KLOOM_WAIT_API int kloom_mutex_lock(struct kloom_mutex *mutex, int64_t deadline);

/* The same with no deadline and no result. A caller that owns the mutex waits for ever. */
KLOOM_API void kloom_mutex_enter(struct kloom_mutex *mutex);

/* -EPERM: the caller does not own it. */
KLOOM_API int kloom_mutex_unlock(struct kloom_mutex *mutex);

struct kloom_cond {
	uint64_t opaque[4];
};

/*
 * Waits. The mutex is unlocked meanwhile, and is locked again on return, also after -ETIME or
 * -ECANCELED. Gives 0 if and only if a signal or a broadcast woke this waiter. -EPERM: the caller
 * does not own the mutex.
 */
KLOOM_WAIT_API int kloom_cond_wait(struct kloom_cond *cond, struct kloom_mutex *mutex,
				   int64_t deadline);

/* They wake the first waiter, or all, and give how many they woke. */
KLOOM_API int kloom_cond_signal(struct kloom_cond *cond);
KLOOM_API int kloom_cond_broadcast(struct kloom_cond *cond);

KLOOM_API bool kloom_cond_has_waiters(struct kloom_cond *cond);

/* Zeroed, it has no permits. */
struct kloom_sem {
	struct kloom_mutex mutex;
	struct kloom_cond released;
	uint64_t permits;
	uint64_t reserved[3];
};

KLOOM_API void kloom_sem_init(struct kloom_sem *sem, unsigned int permits);

/* Waits. Takes a permit if and only if it gives 0. */
KLOOM_WAIT_API int kloom_sem_acquire(struct kloom_sem *sem, int64_t deadline);

/* Adds a permit. The caller need not have taken any. */
KLOOM_API int kloom_sem_release(struct kloom_sem *sem);

/*
 * When readers and writers both wait, one writer and all the readers take turns. It does not nest.
 */
struct kloom_rwlock {
	struct kloom_mutex mutex;
	struct kloom_cond may_read, may_write;
	uint64_t readers;
	uint64_t writer;
	uint64_t reserved[2];
};

/* Wait. -EDEADLK: the caller holds it for writing. */
KLOOM_WAIT_API int kloom_rwlock_read(struct kloom_rwlock *rwlock, int64_t deadline);
KLOOM_WAIT_API int kloom_rwlock_write(struct kloom_rwlock *rwlock, int64_t deadline);

/* -EPERM: the caller does not hold it. */
KLOOM_API int kloom_rwlock_unlock(struct kloom_rwlock *rwlock);

struct kloom_waitgroup {
	struct kloom_mutex mutex;
	struct kloom_cond emptied;
	int64_t count;
	uint64_t reserved[3];
};

/* The first adds count, and the second subtracts 1. -EINVAL: the count would go below zero. */
KLOOM_API int kloom_waitgroup_add(struct kloom_waitgroup *waitgroup, int count);
KLOOM_API int kloom_waitgroup_done(struct kloom_waitgroup *waitgroup);

/* Waits until the count is zero. */
KLOOM_WAIT_API int kloom_waitgroup_wait(struct kloom_waitgroup *waitgroup, int64_t deadline);

struct kloom_once {
	struct kloom_mutex mutex;
	uint64_t done;
	uint64_t reserved[3];
};

/*
 * Waits while another caller runs fn. Gives 0 once any call of fn has succeeded. If fn gives a
 * negative result, only the caller that ran it gets that result, and the next caller runs fn again.
 * -EDEADLK: called from its own fn.
 */
KLOOM_WAIT_API int kloom_once_call(struct kloom_once *once, int (*fn)(void *arg), void *arg,
				   int64_t deadline);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_SYNC_API_H */

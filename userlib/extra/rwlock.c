// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "brief.h"

/* Values of writer that are no task's handle. */
#define PLAIN_THREAD (1ULL << 63)
#define WAKING UINT64_MAX

static uint64_t identity(void)
{
	kloom_task_t self = kloom_self();

	return self ? self : PLAIN_THREAD | pthread_self();
}

static int enter(struct kloom_rwlock *rwlock)
{
	int error = rwlock ? kloom_mutex_lock(&rwlock->mutex, KLOOM_NEVER) : -EINVAL;

	if (error || rwlock->writer != identity())
		return error;
	kloom_mutex_unlock(&rwlock->mutex);
	return -EDEADLK;
}

/* Lets in whoever may now have the lock. */
static void admit(struct kloom_rwlock *rwlock, bool readers_turn)
{
	if (rwlock->writer)
		return;
	if (readers_turn)
		rwlock->readers += kloom_cond_broadcast(&rwlock->may_read);
	if (!rwlock->readers && kloom_cond_signal(&rwlock->may_write))
		rwlock->writer = WAKING;
	else if (!kloom_cond_has_waiters(&rwlock->may_write))
		rwlock->readers += kloom_cond_broadcast(&rwlock->may_read);
}

int kloom_rwlock_read(struct kloom_rwlock *rwlock, int64_t deadline)
{
	int error = enter(rwlock);

	if (error)
		return error;
	admit(rwlock, false); /* a writer that was killed while it waited could not do this */
	if (rwlock->writer || kloom_cond_has_waiters(&rwlock->may_write))
		error = kloom_cond_wait(&rwlock->may_read, &rwlock->mutex, deadline);
	else
		rwlock->readers++;
	kloom_mutex_unlock(&rwlock->mutex);
	return error;
}

int kloom_rwlock_write(struct kloom_rwlock *rwlock, int64_t deadline)
{
	int error = enter(rwlock);

	if (error)
		return error;
	if (rwlock->writer || rwlock->readers)
		error = kloom_cond_wait(&rwlock->may_write, &rwlock->mutex, deadline);
	if (error)
		admit(rwlock, false); /* readers may have queued behind this writer */
	else
		rwlock->writer = identity();
	kloom_mutex_unlock(&rwlock->mutex);
	return error;
}

int kloom_rwlock_unlock(struct kloom_rwlock *rwlock)
{
	int error = rwlock ? lock_despite_cancel(&rwlock->mutex) : -EINVAL;

	if (error)
		return error;
	if (rwlock->readers) {
		rwlock->readers--;
		admit(rwlock, false);
	} else if (rwlock->writer == identity()) {
		rwlock->writer = 0;
		admit(rwlock, true);
	} else {
		error = -EPERM;
	}
	kloom_mutex_unlock(&rwlock->mutex);
	return error;
}

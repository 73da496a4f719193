// SPDX-License-Identifier: MIT
#include "brief.h"

void kloom_sem_init(struct kloom_sem *sem, unsigned int permits)
{
	if (sem)
		*sem = (struct kloom_sem){ .permits = permits };
}

int kloom_sem_acquire(struct kloom_sem *sem, int64_t deadline)
{
	int error = sem ? kloom_mutex_lock(&sem->mutex, KLOOM_NEVER) : -EINVAL;

	if (error)
		return error;
	if (sem->permits)
		sem->permits--;
	else
		error = kloom_cond_wait(&sem->released, &sem->mutex, deadline);
	kloom_mutex_unlock(&sem->mutex);
	return error;
}

int kloom_sem_release(struct kloom_sem *sem)
{
	int error = sem ? lock_despite_cancel(&sem->mutex) : -EINVAL;

	if (error)
		return error;
	if (!kloom_cond_signal(&sem->released))
		sem->permits++;
	return kloom_mutex_unlock(&sem->mutex);
}

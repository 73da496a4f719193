// SPDX-License-Identifier: MIT
#include "brief.h"

int kloom_waitgroup_add(struct kloom_waitgroup *waitgroup, int count)
{
	int error = waitgroup ? lock_despite_cancel(&waitgroup->mutex) : -EINVAL;

	if (error)
		return error;
	if (waitgroup->count + count < 0)
		error = -EINVAL;
	else
		waitgroup->count += count;
	if (!waitgroup->count)
		kloom_cond_broadcast(&waitgroup->emptied);
	kloom_mutex_unlock(&waitgroup->mutex);
	return error;
}

int kloom_waitgroup_done(struct kloom_waitgroup *waitgroup)
{
	return kloom_waitgroup_add(waitgroup, -1);
}

int kloom_waitgroup_wait(struct kloom_waitgroup *waitgroup, int64_t deadline)
{
	int error = waitgroup ? kloom_mutex_lock(&waitgroup->mutex, KLOOM_NEVER) : -EINVAL;

	if (error)
		return error;
	if (waitgroup->count)
		error = kloom_cond_wait(&waitgroup->emptied, &waitgroup->mutex, deadline);
	kloom_mutex_unlock(&waitgroup->mutex);
	return error;
}

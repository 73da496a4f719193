// SPDX-License-Identifier: MIT
/* Wait groups: a count, and those who wait for it to reach zero. */
#include "cond.h"

int kloom_waitgroup_add(struct kloom_waitgroup *waitgroup, int count)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_use(waitgroup, caller);
	struct kloom__lock *lock;

	if (error)
		return error;
	lock = kloom__lock_of(&waitgroup->emptied);
	kloom__lock(lock, caller);
	if (count < 0)
		kloom__happens_before(waitgroup);
	if (waitgroup->count + count < 0)
		error = -EINVAL;
	else
		waitgroup->count += count;
	if (waitgroup->count)
		kloom__unlock(lock, caller);
	else
		kloom__unlock_and_wake_all(lock, caller, kloom__cond_waiters(&waitgroup->emptied));
	return error;
}

int kloom_waitgroup_done(struct kloom_waitgroup *waitgroup)
{
	return kloom_waitgroup_add(waitgroup, -1);
}

int kloom_waitgroup_wait(struct kloom_waitgroup *waitgroup, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = waitgroup ? kloom__may_wait(caller) : -EINVAL;
	struct kloom__lock *lock;

	if (error)
		return error;
	lock = kloom__lock_of(&waitgroup->emptied);
	kloom__lock(lock, caller);
	if (waitgroup->count)
		error = kloom__cond_await(&waitgroup->emptied, lock,
					  kloom__on(waitgroup, KLOOM__ON_WAITGROUP), caller,
					  deadline);
	if (!error)
		kloom__happens_after(waitgroup);
	kloom__unlock(lock, caller);
	return kloom__die_if_killed(error);
}

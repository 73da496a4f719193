// SPDX-License-Identifier: MIT
/* Running a function once. */
#include <kloom.h>

#include "userlib/base/race.h"

static bool is_done(const struct kloom_once *once)
{
	if (!__atomic_load_n(&once->done, __ATOMIC_ACQUIRE))
		return false;
	kloom__happens_after(&once->done);
	return true;
}

int kloom_once_call(struct kloom_once *once, int (*fn)(void *arg), void *arg, int64_t deadline)
{
	int result;

	if (!once || !fn)
		return -EINVAL;
	if (is_done(once))
		return 0;
	result = kloom_mutex_lock(&once->mutex, deadline);
	if (result)
		return is_done(once) ? 0 : result;
	if (!is_done(once)) {
		result = fn(arg);
		kloom__happens_before(&once->done);
		__atomic_store_n(&once->done, result >= 0, __ATOMIC_RELEASE);
	}
	kloom_mutex_unlock(&once->mutex);
	return result < 0 ? result : 0;
}

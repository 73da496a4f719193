// SPDX-License-Identifier: MIT
#include <time.h>

#include "userlib/backend/device/sys.h"

int64_t kloom_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * KLOOM_SECOND + now.tv_nsec;
}

int kloom_sleep_until(int64_t deadline)
{
	struct kloom__task *task = kloom__current();
	int result = kloom__task_may_wait(task) ?: kloom__sys_wait(task, 0, NULL, 0, deadline);

	return result == -ETIME ? 0 : (int)kloom__heed_kill(result);
}

int kloom_sleep(int64_t duration)
{
	int64_t deadline;

	/* The clock is never negative, so only a sum that is too large can overflow. */
	if (__builtin_add_overflow(kloom_now(), duration, &deadline))
		deadline = KLOOM_NEVER;
	return kloom_sleep_until(deadline);
}

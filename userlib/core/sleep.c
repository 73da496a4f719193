// SPDX-License-Identifier: MIT
/* Waiting for time alone. */
#include "end.h"
#include "userlib/backend/backend.h"

int kloom_sleep_until(int64_t deadline)
{
	struct kloom__task *task = kloom__current();
	int result = kloom__task_may_wait(task) ?: kloom__suspend(task, 0, NULL, 0, deadline);

	return result == -ETIME ? 0 : (int)kloom__die_if_killed(result);
}

int kloom_sleep(int64_t duration)
{
	int64_t deadline;

	/* The clock is never negative, so only a sum that is too large can overflow. */
	if (__builtin_add_overflow(kloom_now(), duration, &deadline))
		deadline = KLOOM_NEVER;
	return kloom_sleep_until(deadline);
}

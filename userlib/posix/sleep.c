// SPDX-License-Identifier: MIT
/* Sleeps and yields. */
#include <sched.h>
#include <unistd.h>

#include "wait.h"

/* 0, -EINTR or -ECANCELED. */
static int sleep_until(struct moment until)
{
	for (;;) {
		long result = await_any(NULL, 0, deadline_for(until), 0, NULL);

		if (result == -ETIME && has_come(until))
			return 0;
		if (result != -ETIME && result != -EAGAIN)
			return result == -ERESTART ? -EINTR : (int)result;
	}
}

static int sleep_for(const struct timespec *duration, struct timespec *left)
{
	int64_t deadline = deadline_after(nanoseconds_of(duration));
	int error = sleep_until((struct moment){ CLOCK_MONOTONIC, deadline });

	if (error && left)
		*left = timespec_of(time_until(deadline));
	return error;
}

static bool is_for_task(const struct timespec *time)
{
	return task_that_may_wait() && time && time->tv_sec >= 0 && is_valid_time(time);
}

INTERCEPT int sched_yield(void)
{
	if (!task_that_may_wait())
		return LIBC(sched_yield)();
	after_wait(backend()->yield());
	return 0;
}

INTERCEPT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
			      struct timespec *left)
{
	if (!is_for_task(time) || (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME &&
				   clock != CLOCK_BOOTTIME && clock != CLOCK_TAI))
		return LIBC(clock_nanosleep)(clock, flags, time, left);
	if (flags & TIMER_ABSTIME)
		return -sleep_until((struct moment){ clock, nanoseconds_of(time) });
	/* Programs sleep for no time to let others run. */
	if (!nanoseconds_of(time))
		sched_yield();
	return -sleep_for(time, left);
}

INTERCEPT int nanosleep(const struct timespec *duration, struct timespec *left)
{
	return (int)with_errno(-clock_nanosleep(CLOCK_REALTIME, 0, duration, left));
}

INTERCEPT int usleep(useconds_t microseconds)
{
	struct timespec duration = timespec_of(microseconds * KLOOM_MICROSECOND);

	return nanosleep(&duration, NULL);
}

INTERCEPT unsigned int sleep(unsigned int seconds)
{
	struct timespec time = { .tv_sec = seconds };

	return nanosleep(&time, &time) ? time.tv_sec : 0;
}

INTERCEPT int pause(void)
{
	return task_that_may_wait() ? (int)with_errno(sleep_until(NEVER)) : LIBC(pause)();
}

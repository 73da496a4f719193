/* SPDX-License-Identifier: MIT */
/*
 * Sleeping on a word. Safe in a signal handler. These are not private futexes, whose table in recent
 * kernels has a few buckets for each CPU: among 10,000 sleepers, each wake would search hundreds.
 */
#ifndef KLOOM_FUTEX_H
#define KLOOM_FUTEX_H

#include <limits.h>
#include <linux/futex.h>
#include <time.h>

#include "arch.h"
#include "kloom.h"
#include "race.h"

static inline struct timespec kloom__timespec(int64_t time)
{
	return (struct timespec){ time / KLOOM_SECOND, time % KLOOM_SECOND };
}

/* Sleeps if the 32-bit word has that value. -ETIME at the deadline, and 0 for any other reason. */
static inline int kloom__futex_wait(const void *word, uint32_t value, int64_t deadline)
{
	struct timespec until = kloom__timespec(deadline);
	long result;

	if (deadline <= 0)
		return -ETIME;
	result = kloom__syscall(SYS_futex, word, FUTEX_WAIT_BITSET, value,
				deadline == KLOOM_NEVER ? NULL : &until, NULL,
				FUTEX_BITSET_MATCH_ANY);
	if (result == -EINTR)
		kloom__run_deferred_handlers();
	return result == -ETIMEDOUT ? -ETIME : 0;
}

/* Wakes all. The word need not be there any more. */
static inline void kloom__futex_wake(const void *word)
{
	kloom__syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

#endif /* KLOOM_FUTEX_H */

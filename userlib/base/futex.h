/* SPDX-License-Identifier: MIT */
/*
 * Sleeping on a word. Safe in a signal handler.
 *
 * These futexes are deliberately not private. Recent kernels give the private table only a few
 * buckets for each CPU, so among 10,000 sleepers each wake would search hundreds.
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

/* Sleeps if the 32-bit word equals @value. Gives -ETIME at the deadline, and otherwise 0. */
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

/* Wakes all who sleep on the word. It is harmless if the word's memory has been freed. */
static inline void kloom__futex_wake(const void *word)
{
	kloom__syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

#endif /* KLOOM_FUTEX_H */

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The board is the memory in which workers count. Another process reads it, because a scheduler
 * that starves the workers could also starve an observer among them.
 */
#ifndef COMPARE_BOARD_H
#define COMPARE_BOARD_H

#include <stdatomic.h>
#include <time.h>

#include "load.h"

/*
 * The workers' program inherits the board, and a pipe on which it says that it has started all
 * workers.
 */
#define BOARD_FD 10
#define READY_FD 11

#define MAX_SAMPLES 16384

struct counters {
	atomic_long units;
	atomic_long children_cpu;
	atomic_int ids[MAX_WORKERS];
	atomic_long
		due[MAX_WORKERS]; /* when a light worker should next wake, or 0 if not yet known */
	atomic_long samples;
	atomic_long lateness[MAX_SAMPLES];
};

struct board {
	struct load load;
	struct counters counters[MAX_GROUPS];
};

static inline long read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline long now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static inline void sleep_until(long time)
{
	struct timespec until = { time / SECOND, time % SECOND };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

#endif

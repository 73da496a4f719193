/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef UNMODIFIED_ELAPSED_H
#define UNMODIFIED_ELAPSED_H

#include <time.h>

/* Nanoseconds since the last call, which under --icount are instructions. */
static inline long elapsed(void)
{
	static struct timespec last;
	struct timespec before = last;

	clock_gettime(CLOCK_MONOTONIC, &last);
	return (last.tv_sec - before.tv_sec) * 1000000000 + last.tv_nsec - before.tv_nsec;
}

#endif

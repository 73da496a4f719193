/* SPDX-License-Identifier: MIT */
/*
 * A wait sees the deadline, but a call that finds its descriptor always ready never waits. So it
 * works in steps of bounded size, and looks between them.
 */
#ifndef KLOOM_STEP_H
#define KLOOM_STEP_H

#include "kloom.h"

/* docs/api/io.md promises both. */
#define KLOOM__STEP_SIZE ((size_t)1 << 20)
#define KLOOM__SURE_STEPS 64

/*
 * For a call that has made a step and has more to do. The first steps are made whatever the time,
 * so that a deadline in the past takes what is ready, though it comes in pieces.
 */
static inline bool kloom__overdue(unsigned int *steps, size_t moved, int64_t deadline)
{
	if (*steps < KLOOM__SURE_STEPS)
		++*steps;
	return (*steps == KLOOM__SURE_STEPS || moved >= KLOOM__STEP_SIZE) &&
	       kloom_now() >= deadline;
}

#endif /* KLOOM_STEP_H */

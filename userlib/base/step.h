/* SPDX-License-Identifier: MIT */
/*
 * A wait ends at its deadline, but a call whose descriptor is always ready never waits. So such a
 * call works in steps of bounded size, and checks the deadline between them.
 */
#ifndef KLOOM_STEP_H
#define KLOOM_STEP_H

#include "kloom.h"

/* docs/api/io.md promises both numbers. */
#define KLOOM__STEP_SIZE ((size_t)1 << 20)
#define KLOOM__SURE_STEPS 64

/*
 * Whether a call that has made a step, and has more to do, must stop for its deadline. The first
 * steps are made whatever the time. Then a call with a deadline in the past still takes what is
 * ready, even if that comes in small pieces.
 */
static inline bool kloom__overdue(unsigned int *steps, size_t moved, int64_t deadline)
{
	if (*steps < KLOOM__SURE_STEPS)
		++*steps;
	return (*steps == KLOOM__SURE_STEPS || moved >= KLOOM__STEP_SIZE) &&
	       kloom_now() >= deadline;
}

#endif /* KLOOM_STEP_H */

/* SPDX-License-Identifier: MIT */
/*
 * The locks in this directory keep their state under a kloom_mutex that nobody holds for long, so
 * they take it without a deadline. All that they know of a waiter is its place in a kloom_cond.
 * One that is killed thus leaves no record behind, though those it held up must wait for the lock's
 * next call. A signal is the grant of what a waiter waited for.
 */
#ifndef KLOOM_EXTRA_BRIEF_H
#define KLOOM_EXTRA_BRIEF_H

#include <kloom.h>

/* For giving something back, which a cancelled task must be able to do. */
static inline int lock_despite_cancel(struct kloom_mutex *mutex)
{
	int error;

	kloom_shield();
	error = kloom_mutex_lock(mutex, KLOOM_NEVER);
	kloom_unshield();
	return error;
}

#endif /* KLOOM_EXTRA_BRIEF_H */

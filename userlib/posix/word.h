/* SPDX-License-Identifier: MIT */
/*
 * Waiting on a word of private memory, which all the locks are made of. Tasks wait in the library's
 * table, and threads on the kernel's futex. A kloom task's cancel does not end such a wait.
 */
#ifndef KLOOM_POSIX_WORD_H
#define KLOOM_POSIX_WORD_H

#include <limits.h>

#include "wait.h"

/* Besides KLOOM__WAIT_LOCK. */
#define WAIT_CANCELLABLE (1U << 31) /* it is a cancellation point */
#define WAIT_IN_SECOND_LINE (1U << 30)

/* The bits with which those of each line wait. */
#define FIRST_LINE 1
#define SECOND_LINE 2

/* 0, also for no reason; -ETIMEDOUT; or -EINTR where the kernel's futex would give that. */
int wait_on_word(atomic_uint *word, unsigned int expected, struct moment until, uint32_t flags);

/* Up to so many tasks, and as many threads. It does not touch the word. */
void wake_line(atomic_uint *word, int most, uint32_t line);

static inline void wake_word(atomic_uint *word, int most)
{
	wake_line(word, most, FIRST_LINE);
}

/* Their halves for tasks. The first may also give the results of wait.h. */
int wait_on_word_as_task(atomic_uint *word, unsigned int expected, uint32_t bits, int64_t deadline,
			 uint32_t flags);
int wake_tasks(atomic_uint *word, int most, uint32_t bits);
int move_tasks(atomic_uint *word, int most, atomic_uint *other);

/* For the timed locks. False if POSIX has them refuse it. */
static inline bool take_moment(struct moment *moment, clockid_t clock, const struct timespec *time)
{
	*moment = (struct moment){ clock, nanoseconds_of(time) };
	return is_valid_time(time) && (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC);
}

/* An object may be destroyed once its waiters are woken, so that waits until they have left. */
void leave_object(atomic_uint *users);
void await_no_users(atomic_uint *users);

#endif /* KLOOM_POSIX_WORD_H */

/* SPDX-License-Identifier: MIT */
/*
 * What the layer's waits share. Besides a count, -ETIME and the like, each may give:
 *
 *   -EAGAIN     look again; the caller may have become a thread
 *   -EINTR      it has, and a signal's handler has run
 *   -ERESTART   the same, and that handler has SA_RESTART
 *   -ECANCELED  in a kloom program: the task is cancelled
 */
#ifndef KLOOM_POSIX_WAIT_H
#define KLOOM_POSIX_WAIT_H

#include <time.h>

#include "settle.h"

/* What else ends a wait that may fail. */
static inline uint32_t interruptions(const struct kloom__task *task)
{
	return this_guest_task() ? KLOOM__CANCELLED : kloom__wait_flags(task);
}

long after_failed_wait(long result);

/* Follows each call into the back end that may switch. */
static inline long after_wait(long result)
{
	const struct guest *guest = this_guest_task();

	if (guest)
		bring_mask(guest);
	if (__builtin_expect(result < 0 || (guest && is_asked_to_settle(guest)), 0))
		return after_failed_wait(result);
	return result;
}

/* As poll(2), with the back end's flags. A caller that has become a thread takes on the mask. */
long await_any(struct pollfd *fds, nfds_t count, int64_t deadline, uint32_t flags,
	       const sigset_t *mask);

/* In line with others who will use the event up. Gives a positive number once it is ready. */
long await_turn(int fd, short event, int64_t deadline);

/* For a socket's call: 0 if the descriptor does not wait, or else when its time-out ends. */
int64_t deadline_of(int fd, short event);

static inline bool is_valid_time(const struct timespec *time)
{
	return time->tv_nsec >= 0 && time->tv_nsec < KLOOM_SECOND;
}

/* Saturates. A time before 0 is 0. */
static inline int64_t nanoseconds_of(const struct timespec *time)
{
	if (time->tv_sec >= KLOOM_NEVER / KLOOM_SECOND)
		return KLOOM_NEVER;
	return time->tv_sec < 0 ? 0 : time->tv_sec * KLOOM_SECOND + time->tv_nsec;
}

static inline struct timespec timespec_of(int64_t nanoseconds)
{
	return (struct timespec){ nanoseconds / KLOOM_SECOND, nanoseconds % KLOOM_SECOND };
}

int64_t time_on(clockid_t clock);
int64_t deadline_after(int64_t duration);
int64_t time_until(int64_t deadline);

/* A time on any clock. */
struct moment {
	clockid_t clock;
	int64_t time;
};

#define NEVER ((struct moment){ CLOCK_MONOTONIC, KLOOM_NEVER })

/* When it will come, unless its clock is set meanwhile. */
int64_t deadline_for(struct moment moment);

static inline bool has_come(struct moment moment)
{
	return moment.clock == CLOCK_MONOTONIC || time_on(moment.clock) >= moment.time;
}

#endif /* KLOOM_POSIX_WAIT_H */

// SPDX-License-Identifier: MIT
/* Waits for descriptors and for time, by a task or by one that has just become a thread. */
#include <fcntl.h>

#include "wait.h"

long after_failed_wait(long result)
{
	const struct guest *guest = this_guest_task();

	if (guest && is_asked_to_settle(guest)) {
		int effect = settle(NULL);

		if (result == -ECANCELED)
			return effect;
	}
	if (result == -EOWNERDEAD)
		services->die();
	/* The second: it settled in a handler, on its way to the wait. */
	return result == -EINTR || (result == -EPERM && !own_task()) ? -EAGAIN : result;
}

static long await_as_thread(struct pollfd *fds, nfds_t count, int64_t deadline,
			    const sigset_t *mask)
{
	struct timespec left = timespec_of(time_until(deadline));

	return without_errno(LIBC(ppoll)(fds, count, deadline == KLOOM_NEVER ? NULL : &left, mask)) ?:
		       -ETIME;
}

long await_any(struct pollfd *fds, nfds_t count, int64_t deadline, uint32_t flags,
	       const sigset_t *mask)
{
	const struct kloom__task *task = task_that_may_wait();
	struct kloom__wait_args args = { deadline, fds, count, flags };

	if (!task)
		return await_as_thread(fds, count, deadline, mask);
	args.flags |= interruptions(task);
	return after_wait(backend()->wait(&args));
}

long await_turn(int fd, short event, int64_t deadline)
{
	struct pollfd entry = { .fd = fd, .events = event };

	return await_any(&entry, 1, deadline, KLOOM__WAIT_EXCLUSIVE, NULL);
}

int64_t deadline_of(int fd, short event)
{
	struct timeval limit = { 0 };
	socklen_t size = sizeof(limit);

	if (kloom__syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK)
		return 0;
	kloom__syscall(SYS_getsockopt, fd, SOL_SOCKET, event == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO,
		       &limit, &size);
	if (!limit.tv_sec && !limit.tv_usec)
		return KLOOM_NEVER;
	return deadline_after(
		nanoseconds_of(&(struct timespec){ limit.tv_sec, limit.tv_usec * 1000 }));
}

int64_t time_on(clockid_t clock)
{
	struct timespec now = { 0 };

	LIBC(clock_gettime)(clock, &now);
	return nanoseconds_of(&now);
}

int64_t deadline_after(int64_t duration)
{
	int64_t deadline;

	if (duration == KLOOM_NEVER ||
	    __builtin_add_overflow(time_on(CLOCK_MONOTONIC), duration, &deadline))
		return KLOOM_NEVER;
	return deadline;
}

int64_t time_until(int64_t deadline)
{
	int64_t left = deadline - time_on(CLOCK_MONOTONIC);

	return left > 0 ? left : 0;
}

int64_t deadline_for(struct moment moment)
{
	if (moment.clock == CLOCK_MONOTONIC || moment.time == KLOOM_NEVER)
		return moment.time;
	return deadline_after(moment.time - time_on(moment.clock));
}

// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/param.h>

#include "retry.h"

#define ATTEMPTS_PER_TURN 64

void *kloom__allocate(size_t size)
{
	int saved_errno = errno;
	void *memory = malloc(size);

	errno = saved_errno;
	return memory;
}

/* A descriptor that is always ready must not keep a cooperative executor to itself. */
static __attribute__((noinline)) bool turn_is_over(void)
{
	static __thread unsigned int attempts;

	return ++attempts % ATTEMPTS_PER_TURN == 0;
}

/*
 * Some sockets poll as ready and yet refuse: one with a queued error, or one that sends to a full
 * Unix socket that it is not connected to. There is no event to wait for then.
 */
static int pause_if_still_ready(int fd, short events, int64_t deadline)
{
	int64_t soon = kloom_now() + KLOOM_MILLISECOND;

	return kloom_wait_fd(fd, events, 0) > 0 ? kloom_sleep_until(MIN(soon, deadline)) : 0;
}

ssize_t kloom__attempt(ssize_t (*attempt)(int fd, void *arg), int fd, void *arg, short events,
		       int64_t deadline)
{
	int ready = kloom__may_wait();

	for (unsigned int misses = 0; ready >= 0; misses++) {
		ssize_t result;

		if (ready & POLLNVAL)
			return -EBADF;
		result = attempt(fd, arg);
		if (result != -EAGAIN) {
			if (!misses && turn_is_over())
				kloom_yield();
			return result;
		}
		/* A datagram socket that was shut down reads as ended only to a blocking call. */
		if (ready & POLLRDHUP)
			return 0;
		if (misses && kloom_now() >= deadline)
			return -ETIME;
		ready = misses > 1 ? pause_if_still_ready(fd, events, deadline) : 0;
		if (!ready)
			ready = kloom_wait_fd(fd, events, deadline);
	}
	return ready;
}

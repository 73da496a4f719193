// SPDX-License-Identifier: MIT
/* The loop that tries a call, waits for its descriptor, and tries again. */
#include <sys/param.h>

#include "retry.h"

#define CALLS_PER_YIELD 64

struct plain_call {
	struct kloom__io io;
	ssize_t (*attempt)(int fd, void *arg);
	void *arg;
};

/*
 * If a ready descriptor can refuse the call, a failed try is no progress, so the deadline applies
 * from the second try on. Otherwise each try counts as a step.
 */
static bool is_late(const struct kloom__io *io, unsigned int misses, unsigned int *steps)
{
	if (io->pause)
		return misses && kloom_now() >= io->deadline;
	return kloom__overdue(steps, 0, io->deadline);
}

static int await(const struct kloom__io *io)
{
	if (io->leaves_event && io->event == POLLOUT && kloom__hides_shutdown(io->fd))
		return kloom__wait_fd_briefly(io->fd, POLLOUT, KLOOM__SHUTDOWN_PERIOD,
					      io->deadline);
	return kloom__io_await(io);
}

long kloom__io_retry(struct kloom__io *io, long (*attempt)(struct kloom__io *io))
{
	for (unsigned int misses = 0, steps = 0;; misses++) {
		long result = attempt(io);

		if (result != -EAGAIN && result != -EINTR)
			return result;
		if (is_late(io, misses, &steps))
			return -ETIME;
		if (result == -EINTR)
			io->ready = kloom__may_wait(kloom__current());
		else if (io->pause && misses > 1 && kloom__poll_now(io->fd, io->event) > 0)
			io->ready = io->pause(io);
		else
			io->ready = await(io);
		if (io->ready < 0)
			return io->ready;
	}
}

/*
 * A task whose descriptor is always ready must not keep a cooperative executor to itself. The back
 * end counts the calls that did not wait, but the calls here never reach it.
 */
static __attribute__((noinline)) bool should_yield(void)
{
	static __thread unsigned int calls;

	return ++calls % CALLS_PER_YIELD == 0;
}

/*
 * Some sockets poll as ready and yet give EAGAIN: a socket with a queued error, or a socket that
 * sends to a full Unix socket to which it is not connected. There is no event to wait for then.
 */
static int sleep_then_await(const struct kloom__io *io)
{
	int64_t soon = kloom_now() + KLOOM_MILLISECOND;

	return kloom_sleep_until(MIN(soon, io->deadline)) ?: await(io);
}

static long attempt_plain(struct kloom__io *io)
{
	const struct plain_call *call = kloom__container(io, struct plain_call, io);
	long result = kloom__restarting(call->attempt(io->fd, call->arg));

	/*
	 * A datagram socket that was shut down reports the end of its input only to a blocking
	 * call.
	 */
	return result == -EAGAIN && (io->ready & POLLRDHUP) ? 0 : result;
}

static ssize_t make_call(struct plain_call *call, bool waits)
{
	struct kloom__io *io = &call->io;
	long result = kloom__task_may_wait(kloom__current());

	if (result)
		return result;
	if (kloom__races_are_checked() && io->event == POLLOUT)
		kloom__before_write(io->fd);
	result = waits ? kloom__io_retry(io, attempt_plain) : attempt_plain(io);
	if (kloom__races_are_checked() && io->event != POLLOUT && result >= 0)
		kloom__after_read(io->fd, NULL, 0);
	if (!io->ready && should_yield())
		kloom_yield();
	return result;
}

ssize_t kloom__attempt(ssize_t (*attempt)(int fd, void *arg), int fd, void *arg, short events,
		       int64_t deadline)
{
	struct plain_call call = {
		.io = { fd, events, deadline, .leaves_event = true, .pause = sleep_then_await },
		.attempt = attempt,
		.arg = arg,
	};

	return make_call(&call, true);
}

ssize_t kloom__attempt_once(ssize_t (*attempt)(int fd, void *arg), int fd, void *arg, short events)
{
	struct plain_call call = { { .fd = fd, .event = events }, attempt, arg };

	return make_call(&call, false);
}

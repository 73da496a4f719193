/* SPDX-License-Identifier: MIT */
/*
 * A wait sees the deadline, but a call that finds its descriptor always ready never waits. So it
 * works in steps of bounded size, and looks between them. This uses only libc and public calls,
 * so that extra/ can share it.
 */
#ifndef KLOOM_STEP_H
#define KLOOM_STEP_H

#include <netinet/in.h>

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

/* The value of an option at SOL_SOCKET, or a negative errno. */
static inline int kloom__socket_option(int fd, int option)
{
	int saved_errno = errno, value = 0;
	socklen_t size = sizeof(value);

	if (getsockopt(fd, SOL_SOCKET, option, &value, &size))
		value = -errno;
	errno = saved_errno;
	return value;
}

/* Only such a socket's transfers may be cut. SCTP keeps records even as SOCK_STREAM. */
static inline bool kloom__is_byte_stream(int fd)
{
	return kloom__socket_option(fd, SO_TYPE) == SOCK_STREAM &&
	       kloom__socket_option(fd, SO_PROTOCOL) != IPPROTO_SCTP;
}

#endif /* KLOOM_STEP_H */

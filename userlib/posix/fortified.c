// SPDX-License-Identifier: MIT
/* What _FORTIFY_SOURCE has a program call. In libc these reach the calls by inner names. */
#include <signal.h>
#include <unistd.h>

#include "libc.h"

#define CHECKED(type, name, parameters, fits, arguments) \
	INTERCEPT type __##name##_chk parameters;        \
	INTERCEPT type __##name##_chk parameters         \
	{                                                \
		if (!(fits))                             \
			__chk_fail();                    \
		return name arguments;                   \
	}

/* clang-format off */
CHECKED(ssize_t, read, (int fd, void *buffer, size_t size, size_t room), size <= room,
	(fd, buffer, size))
CHECKED(ssize_t, recv, (int fd, void *buffer, size_t size, size_t room, int flags), size <= room,
	(fd, buffer, size, flags))
CHECKED(ssize_t, recvfrom,
	(int fd, void *buffer, size_t size, size_t room, int flags, struct sockaddr *address,
	 socklen_t *length),
	size <= room, (fd, buffer, size, flags, address, length))
CHECKED(int, poll, (struct pollfd *fds, nfds_t count, int milliseconds, size_t room),
	count <= room / sizeof(*fds), (fds, count, milliseconds))
CHECKED(int, ppoll,
	(struct pollfd *fds, nfds_t count, const struct timespec *limit, const sigset_t *mask,
	 size_t room),
	count <= room / sizeof(*fds), (fds, count, limit, mask))
/* clang-format on */

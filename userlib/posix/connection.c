// SPDX-License-Identifier: MIT
/* accept() and connect(), neither of which has a flag not to block. */
#include <fcntl.h>

#include "transfer.h"
#include "userlib/base/socket.h"

/* A task that loses the race between the wait and the call waits there, with a thread. */
INTERCEPT int accept4(int fd, __SOCKADDR_ARG address, socklen_t *length, int flags)
{
	bool waits = task_that_may_wait() && !(flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK));
	int64_t deadline = waits ? deadline_of(fd, POLLIN) : 0;
	long result = 0;

	if (deadline && kloom__socket_option(fd, SO_ACCEPTCONN) > 0) {
		while (result <= 0 && task_that_may_wait()) {
			result = await_turn(fd, POLLIN, deadline);
			if (!goes_on(&result, fd, POLLIN))
				return (int)with_errno(result);
		}
	}
	return LIBC(accept4)(fd, address, length, flags);
}

INTERCEPT int accept(int fd, __SOCKADDR_ARG address, socklen_t *length)
{
	return task_that_may_wait() ? accept4(fd, address, length, 0) :
				      LIBC(accept)(fd, address, length);
}

/* The second call gives the outcome. It also waits where no poll tells: for a full Unix listener. */
INTERCEPT int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
	long mode = task_that_may_wait() ? kloom__syscall(SYS_fcntl, fd, F_GETFL) : -1, result;
	struct pollfd entry = { .fd = fd, .events = POLLOUT };

	if (mode < 0 || mode & O_NONBLOCK)
		return LIBC(connect)(fd, address, length);
	kloom__syscall(SYS_fcntl, fd, F_SETFL, mode | O_NONBLOCK);
	result = kloom__syscall(SYS_connect, fd, address.__sockaddr__, length);
	kloom__syscall(SYS_fcntl, fd, F_SETFL, mode);
	if (result == -EINPROGRESS || result == -EALREADY) {
		long under_way = result;

		result = await_any(&entry, 1, deadline_of(fd, POLLOUT), 0, NULL);
		if (!goes_on(&result, fd, POLLOUT))
			return (int)with_errno(result == -EAGAIN ? under_way : result);
		/* TCP's tells of success, and SCTP's that there is nothing left to do. */
		result = without_errno(LIBC(connect)(fd, address, length));
		return (int)with_errno(result == -EISCONN ? 0 : result);
	}
	return result == -EAGAIN ? LIBC(connect)(fd, address, length) : (int)with_errno(result);
}

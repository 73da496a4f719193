// SPDX-License-Identifier: MIT
/* Accept and connect. They use the real system calls, so that security modules see them. */
#include <fcntl.h>

#include "retry.h"
#include "socket.h"
#include "userlib/backend/alarm.h"

#define FIRST_RETRY (200 * KLOOM_MICROSECOND)
#define LAST_RETRY (20 * KLOOM_MILLISECOND)

struct accepting {
	struct kloom__io io;
	struct sockaddr *address;
	socklen_t *length;
};

struct connecting {
	struct kloom__io io;
	const struct sockaddr *address;
	socklen_t length;
};

/*
 * Linux hands out a connection that was reset while it was queued. If it has data, it is still
 * worth having. A peek that finds data leaves the error for a later read.
 */
static bool was_reset_in_queue(int fd)
{
	int ready = kloom__poll_now(fd, 0);
	char byte;

	return ready > 0 && ready & POLLERR &&
	       kloom__syscall(SYS_recvfrom, fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) <= 0;
}

/*
 * The accept is made under an alarm, since another process may take the connection first, or change
 * the listener's mode.
 */
static long accept_live(const struct accepting *accepting)
{
	socklen_t length = accepting->address ? *accepting->length : 0;
	long fd = kloom__syscall_with_alarm(KLOOM__ALARM_DELAY, SYS_accept4, accepting->io.fd,
					    (long)accepting->address, (long)&length, SOCK_CLOEXEC);

	if (fd < 0)
		return fd;
	if (was_reset_in_queue((int)fd)) {
		kloom__syscall(SYS_close, fd);
		return -ECONNABORTED;
	}
	if (accepting->address)
		*accepting->length = length;
	return fd;
}

static bool listens(int fd)
{
	return kloom__socket_option(fd, SO_ACCEPTCONN) > 0;
}

static long attempt_accept(struct kloom__io *io)
{
	long result;

	/*
	 * A socket that does not listen may never poll as ready, though accept() fails on it at
	 * once.
	 */
	if (!(io->ready & POLLIN) && !kloom__poll_now(io->fd, POLLIN) && listens(io->fd))
		return -EAGAIN;
	result = accept_live(kloom__container(io, struct accepting, io));
	/*
	 * After a connection that was reset, the next may be queued already. -EINTR tries again
	 * with no wait.
	 */
	return result == -ECONNABORTED && listens(io->fd) ? -EINTR : result;
}

int kloom_accept(int fd, struct sockaddr *addr, socklen_t *len, int64_t deadline)
{
	struct accepting accepting = {
		.io = { .fd = fd, .event = POLLIN, .deadline = deadline },
		.address = addr,
		.length = len,
	};
	int error = kloom__task_may_wait(kloom__current());

	if (error)
		return error;
	/* Check the length now. If the system call found it wrong, the connection would be lost. */
	if (addr && (!len || (int)*len < 0))
		return len ? -EINVAL : -EFAULT;
	return (int)kloom__io_retry(&accepting.io, attempt_accept);
}

/*
 * connect() has no flag against blocking, so the descriptor has O_NONBLOCK for the length of the
 * call.
 */
static int connect_now(int fd, const struct sockaddr *addr, socklen_t len)
{
	long mode = kloom__syscall(SYS_fcntl, fd, F_GETFL), result;

	if (mode < 0)
		return (int)mode;
	if (!(mode & O_NONBLOCK))
		kloom__syscall(SYS_fcntl, fd, F_SETFL, mode | O_NONBLOCK);
	result = kloom__restarting(kloom__syscall(SYS_connect, fd, addr, len));
	if (!(mode & O_NONBLOCK))
		kloom__syscall(SYS_fcntl, fd, F_SETFL, mode);
	return (int)result;
}

/* A Unix listener's queue is full, and nothing can be polled to learn that it has room. */
static int connect_when_room(int fd, const struct sockaddr *addr, socklen_t len, int64_t deadline)
{
	int64_t delay = FIRST_RETRY, now;
	ino_t inode = kloom__inode_of(fd);

	while ((now = kloom_now()) < deadline) {
		int result = kloom_sleep_until(deadline - now < delay ? deadline : now + delay);

		if (!result)
			result = kloom__inode_of(fd) == inode ? connect_now(fd, addr, len) : -EBADF;
		if (result != -EAGAIN)
			return result;
		delay = delay * 2 < LAST_RETRY ? delay * 2 : LAST_RETRY;
	}
	return -ETIME;
}

static bool is_under_way(int result)
{
	return result == -EINPROGRESS || result == -EALREADY;
}

/*
 * After a failure, a second connect() resets the socket's state, as a blocking connect() would
 * have.
 */
int kloom__take_connect_error(int fd)
{
	static const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };
	int error = kloom__socket_option(fd, SO_ERROR);

	if (error <= 0)
		return error;
	connect_now(fd, &nowhere, sizeof(nowhere));
	return -error;
}

static long finish_connecting(struct kloom__io *io)
{
	const struct connecting *connecting = kloom__container(io, struct connecting, io);
	int result = io->ready ? kloom__take_connect_error(io->fd) : -EAGAIN;

	if (result)
		return result;
	result = connect_now(io->fd, connecting->address, connecting->length);
	if (is_under_way(result))
		return -EAGAIN;
	return result == -EISCONN ? 0 : result;
}

int kloom_connect(int fd, const struct sockaddr *addr, socklen_t len, int64_t deadline)
{
	struct connecting connecting = {
		.io = { .fd = fd, .event = POLLOUT, .deadline = deadline, .leaves_event = true },
		.address = addr,
		.length = len,
	};
	int result = kloom__task_may_wait(kloom__current()) ?: connect_now(fd, addr, len);

	if (result == -EAGAIN)
		result = connect_when_room(fd, addr, len, deadline);
	return is_under_way(result) ? (int)kloom__io_retry(&connecting.io, finish_connecting) :
				      result;
}

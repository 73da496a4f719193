// SPDX-License-Identifier: MIT
/* Waiting until descriptors are ready. */
#include <time.h>

#include "io.h"
#include "userlib/backend/backend.h"

static int poll_with(uint32_t flags, struct pollfd *fds, nfds_t count, int64_t deadline)
{
	struct kloom__task *task = kloom__current();
	int error = kloom__task_may_wait(task);

	if (error)
		return error;
	if (count > UINT32_MAX)
		return -EINVAL;
	return (int)kloom__die_if_killed(kloom__suspend(task, flags, fds, count, deadline));
}

static int wait_for_one(uint32_t flags, int fd, short events, int64_t deadline)
{
	/* A poll skips a negative descriptor. INT32_MAX is never open, so it gives POLLNVAL. */
	struct pollfd entry = { .fd = fd < 0 ? INT32_MAX : fd, .events = events };
	int result = poll_with(flags, &entry, 1, deadline);

	if (result < 0)
		return result;
	return entry.revents & POLLNVAL ? -EBADF : (unsigned short)entry.revents;
}

int kloom_poll(struct pollfd *fds, nfds_t count, int64_t deadline)
{
	return poll_with(0, fds, count, deadline);
}

int kloom_wait_fd(int fd, short events, int64_t deadline)
{
	return wait_for_one(0, fd, events, deadline);
}

int kloom__wait_fd_briefly(int fd, short events, int64_t period, int64_t deadline)
{
	int64_t until;
	ino_t inode;
	int ready;

	if (__builtin_add_overflow(kloom_now(), period, &until) || until >= deadline)
		return kloom_wait_fd(fd, events, deadline);
	inode = kloom__inode_of(fd);
	ready = kloom_wait_fd(fd, events, until);
	if (ready != -ETIME)
		return ready;
	/*
	 * The caller will go on to use fd. After a plain close(), another file may have that
	 * number.
	 */
	return kloom__inode_of(fd) == inode ? 0 : -EBADF;
}

int kloom__io_await(const struct kloom__io *io)
{
	return wait_for_one(io->leaves_event ? 0 : KLOOM__WAIT_EXCLUSIVE, io->fd, io->event,
			    io->deadline);
}

int kloom__poll_now(int fd, short events)
{
	struct pollfd entry = { .fd = fd, .events = events };
	struct timespec no_time = { 0 };
	long result = kloom__syscall(SYS_ppoll, &entry, 1, &no_time, NULL);

	return result < 0 ? (int)result : (unsigned short)entry.revents;
}

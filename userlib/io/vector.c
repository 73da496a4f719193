// SPDX-License-Identifier: MIT
/* Reading into and writing from several buffers. */
#include "file.h"
#include "io.h"
#include "parts.h"
#include "storage.h"

static ssize_t transfer_on_socket(int fd, short event, struct msghdr *message, int64_t deadline)
{
	int type;

	if (event == POLLIN)
		return kloom_recvmsg(fd, message, 0, deadline);
	type = kloom__socket_option(fd, SO_TYPE);
	if (type == -ENOTSOCK)
		return kloom__task_may_wait(kloom__current()) ?: type;
	/* writev(2) ends a record where sendmsg(2) does not. */
	return kloom_sendmsg(fd, message, type == SOCK_SEQPACKET ? MSG_EOR : 0, deadline);
}

/*
 * For an empty vector. The system call only checks the descriptor: it neither sends nor takes an
 * empty datagram.
 */
static ssize_t transfer_nothing(int fd, short event)
{
	int error = kloom__task_may_wait(kloom__current());

	return error ?: kloom__syscall(event == POLLIN ? SYS_readv : SYS_writev, fd, NULL, 0);
}

static ssize_t transfer_parts(int fd, short event, const struct iovec *parts, int count,
			      int64_t deadline)
{
	struct msghdr message = { .msg_iov = (struct iovec *)parts, .msg_iovlen = count };
	ssize_t total = kloom__parts_size(parts, count), moved;

	if (total <= 0)
		return total ?: transfer_nothing(fd, event);
	moved = transfer_on_socket(fd, event, &message, deadline);
	if (moved != -ENOTSOCK)
		return moved;
	return kloom__file_transfer_parts(fd, event, parts, count, deadline);
}

ssize_t kloom_readv(int fd, const struct iovec *parts, int count, int64_t deadline)
{
	return transfer_parts(fd, POLLIN, parts, count, deadline);
}

ssize_t kloom_writev(int fd, const struct iovec *parts, int count, int64_t deadline)
{
	return transfer_parts(fd, POLLOUT, parts, count, deadline);
}

int kloom_writev_all(int fd, const struct iovec *parts, int count, size_t *done, int64_t deadline)
{
	size_t unwanted = 0, begun = 0; /* how much of the first part is written */
	unsigned int steps = 0;

	done = done ?: &unwanted;
	*done = 0;
	for (;;) {
		ssize_t moved = begun ? kloom_write(fd, (char *)parts->iov_base + begun,
						    parts->iov_len - begun, deadline) :
					kloom_writev(fd, parts, count, deadline);

		if (moved < 0)
			return moved;
		*done += moved;
		if (*done == (size_t)moved && moved < kloom__parts_size(parts, count) && moved &&
		    kloom__is_storage(fd))
			return kloom__finish_write(fd, parts, count, KLOOM__FILE_POSITION, done);
		for (begun += moved; count && begun >= parts->iov_len; parts++, count--)
			begun -= parts->iov_len;
		if (!count)
			return 0;
		/* Without an error, a device that takes no bytes would be asked for ever. */
		if (!moved)
			return -EIO;
		if (kloom__overdue(&steps, *done, deadline))
			return -ETIME;
	}
}

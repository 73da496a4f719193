// SPDX-License-Identifier: MIT
/*
 * Pipes, and the files of events, timers and the like, wait as tasks. Storage and devices go to libc:
 * no poll tells when their calls would return.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "transfer.h"

/* Some drivers fail the vectored calls, or treat them differently. */
static long call(const struct transfer *transfer, const struct iovec *buffers, size_t count)
{
	int fd = transfer->fd;

	if (transfer->event == POLLIN)
		return without_errno(count == 1 ?
					     LIBC(read)(fd, buffers->iov_base, buffers->iov_len) :
					     LIBC(readv)(fd, buffers, (int)count));
	return without_errno(count == 1 ? LIBC(write)(fd, buffers->iov_base, buffers->iov_len) :
					  LIBC(writev)(fd, buffers, (int)count));
}

static long call_for_all(const struct transfer *transfer)
{
	return call(transfer, transfer->message->msg_iov, transfer->message->msg_iovlen);
}

static bool is_ready(const struct transfer *transfer)
{
	struct pollfd entry = { .fd = transfer->fd, .events = transfer->event };
	struct timespec no_time = { 0 };

	return kloom__syscall(SYS_ppoll, &entry, 1, &no_time, NULL);
}

static int access_mode(const struct transfer *transfer)
{
	return (int)kloom__syscall(SYS_fcntl, transfer->fd, F_GETFL) & O_ACCMODE;
}

/* A pipe that polls as writable has room for so much, which is also what it must not split. */
static long write_sure_part(const struct transfer *transfer)
{
	const struct iovec *buffers = transfer->message->msg_iov;
	size_t count = 0, size = 0;

	while (count < transfer->message->msg_iovlen && size + buffers[count].iov_len <= PIPE_BUF)
		size += buffers[count++].iov_len;
	if (size || count == transfer->message->msg_iovlen)
		return call(transfer, buffers, count);
	return call(transfer, &(struct iovec){ buffers[count].iov_base, PIPE_BUF }, 1);
}

static long call_without_waiting(const struct transfer *transfer)
{
	const struct msghdr *message = transfer->message;

	return without_errno((transfer->event == POLLIN ? preadv2 : pwritev2)(
		transfer->fd, message->msg_iov, (int)message->msg_iovlen, -1, RWF_NOWAIT));
}

/* A task that loses the race between the poll and the call waits there, with a thread. */
static long attempt_on_events(struct transfer *transfer, bool blocks)
{
	long result = blocks ? call_for_all(transfer) : call_without_waiting(transfer);

	if (blocks || result != -EOPNOTSUPP)
		return result;
	return is_ready(transfer) ? call_for_all(transfer) : -EAGAIN;
}

/* A FIFO that has never had a writer reads as ended, but does not poll so. vmsplice() tells. */
static long attempt_on_pipe(struct transfer *transfer, bool blocks)
{
	const struct msghdr *message = transfer->message;
	long result = blocks ? call_for_all(transfer) : call_without_waiting(transfer);

	if (blocks || result != -EOPNOTSUPP)
		return result;
	if (is_ready(transfer))
		return transfer->event == POLLIN ? call_for_all(transfer) :
						   write_sure_part(transfer);
	if (access_mode(transfer) != O_RDONLY)
		return -EAGAIN;
	return kloom__syscall(SYS_vmsplice, transfer->fd, message->msg_iov, message->msg_iovlen,
			      SPLICE_F_NONBLOCK);
}

long transfer_on_file(struct transfer *transfer)
{
	struct stat status = { .st_mode = S_IFREG };

	kloom__syscall(SYS_fstat, transfer->fd, &status);
	if (S_ISFIFO(status.st_mode)) {
		transfer->attempt = attempt_on_pipe;
	} else if (!(status.st_mode & S_IFMT)) {
		transfer->attempt = attempt_on_events;
		transfer->is_whole = false;
	} else {
		return call_for_all(transfer);
	}
	return carry_out(transfer);
}

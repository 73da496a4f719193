// SPDX-License-Identifier: MIT
/* Messages, datagrams and vectored I/O. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "retry.h"
#include "userlib/base/alloc.h"

/* Above the largest packet of a tun device, so that one still takes one call. */
#define JOINED_MAX ((size_t)128 * 1024)

struct transfer {
	struct msghdr *message;
	int flags;
};

static ssize_t try_send(int fd, void *arg)
{
	const struct transfer *transfer = arg;
	int flags = transfer->flags | MSG_DONTWAIT | MSG_NOSIGNAL;

	return kloom__syscall(SYS_sendmsg, fd, transfer->message, flags);
}

static ssize_t try_receive(int fd, void *arg)
{
	const struct transfer *transfer = arg;
	int flags = transfer->flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC;

	return kloom__syscall(SYS_recvmsg, fd, transfer->message, flags);
}

static ssize_t total_size(const struct iovec *parts, size_t count)
{
	ssize_t total = 0;

	if (count > IOV_MAX || (count && !parts))
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(total, parts[i].iov_len, &total))
			return -EINVAL;
	return total;
}

static bool exceeds_step(int fd, const struct msghdr *message)
{
	return message &&
	       total_size(message->msg_iov, message->msg_iovlen) > (ssize_t)KLOOM__STEP_SIZE &&
	       kloom__is_byte_stream(fd);
}

/* Of a message that exceeds a step: the parts that fit, or else the start of one, in @piece. */
static struct msghdr first_step(const struct msghdr *message, struct iovec *piece)
{
	struct msghdr step = *message;
	size_t room = KLOOM__STEP_SIZE, count = 0;

	while (step.msg_iov[count].iov_len <= room)
		room -= step.msg_iov[count++].iov_len;
	if (room == KLOOM__STEP_SIZE) {
		*piece = (struct iovec){ step.msg_iov[count].iov_base, room };
		step.msg_iov = piece;
		count = 1;
	}
	step.msg_iovlen = count;
	return step;
}

ssize_t kloom_sendmsg(int fd, const struct msghdr *message, int flags, int64_t deadline)
{
	struct transfer transfer = { (struct msghdr *)message, flags };
	struct msghdr step;
	struct iovec piece;

	if (flags & (MSG_DONTWAIT | MSG_WAITALL))
		return -EINVAL;
	if (exceeds_step(fd, message)) {
		step = first_step(message, &piece);
		/* These two mark the last byte, which is not in this step. */
		transfer = (struct transfer){ &step, flags & ~(MSG_EOR | MSG_OOB) };
	}
	return kloom__attempt(try_send, fd, &transfer, POLLOUT, deadline);
}

ssize_t kloom_recvmsg(int fd, struct msghdr *message, int flags, int64_t deadline)
{
	struct transfer transfer = { message, flags };
	short events = POLLIN | POLLRDHUP;
	struct msghdr step;
	struct iovec piece;
	ssize_t count;

	if (flags & (MSG_DONTWAIT | MSG_WAITALL))
		return -EINVAL;
	if (flags & (MSG_OOB | MSG_ERRQUEUE))
		events = POLLPRI;
	if (!exceeds_step(fd, message))
		return kloom__attempt(try_receive, fd, &transfer, events, deadline);

	step = first_step(message, &piece);
	transfer.message = &step;
	count = kloom__attempt(try_receive, fd, &transfer, events, deadline);
	message->msg_namelen = step.msg_namelen;
	message->msg_controllen = step.msg_controllen;
	message->msg_flags = step.msg_flags;
	return count;
}

ssize_t kloom_sendto(int fd, const void *buf, size_t size, const struct kloom_address *to,
		     int64_t deadline)
{
	struct iovec part = { (void *)buf, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	if (to) {
		message.msg_name = (void *)&to->storage;
		message.msg_namelen = to->size;
	}
	return kloom_sendmsg(fd, &message, 0, deadline);
}

ssize_t kloom_recvfrom(int fd, void *buf, size_t size, struct kloom_address *from, int64_t deadline)
{
	struct iovec part = { buf, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	ssize_t count;

	if (from) {
		message.msg_name = &from->storage;
		message.msg_namelen = sizeof(from->storage);
	}
	count = kloom_recvmsg(fd, &message, 0, deadline);
	if (count < 0)
		return count;
	if (from)
		from->size = message.msg_namelen;
	return message.msg_flags & MSG_TRUNC ? -EMSGSIZE : count;
}

static void gather(char *joined, const struct iovec *part, size_t size)
{
	for (size_t step; size; part++, joined += step, size -= step) {
		step = MIN(size, part->iov_len);
		if (step)
			memcpy(joined, part->iov_base, step);
	}
}

static void scatter(const char *joined, const struct iovec *part, size_t size)
{
	for (size_t step; size; part++, joined += step, size -= step) {
		step = MIN(size, part->iov_len);
		if (step)
			memcpy(part->iov_base, joined, step);
	}
}

/* For what is no socket. One call on one buffer keeps a pipe's writes whole and a record in one. */
static ssize_t transfer_joined(int fd, const struct iovec *parts, size_t size, bool writing,
			       int64_t deadline)
{
	char *joined = kloom__alloc(size + 1);
	ssize_t count;

	if (!joined)
		return -ENOMEM;
	if (writing) {
		gather(joined, parts, size);
		count = kloom_write(fd, joined, size, deadline);
	} else {
		count = kloom_read(fd, joined, size, deadline);
		scatter(joined, parts, MAX(count, 0));
	}
	free(joined);
	return count;
}

/* As writev(2), which ends a record where sendmsg(2) does not. */
static ssize_t send_parts(int fd, const struct msghdr *message, int64_t deadline)
{
	int type = kloom__socket_option(fd, SO_TYPE);

	if (type == -ENOTSOCK)
		return type;
	return kloom_sendmsg(fd, message, type == SOCK_SEQPACKET ? MSG_EOR : 0, deadline);
}

static ssize_t transfer_parts(int fd, const struct iovec *parts, int count, bool writing,
			      int64_t deadline)
{
	struct msghdr message = { .msg_iov = (struct iovec *)parts, .msg_iovlen = count };
	ssize_t total = total_size(parts, count), moved;

	if (total <= 0)
		return total ? total : kloom__task_may_wait(kloom__current());
	moved = writing ? send_parts(fd, &message, deadline) :
			  kloom_recvmsg(fd, &message, 0, deadline);
	if (moved != -ENOTSOCK)
		return moved;
	return transfer_joined(fd, parts, MIN((size_t)total, JOINED_MAX), writing, deadline);
}

ssize_t kloom_readv(int fd, const struct iovec *parts, int count, int64_t deadline)
{
	return transfer_parts(fd, parts, count, false, deadline);
}

ssize_t kloom_writev(int fd, const struct iovec *parts, int count, int64_t deadline)
{
	return transfer_parts(fd, parts, count, true, deadline);
}

int kloom_writev_all(int fd, const struct iovec *parts, int count, size_t *done, int64_t deadline)
{
	size_t unwanted = 0, begun = 0; /* how much of the first part is written */
	unsigned int steps = 0;

	done = done ? done : &unwanted;
	*done = 0;
	for (;;) {
		ssize_t moved = begun ? kloom_write(fd, (char *)parts->iov_base + begun,
						    parts->iov_len - begun, deadline) :
					kloom_writev(fd, parts, count, deadline);

		if (moved < 0)
			return moved;
		*done += moved;
		for (begun += moved; count && begun >= parts->iov_len; parts++, count--)
			begun -= parts->iov_len;
		if (!count)
			return 0;
		/* A device that takes nothing would be asked for ever. */
		if (!moved)
			return -EIO;
		if (kloom__overdue(&steps, *done, deadline))
			return -ETIME;
	}
}

// SPDX-License-Identifier: MIT
/* The calls that read and write. The plainest go to the module, which waits and moves in one entry. */
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "transfer.h"
#include "userlib/base/socket.h"

/* These never wait, or do so in ways that no poll tells of. */
#define LIBCS_FLAGS (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE | MSG_FASTOPEN)

static inline long by_module(const struct kloom__task *task, short event, int fd,
			     const void *buffer, size_t size)
{
	const struct kloom__transfer_args args = {
		.deadline = KLOOM_NEVER,
		.buffer = (void *)buffer,
		.size = MIN(size, INT32_MAX),
		.fd = fd,
		.flags = interruptions(task) | KLOOM__TRANSFER_POSIX,
	};

	return after_wait(event == POLLIN ? backend()->receive(&args) : backend()->send(&args));
}

static long on_socket(int fd, short event, struct msghdr *message, int flags, size_t done)
{
	struct transfer transfer = {
		.fd = fd,
		.event = event,
		.flags = flags,
		.is_whole = event == POLLOUT || flags & MSG_WAITALL,
		.attempt = attempt_on_socket,
		.message = message,
		.done = done,
	};

	return carry_out(&transfer);
}

static long on_file(int fd, short event, struct msghdr *message)
{
	struct transfer transfer = {
		.fd = fd, .event = event, .is_whole = event == POLLOUT, .message = message
	};

	return transfer_on_file(&transfer);
}

#define MESSAGE(buffer, size) \
	(&(struct msghdr){ .msg_iov = &(struct iovec){ (void *)(buffer), size }, .msg_iovlen = 1 })

/* The module sends no SIGPIPE, so that error is had again. */
static __attribute__((noinline)) ssize_t finish(long result, short event, int fd,
						const void *buffer, size_t size)
{
	size_t done = result > 0 ? result : 0;

	if (result == -EINPROGRESS)
		return with_errno(on_file(fd, event, MESSAGE(buffer, size)));
	if (result == -ENOTSOCK || result == -EBADF)
		return event == POLLIN ? LIBC(read)(fd, (void *)buffer, size) :
					 LIBC(write)(fd, buffer, size);
	if (result == -EPIPE || goes_on(&result, fd, event))
		result = on_socket(fd, event, MESSAGE((char *)buffer + done, size - done), 0, done);
	return with_errno(result);
}

INTERCEPT ssize_t read(int fd, void *buffer, size_t size)
{
	const struct kloom__task *task = task_that_may_wait();
	long result;

	if (!task || !size)
		return LIBC(read)(fd, buffer, size);
	result = by_module(task, POLLIN, fd, buffer, size);
	return result >= 0 ? result : finish(result, POLLIN, fd, buffer, size);
}

INTERCEPT ssize_t write(int fd, const void *buffer, size_t size)
{
	const struct kloom__task *task = task_that_may_wait();
	long result;

	if (!task || !size)
		return LIBC(write)(fd, buffer, size);
	result = by_module(task, POLLOUT, fd, buffer, size);
	return (size_t)result == size ? result : finish(result, POLLOUT, fd, buffer, size);
}

static ssize_t on_any(int fd, short event, const struct iovec *buffers, int count)
{
	struct msghdr message = { .msg_iov = (struct iovec *)buffers, .msg_iovlen = count };
	long result = on_socket(fd, event, &message, 0, 0);

	return with_errno(result == -ENOTSOCK ? on_file(fd, event, &message) : result);
}

static bool is_for_task(const struct iovec *buffers, int count)
{
	return task_that_may_wait() && buffers && count > 0 && count <= IOV_MAX;
}

INTERCEPT ssize_t readv(int fd, const struct iovec *buffers, int count)
{
	return is_for_task(buffers, count) ? on_any(fd, POLLIN, buffers, count) :
					     LIBC(readv)(fd, buffers, count);
}

INTERCEPT ssize_t writev(int fd, const struct iovec *buffers, int count)
{
	return is_for_task(buffers, count) ? on_any(fd, POLLOUT, buffers, count) :
					     LIBC(writev)(fd, buffers, count);
}

/* Only a stream waits for all, and a peek or control data cannot be had in parts. */
INTERCEPT ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	if (!task_that_may_wait() || flags & LIBCS_FLAGS || !message ||
	    (flags & MSG_WAITALL && (flags & MSG_PEEK || message->msg_controllen)))
		return LIBC(recvmsg)(fd, message, flags);
	if (flags & MSG_WAITALL && kloom__socket_option(fd, SO_TYPE) != SOCK_STREAM)
		flags &= ~MSG_WAITALL;
	return with_errno(on_socket(fd, POLLIN, message, flags, 0));
}

INTERCEPT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	if (!task_that_may_wait() || flags & LIBCS_FLAGS)
		return LIBC(sendmsg)(fd, message, flags);
	return with_errno(on_socket(fd, POLLOUT, (struct msghdr *)message, flags, 0));
}

INTERCEPT ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
	const struct kloom__task *task = task_that_may_wait();
	long result;

	if (!task || flags & LIBCS_FLAGS)
		return LIBC(recv)(fd, buffer, size, flags);
	if (flags || !size)
		return recvmsg(fd, MESSAGE(buffer, size), flags);
	result = by_module(task, POLLIN, fd, buffer, size);
	if (result == -EINPROGRESS || result == -ENOTSOCK)
		return with_errno(-ENOTSOCK);
	return result >= 0 ? result : finish(result, POLLIN, fd, buffer, size);
}

INTERCEPT ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG address,
			   socklen_t *length)
{
	struct msghdr *message = MESSAGE(buffer, size);
	ssize_t count;

	if (!address.__sockaddr__)
		return recv(fd, buffer, size, flags);
	if (!task_that_may_wait() || !length)
		return LIBC(recvfrom)(fd, buffer, size, flags, address, length);
	message->msg_name = address.__sockaddr__;
	message->msg_namelen = *length;
	count = recvmsg(fd, message, flags);
	if (count >= 0)
		*length = message->msg_namelen;
	return count;
}

/* Nearly all are done by the first try, which is cheaper than one with a message. */
INTERCEPT ssize_t sendto(int fd, const void *buffer, size_t size, int flags,
			 __CONST_SOCKADDR_ARG address, socklen_t length)
{
	struct msghdr *message;
	long result;

	if (!task_that_may_wait() || flags & LIBCS_FLAGS)
		return LIBC(sendto)(fd, buffer, size, flags, address, length);
	result = without_errno(LIBC(sendto)(fd, buffer, size, flags | MSG_DONTWAIT | MSG_NOSIGNAL,
					    address, length));
	if ((size_t)result == size || (result < 0 && result != -EAGAIN && result != -EPIPE))
		return with_errno(result);

	result = MAX(result, 0);
	message = MESSAGE((char *)buffer + result, size - result);
	message->msg_name = (void *)address.__sockaddr__;
	message->msg_namelen = length;
	return with_errno(on_socket(fd, POLLOUT, message, flags, result));
}

INTERCEPT ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
	return sendto(fd, buffer, size, flags, (const struct sockaddr *)NULL, 0);
}

INTERCEPT int sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	int sent;

	if (!task_that_may_wait() || flags & LIBCS_FLAGS || !count)
		return LIBC(sendmmsg)(fd, messages, count, flags);
	for (sent = 0; sent < (int)MIN(count, IOV_MAX); sent++) {
		ssize_t size = sendmsg(fd, &messages[sent].msg_hdr, flags);

		if (size < 0)
			return sent ?: -1;
		messages[sent].msg_len = size;
	}
	return sent;
}

INTERCEPT int recvmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags,
		       struct timespec *limit)
{
	int received;

	if (!task_that_may_wait() || flags & LIBCS_FLAGS || !count || limit)
		return LIBC(recvmmsg)(fd, messages, count, flags, limit);
	for (received = 0; received < (int)MIN(count, IOV_MAX); received++) {
		int hurry = received && flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0;
		ssize_t size =
			recvmsg(fd, &messages[received].msg_hdr, (flags & ~MSG_WAITFORONE) | hurry);

		if (size < 0)
			return received ?: -1;
		messages[received].msg_len = size;
	}
	return received;
}

INTERCEPT int eventfd_read(int fd, eventfd_t *value)
{
	return read(fd, value, sizeof(*value)) == sizeof(*value) ? 0 : -1;
}

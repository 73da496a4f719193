// SPDX-License-Identifier: MIT
/* Sending messages and datagrams. */
#include "parts.h"
#include "retry.h"
#include "socket.h"

struct sending {
	const struct msghdr *message;
	int flags;
	bool connects; /* by TCP Fast Open */
};

static ssize_t try_send(int fd, void *arg)
{
	const struct sending *sending = arg;
	ssize_t count = kloom__syscall(SYS_sendmsg, fd, sending->message,
				       sending->flags | MSG_DONTWAIT | MSG_NOSIGNAL);

	/*
	 * The SYN has gone without the data. Once the peer has answered, the same call sends the
	 * data.
	 */
	if (sending->connects && (count == -EINPROGRESS || count == -EALREADY))
		return -EAGAIN;
	return count;
}

static bool would_connect(int fd, int flags)
{
	int protocol;

	if (!(flags & MSG_FASTOPEN))
		return kloom__connects_at_first_send(fd);
	protocol = kloom__socket_option(fd, SO_PROTOCOL);
	return protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP;
}

/*
 * The bytes may have gone with the SYN, but a blocking call also reports whether the connection is
 * refused.
 */
static ssize_t await_handshake(int fd, ssize_t count, int64_t deadline)
{
	int ready = kloom_wait_fd(fd, POLLOUT, deadline);

	return ready > 0 && ready & POLLHUP ? kloom__take_connect_error(fd) ?: count : count;
}

static ssize_t send_step(int fd, const struct msghdr *message, int flags, int64_t deadline)
{
	struct sending sending = { .message = message, .flags = flags };
	ssize_t count;

	if (flags & MSG_DONTWAIT)
		return kloom__attempt_once(try_send, fd, &sending, POLLOUT);
	sending.connects = would_connect(fd, flags);
	count = kloom__attempt(try_send, fd, &sending, POLLOUT, deadline);
	return sending.connects && count >= 0 ? await_handshake(fd, count, deadline) : count;
}

ssize_t kloom_sendmsg(int fd, const struct msghdr *message, int flags, int64_t deadline)
{
	ssize_t size = message ? kloom__parts_size(message->msg_iov, message->msg_iovlen) : 0;
	struct kloom__slice slice;
	struct msghdr step;

	if (size <= (ssize_t)KLOOM__STEP_SIZE || !kloom__is_byte_stream(fd))
		return send_step(fd, message, flags, deadline);
	kloom__slice(&slice, message->msg_iov, message->msg_iovlen, 0, KLOOM__STEP_SIZE);
	step = *message;
	step.msg_iov = slice.parts;
	step.msg_iovlen = slice.count;
	/* These two flags apply to the message's last byte, which is not in this step. */
	return send_step(fd, &step, flags & ~(MSG_EOR | MSG_OOB), deadline);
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

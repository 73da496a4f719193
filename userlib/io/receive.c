// SPDX-License-Identifier: MIT
/*
 * Receiving messages and datagrams. A system call that does not block ignores MSG_WAITALL and
 * SO_RCVLOWAT. On a stream, the library then makes several calls, and must stop wherever one
 * blocking call would.
 */
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>

#include "parts.h"
#include "retry.h"

/* How often to check for bytes whose arrival no poll reports. */
#define CHECK_PERIOD (10 * KLOOM_MILLISECOND)

struct receiving {
	int fd;
	struct msghdr *message;
	int flags;
	size_t control_size; /* as the caller gave it */
	size_t size, done;
};

struct step {
	struct msghdr message;
	int flags;
	bool came;
};

static ssize_t try_receive(int fd, void *arg)
{
	struct step *step = arg;
	ssize_t count = kloom__syscall(SYS_recvmsg, fd, &step->message,
				       step->flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	step->came = count >= 0;
	return count;
}

/*
 * A blocking call never waits for urgent data or for a queued error. But protocols that have no
 * such thing ignore the flag, and wait as usual.
 */
static bool never_waits(int fd, int flags)
{
	if (flags & MSG_ERRQUEUE) {
		int family = kloom__socket_option(fd, SO_DOMAIN);

		if (family != AF_UNIX && family != AF_NETLINK)
			return true;
	}
	return flags & MSG_DONTWAIT ||
	       (flags & MSG_OOB && kloom__socket_option(fd, SO_PROTOCOL) == IPPROTO_TCP);
}

/* Receives once: into @slice, or into the whole vector if @slice is NULL. */
static ssize_t receive_step(const struct receiving *receiving, const struct kloom__slice *slice,
			    bool waits, int64_t deadline)
{
	struct msghdr *message = receiving->message;
	struct step step = { .message = *message, .flags = receiving->flags };
	ssize_t count;

	step.message.msg_controllen = receiving->control_size;
	if (slice) {
		step.message.msg_iov = slice->parts;
		step.message.msg_iovlen = slice->count;
	}
	if (receiving->done)
		step.message.msg_name = NULL;
	count = waits ? kloom__attempt(try_receive, receiving->fd, &step, POLLIN | POLLRDHUP,
				       deadline) :
			kloom__attempt_once(try_receive, receiving->fd, &step, POLLIN);
	if (count < 0 || (!count && receiving->done))
		return count;
	/*
	 * On a datagram socket that was shut down, the result is 0 though no system call has filled
	 * in the message.
	 */
	if (!step.came)
		step.message = (struct msghdr){ 0 };
	if (message->msg_name && !receiving->done)
		message->msg_namelen = step.message.msg_namelen;
	message->msg_controllen = step.message.msg_controllen;
	message->msg_flags = step.message.msg_flags & (receiving->flags | ~MSG_CMSG_CLOEXEC);
	return count;
}

static const struct cmsghdr *find_control(struct msghdr *message, int type)
{
	struct cmsghdr *control = CMSG_FIRSTHDR(message);

	while (control && (control->cmsg_level != SOL_SOCKET || control->cmsg_type != type))
		control = CMSG_NXTHDR(message, control);
	return control;
}

/* If there was no room for passed descriptors, only MSG_CTRUNC tells of them. */
static bool took_descriptors(const struct receiving *receiving)
{
	return find_control(receiving->message, SCM_RIGHTS) ||
	       (receiving->message->msg_flags & MSG_CTRUNC &&
		kloom__socket_option(receiving->fd, SO_DOMAIN) == AF_UNIX &&
		!kloom__socket_option(receiving->fd, SO_PASSCRED));
}

static bool sender_changes(const struct receiving *receiving)
{
	const struct cmsghdr *last = find_control(receiving->message, SCM_CREDENTIALS);
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(struct ucred))];
	} next = { 0 };
	struct msghdr peek = { .msg_control = &next, .msg_controllen = sizeof(next) };

	return last &&
	       !kloom__syscall(SYS_recvmsg, receiving->fd, &peek, MSG_PEEK | MSG_DONTWAIT) &&
	       memcmp(CMSG_DATA(last), CMSG_DATA(&next.header),
		      MIN(last->cmsg_len - CMSG_LEN(0), sizeof(struct ucred))) != 0;
}

static int ask(int fd, unsigned long request)
{
	int answer = 0;

	kloom__syscall(SYS_ioctl, fd, request, &answer);
	return answer;
}

/*
 * Whether a blocking call would stop here: before an error, at the urgent mark, or where the sender
 * changes. A connection reports its error only once, so that must be left for the caller's next
 * call.
 */
static bool is_at_boundary(const struct receiving *receiving, int ready)
{
	if (ready & POLLERR && ready & POLLHUP && !ask(receiving->fd, FIONREAD))
		return true;
	return !(receiving->flags & MSG_PEEK) &&
	       (ask(receiving->fd, SIOCATMARK) || sender_changes(receiving));
}

/* How many bytes it added, which is 0 at the end of the input, or -EAGAIN. */
static ssize_t receive_more(const struct receiving *receiving)
{
	const struct msghdr *message = receiving->message;
	struct kloom__slice slice;
	ssize_t count;

	if (receiving->flags & MSG_PEEK && kloom__socket_option(receiving->fd, SO_PEEK_OFF) < 0) {
		/* Without an offset, each peek begins at the first byte again. */
		count = receive_step(receiving, NULL, false, 0);
		if (count <= 0)
			return count;
		return (size_t)count > receiving->done ? count - (ssize_t)receiving->done : -EAGAIN;
	}
	kloom__slice(&slice, message->msg_iov, message->msg_iovlen, receiving->done,
		     KLOOM__STEP_SIZE);
	return receive_step(receiving, &slice, false, 0);
}

/*
 * Receives until @wanted bytes have come. If anything ends this early, the bytes so far are the
 * result.
 *
 * In two cases it has to check periodically. After a peek the socket stays readable, so a poll
 * would not wait. And under a low-water mark, a poll does not count the bytes that were taken
 * already.
 */
static void gather(struct receiving *receiving, size_t wanted, int mark, int64_t deadline)
{
	bool peeks = receiving->flags & MSG_PEEK;
	short ends = peeks ? POLLRDHUP | POLLHUP | POLLPRI : POLLRDHUP | POLLHUP;
	int64_t period = peeks || mark > 1 ? CHECK_PERIOD : KLOOM_NEVER;
	unsigned int steps = 0;

	while (receiving->done < wanted && !took_descriptors(receiving)) {
		int ready = kloom__wait_fd_briefly(receiving->fd, peeks ? ends : ends | POLLIN,
						   period, deadline);
		ssize_t count;

		if (ready == -ETIME)
			ready = 0;
		if (ready < 0 || is_at_boundary(receiving, ready))
			return;
		count = receive_more(receiving);
		if (count > 0) {
			receiving->done += count;
			if (kloom__overdue(&steps, receiving->done, deadline))
				return;
		} else if (count != -EAGAIN || ready & ends || kloom_now() >= deadline) {
			return;
		} else if (ready & POLLERR && kloom_sleep(KLOOM_MILLISECOND)) {
			/*
			 * Sleep, since an error in the socket's queue would end every wait at once.
			 */
			return;
		}
	}
}

/* A peek at a Unix socket never waits for more: it gives the bytes that are there. */
static void gather_if_short(struct receiving *receiving, int64_t deadline)
{
	int fd = receiving->fd, mark = kloom__socket_option(fd, SO_RCVLOWAT);
	size_t wanted = receiving->size;

	if (!(receiving->flags & MSG_WAITALL))
		wanted = MIN(wanted, (size_t)MAX(mark, 1));
	if (receiving->done < wanted && kloom__is_byte_stream(fd) &&
	    !(receiving->flags & MSG_PEEK && kloom__socket_option(fd, SO_DOMAIN) == AF_UNIX))
		gather(receiving, wanted, mark, deadline);
}

ssize_t kloom_recvmsg(int fd, struct msghdr *message, int flags, int64_t deadline)
{
	struct receiving receiving = { .fd = fd, .message = message, .flags = flags };
	bool waits = !never_waits(fd, flags), is_cut;
	struct kloom__slice slice;
	ssize_t size, count;

	if (!message)
		return kloom__task_may_wait(kloom__current()) ?: -EFAULT;
	size = kloom__parts_size(message->msg_iov, message->msg_iovlen);
	is_cut = size > (ssize_t)KLOOM__STEP_SIZE && kloom__is_byte_stream(fd);
	if (is_cut)
		kloom__slice(&slice, message->msg_iov, message->msg_iovlen, 0, KLOOM__STEP_SIZE);
	receiving.control_size = message->msg_controllen;
	count = receive_step(&receiving, is_cut ? &slice : NULL, waits, deadline);
	if (count <= 0 || count >= size || !waits || flags & MSG_OOB)
		return count;
	receiving.size = size;
	receiving.done = count;
	gather_if_short(&receiving, deadline);
	return (ssize_t)receiving.done;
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

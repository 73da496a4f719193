// SPDX-License-Identifier: MIT
/* The loop of tries and waits, and a try on a socket. */
#include "transfer.h"

/* Some files poll as ready and yet refuse. Only the blocking call knows what to do then. */
#define REFUSALS 3

long attempt_on_socket(struct transfer *transfer, bool blocks)
{
	int flags = transfer->flags | (blocks ? 0 : MSG_DONTWAIT);

	if (transfer->event == POLLIN)
		return without_errno(LIBC(recvmsg)(transfer->fd, transfer->message, flags));
	return without_errno(LIBC(sendmsg)(transfer->fd, transfer->message,
					   flags | (transfer->done ? MSG_NOSIGNAL : 0)));
}

/* False if nothing is left. An address or control data went with the first part. */
static bool advance(struct transfer *transfer, size_t count)
{
	struct iovec *next = transfer->message->msg_iov;
	size_t left = transfer->message->msg_iovlen;

	for (;; next++, left--) {
		if (!left) {
			next = transfer->later;
			left = transfer->nr_later;
			transfer->nr_later = 0;
		}
		if (!left)
			return false;
		if (count < next->iov_len)
			break;
		count -= next->iov_len;
	}
	if (count) {
		if (next != &transfer->part) {
			transfer->later = next + 1;
			transfer->nr_later = left - 1;
		}
		transfer->part =
			(struct iovec){ (char *)next->iov_base + count, next->iov_len - count };
		next = &transfer->part;
		left = 1;
	}
	transfer->remainder = (struct msghdr){ .msg_iov = next, .msg_iovlen = left };
	transfer->message = &transfer->remainder;
	return true;
}

/* As in the kernel, a call with a time-out is not started again. */
bool goes_on(long *result, int fd, short event)
{
	if (*result == -ERESTART && deadline_of(fd, event) != KLOOM_NEVER)
		*result = -EINTR;
	if (*result > 0 || *result == -EAGAIN || *result == -ERESTART)
		return true;
	if (*result == -ETIME)
		*result = -EAGAIN;
	return false;
}

/* One that is blocked stays pending for the thread, so the guest must keep that. */
static void keep_sigpipe(void)
{
	const struct guest *guest = this_guest_task();

	if (guest && guest->mask & pending_signals() & SIGNAL_BIT(SIGPIPE) && !is_ignored(SIGPIPE))
		settle("SIGPIPE");
}

/* The caller began as a task. Once a part has moved, any handler ends the call. */
static bool is_cut_short(const struct transfer *transfer)
{
	return transfer->done && this_guest() && this_guest()->settled_for_handler;
}

long carry_out(struct transfer *transfer)
{
	int64_t deadline = -1;
	int refusals = 0;
	long result = 0;

	while (!is_cut_short(transfer)) {
		/* The kernel would start a call for the rest again after a handler, but not a poll. */
		bool blocks = (!task_that_may_wait() && !transfer->done) || refusals == REFUSALS;

		result = transfer->attempt(transfer, blocks);
		if (result > 0) {
			transfer->done += result;
			refusals = 0;
			/* A blocking call that was cut short has had its reason. */
			if (!transfer->is_whole || !advance(transfer, result) ||
			    (blocks && transfer->message->msg_iov == &transfer->part))
				break;
			continue;
		}
		if (result != -EAGAIN || blocks)
			break;
		deadline = deadline < 0 ? deadline_of(transfer->fd, transfer->event) : deadline;
		if (!deadline)
			break;
		result = await_turn(transfer->fd, transfer->event, deadline);
		if ((result == -ERESTART && transfer->done) ||
		    !goes_on(&result, transfer->fd, transfer->event))
			break;
		refusals += result > 0;
	}
	if (result == -EPIPE)
		keep_sigpipe();
	return (long)transfer->done ?: result;
}

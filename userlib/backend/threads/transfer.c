// SPDX-License-Identifier: MIT
/* Socket reads and writes: try, wait until the socket is ready, and try again. */
#include <sys/param.h>

#include "transfer.h"
#include "userlib/base/race.h"
#include "userlib/base/socket.h"
#include "userlib/base/thread.h"
#include "wait.h"

struct transfer {
	const struct kloom__transfer_args *args;
	bool sends;
	int type; /* of the socket */
};

static uint32_t wait_flags(const struct kloom__transfer_args *args)
{
	return args->flags & (KLOOM__CANCELLED | KLOOM__KILLED);
}

/* Whether to give -ERANGE, by the rule that the module has for KLOOM_TRANSFER_ORDINARY. */
static bool is_refused(const struct transfer *transfer)
{
	const struct kloom__transfer_args *args = transfer->args;

	if (!(args->flags & KLOOM__TRANSFER_ORDINARY) || transfer->type != SOCK_STREAM)
		return false;
	if (transfer->sends)
		return kloom__connects_at_first_send(args->fd);
	return args->size && kloom__socket_option(args->fd, SO_RCVLOWAT) > 1;
}

static long try_once(const struct transfer *transfer)
{
	const struct kloom__transfer_args *args = transfer->args;
	int ends_record = transfer->type == SOCK_SEQPACKET ? MSG_EOR : 0;

	if (transfer->sends)
		return kloom__syscall(SYS_sendto, args->fd, args->buffer, args->size,
				      MSG_DONTWAIT | MSG_NOSIGNAL | ends_record);
	return args->size ? kloom__syscall(SYS_recvfrom, args->fd, args->buffer, args->size,
					   MSG_DONTWAIT) :
			    0;
}

/*
 * A socket with a queued error polls as ready and still gives EAGAIN. No event tells when that
 * ends.
 */
static long pause_briefly(const struct transfer *transfer, const struct kloom__watch *watch)
{
	int64_t soon = kloom_now() + KLOOM_MILLISECOND;
	const struct kloom__wait_args pause = {
		.deadline = MIN(soon, transfer->args->deadline),
		.flags = wait_flags(transfer->args),
	};
	long result = kloom__threads_await(watch->worker, &pause, NULL);

	return result == -ETIME ? -EAGAIN : result;
}

static long wait_and_try(const struct transfer *transfer, const struct kloom__watch *watch)
{
	const struct kloom__transfer_args *args = transfer->args;
	struct pollfd entry = { args->fd, transfer->sends ? POLLOUT : POLLIN | POLLRDHUP, 0 };
	struct kloom__wait_args wait = { args->deadline, &entry, 1, wait_flags(args) };
	long result;

	if (transfer->sends && kloom__hides_shutdown(args->fd)) {
		int64_t later = kloom_now() + KLOOM__SHUTDOWN_PERIOD;

		wait.deadline = MIN(later, args->deadline);
	}
	result = kloom__threads_await(watch->worker, &wait, watch);
	if (result == -ETIME && wait.deadline < args->deadline)
		return try_once(transfer);
	if (result < 0)
		return result;
	result = entry.revents & POLLNVAL ? -EBADF : try_once(transfer);
	if (result != -EAGAIN)
		return result;
	/*
	 * A datagram socket that is shut down reports the end of its input only to a blocking read.
	 */
	if ((entry.revents & POLLRDHUP) && transfer->type != SOCK_STREAM)
		return 0;
	return entry.revents & (POLLIN | POLLOUT) ? -EAGAIN : pause_briefly(transfer, watch);
}

static long transfer_bytes(const struct kloom__transfer_args *args, bool sends)
{
	const struct transfer transfer = { args, sends, kloom__socket_option(args->fd, SO_TYPE) };
	struct kloom__watch watch;
	long result;

	if (transfer.type < 0)
		return transfer.type;
	result = is_refused(&transfer) ? -ERANGE : try_once(&transfer);
	if (result != -EAGAIN)
		return result;
	kloom__watch_begin(&watch, kloom__current()->worker, args->fd);
	while (result == -EAGAIN)
		result = wait_and_try(&transfer, &watch);
	kloom__watch_end(&watch);
	return result;
}

long kloom__threads_receive(const struct kloom__transfer_args *args)
{
	long count = transfer_bytes(args, false);

	if (kloom__races_are_checked() && count >= 0)
		kloom__after_read(args->fd, args->buffer, count);
	return count;
}

/* Every write comes here first, even if the descriptor turns out not to be a socket. */
long kloom__threads_send(const struct kloom__transfer_args *args)
{
	if (kloom__races_are_checked())
		kloom__before_write(args->fd);
	return transfer_bytes(args, true);
}

/*
 * Without the module no system call does both, so this tells the caller to send and receive by
 * itself.
 */
long kloom__threads_exchange(struct kloom__exchange_args *args)
{
	args->sent = -EAGAIN;
	return -EINPROGRESS;
}

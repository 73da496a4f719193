// SPDX-License-Identifier: MIT
/* The descriptor calls that the back end serves. */
#include "file.h"
#include "io.h"
#include "storage.h"
#include "userlib/backend/backend.h"
#include "userlib/core/gate.h"

static inline struct kloom__transfer_args transfer_args(int fd, const void *buffer, size_t size,
							int64_t deadline)
{
	return (struct kloom__transfer_args){
		.deadline = deadline,
		.buffer = (void *)buffer,
		.size = size < INT32_MAX ? size : INT32_MAX,
		.fd = fd,
	};
}

static inline uint32_t transfer_flags(const struct kloom__task *task)
{
	return kloom__wait_flags(task) | KLOOM__TRANSFER_ORDINARY;
}

static inline ssize_t transfer_once(short event, const struct kloom__transfer_args *transfer)
{
	return event == POLLOUT ? kloom__backend->send(transfer) :
				  kloom__backend->receive(transfer);
}

static ssize_t transfer_as_message(short event, const struct kloom__transfer_args *transfer)
{
	struct iovec part = { transfer->buffer, transfer->size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	return event == POLLOUT ? kloom_sendmsg(transfer->fd, &message, 0, transfer->deadline) :
				  kloom_recvmsg(transfer->fd, &message, 0, transfer->deadline);
}

/* Not inlined, which keeps the usual case short. */
__attribute__((noinline)) static ssize_t after_error(ssize_t result, short event,
						     const struct kloom__transfer_args *transfer)
{
	while (result == -EINTR)
		result = transfer_once(event, transfer);
	if (result == -ERANGE)
		return transfer_as_message(event, transfer);
	if (result != -ENOTSOCK && result != -ENOTBLK)
		return kloom__die_if_killed(result);
	return kloom__file_transfer(transfer->fd, event, transfer->buffer, transfer->size,
				    transfer->deadline);
}

/*
 * Cuts a long transfer on a stream socket to one step. kloom__file_transfer() does so for other
 * files.
 */
static inline size_t step_size(int fd, size_t size)
{
	if (__builtin_expect(size > KLOOM__STEP_SIZE, 0) && kloom__is_byte_stream(fd))
		return KLOOM__STEP_SIZE;
	return size;
}

/*
 * Gives 0 if the transfer may go ahead. Not inlined, so that the usual case has no register to
 * save.
 */
__attribute__((noinline)) static int check_and_bound(struct kloom__transfer_args *transfer)
{
	int error = kloom__task_may_wait(kloom__current());

	if (error)
		return error;
	transfer->size = step_size(transfer->fd, transfer->size);
	transfer->flags = transfer_flags(kloom__current());
	return 0;
}

static inline ssize_t transfer_bytes(short event, int fd, const void *buf, size_t size,
				     int64_t deadline)
{
	struct kloom__transfer_args transfer = transfer_args(fd, buf, size, deadline);
	const struct kloom__task *task = kloom__current();
	ssize_t result;

	if (__builtin_expect(task && !kloom__pending(task) && size <= KLOOM__STEP_SIZE, 1))
		transfer.flags = transfer_flags(task) | KLOOM__TRANSFER_STORAGE;
	else if ((result = check_and_bound(&transfer)))
		return result;
	result = transfer_once(event, &transfer);
	return result < 0 ? after_error(result, event, &transfer) : result;
}

ssize_t kloom_read(int fd, void *buf, size_t size, int64_t deadline)
{
	return transfer_bytes(POLLIN, fd, buf, size, deadline);
}

ssize_t kloom_write(int fd, const void *buf, size_t size, int64_t deadline)
{
	return transfer_bytes(POLLOUT, fd, buf, size, deadline);
}

/* Writes what follows the first *done bytes. */
static int write_rest(int fd, const char *buf, size_t size, size_t *done, int64_t deadline)
{
	unsigned int steps = 0;

	while (*done < size) {
		ssize_t count = kloom_write(fd, buf + *done, size - *done, deadline);

		/* Without an error, a device that takes no bytes would be asked for ever. */
		if (count <= 0)
			return count ? (int)count : -EIO;
		if (!*done && (size_t)count < size && kloom__is_storage(fd)) {
			const struct iovec all = { (void *)buf, size };

			*done = count;
			return kloom__finish_write(fd, &all, 1, KLOOM__FILE_POSITION, done);
		}
		*done += count;
		if (*done < size && kloom__overdue(&steps, *done, deadline))
			return -ETIME;
	}
	return 0;
}

int kloom_write_all(int fd, const void *buf, size_t size, size_t *done, int64_t deadline)
{
	size_t unasked = 0;

	done = done ?: &unasked;
	*done = 0;
	return size ? write_rest(fd, buf, size, done, deadline) :
		      kloom__task_may_wait(kloom__current());
}

ssize_t kloom_exchange(int fd, const void *out, size_t out_size, size_t *sent, void *in,
		       size_t in_size, int64_t deadline)
{
	struct kloom__task *task = kloom__current();
	struct kloom__exchange_args exchange;
	size_t unasked = 0;
	ssize_t result;

	sent = sent ?: &unasked;
	*sent = 0;
	result = kloom__task_may_wait(task);
	if (result)
		return result;

	if (out_size && out_size <= KLOOM__STEP_SIZE) {
		exchange.send_buffer = out;
		exchange.send_size = out_size;
		exchange.sent = 0;
		exchange.receive = transfer_args(fd, in, step_size(fd, in_size), deadline);
		exchange.receive.flags = transfer_flags(task);
		result = kloom__backend->exchange(&exchange);
		if (exchange.sent > 0)
			*sent = exchange.sent;
		if (result >= 0)
			return result;
		if (result != -EINPROGRESS && result != -ENOTSOCK && result != -ERANGE &&
		    result != -EINTR)
			return kloom__die_if_killed(result);
		if (exchange.sent < 0 && exchange.sent != -EAGAIN && exchange.sent != -EINTR)
			return exchange.sent;
	}
	return write_rest(fd, out, out_size, sent, deadline) ?:
							       kloom_read(fd, in, in_size, deadline);
}

int kloom_close(int fd)
{
	int error;

	if (kloom__runtime_enter()) {
		error = kloom__backend->close_fd(fd);
		kloom__runtime_leave();
	} else {
		error = kloom__current() ? -EPERM : (int)kloom__syscall(SYS_close, fd);
	}
	/* After EINTR the descriptor is closed all the same. */
	return error == -EINTR ? 0 : error;
}

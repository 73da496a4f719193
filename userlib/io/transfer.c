// SPDX-License-Identifier: MIT
/* The descriptor calls that the module serves. */
#include "io.h"
#include "userlib/backend/device/sys.h"
#include "userlib/base/step.h"
#include "userlib/core/gate.h"

static int poll_with(uint32_t flags, struct pollfd *fds, nfds_t count, int64_t deadline)
{
	struct kloom__task *task = kloom__current();
	int error = kloom__task_may_wait(task);

	if (error)
		return error;
	if (count > UINT32_MAX)
		return -EINVAL;
	return (int)kloom__heed_kill(kloom__sys_wait(task, flags, fds, count, deadline));
}

static int wait_for_one(uint32_t flags, int fd, short events, int64_t deadline)
{
	/* A negative number would be skipped, where this one is never open. */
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

int kloom__io_await(const struct kloom__io *io)
{
	int result = wait_for_one(KLOOM_WAIT_EXCLUSIVE, io->fd, io->event, io->deadline);

	return result < 0 ? result : 0;
}

/* Not inlined, which keeps the usual case short. */
__attribute__((noinline)) static ssize_t after_error(ssize_t result, unsigned int request,
						     const struct kloom_ioc_transfer *transfer)
{
	while (result == -EINTR)
		result = kloom__switch((uintptr_t)transfer, request);
	if (result != -ENOTSOCK)
		return kloom__heed_kill(result);
	return kloom__file_transfer(transfer->fd, request == KLOOM_IOC_SEND ? POLLOUT : POLLIN,
				    (void *)(uintptr_t)transfer->buffer, transfer->size,
				    transfer->deadline);
}

/* kloom__file_transfer() bounds the step on what is no socket. */
static inline size_t step_size(int fd, size_t size)
{
	if (__builtin_expect(size > KLOOM__STEP_SIZE, 0) && kloom__is_byte_stream(fd))
		return KLOOM__STEP_SIZE;
	return size;
}

static inline ssize_t transfer_bytes(const struct kloom__task *task, unsigned int request, int fd,
				     const void *buf, size_t size, int64_t deadline)
{
	struct kloom_ioc_transfer transfer =
		kloom__transfer(task, fd, buf, step_size(fd, size), deadline);
	ssize_t result = kloom__switch((uintptr_t)&transfer, request);

	return result < 0 ? after_error(result, request, &transfer) : result;
}

ssize_t kloom_read(int fd, void *buf, size_t size, int64_t deadline)
{
	struct kloom__task *task = kloom__current();

	return kloom__task_may_wait(task) ?:
		       transfer_bytes(task, KLOOM_IOC_RECEIVE, fd, buf, size, deadline);
}

/* Not send(): only the module can see, for free, whether the socket's type calls for MSG_EOR. */
ssize_t kloom_write(int fd, const void *buf, size_t size, int64_t deadline)
{
	struct kloom__task *task = kloom__current();

	return kloom__task_may_wait(task) ?:
		       transfer_bytes(task, KLOOM_IOC_SEND, fd, buf, size, deadline);
}

static int write_rest(int fd, const char *buf, size_t size, size_t *done, int64_t deadline)
{
	unsigned int steps = 0;

	while (*done < size) {
		ssize_t count = kloom_write(fd, buf + *done, size - *done, deadline);

		/* A device that takes nothing would be asked for ever. */
		if (count <= 0)
			return count ? (int)count : -EIO;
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
	struct kloom_ioc_exchange exchange;
	size_t unasked = 0;
	ssize_t result;

	sent = sent ?: &unasked;
	*sent = 0;
	result = kloom__task_may_wait(task);
	if (result)
		return result;

	if (out_size && out_size <= KLOOM__STEP_SIZE) {
		exchange.send_buffer = (uintptr_t)out;
		exchange.send_size = out_size;
		exchange.sent = 0;
		exchange.receive = kloom__transfer(task, fd, in, step_size(fd, in_size), deadline);
		result = kloom__switch((uintptr_t)&exchange, KLOOM_IOC_EXCHANGE);
		if (exchange.sent > 0)
			*sent = exchange.sent;
		if (result >= 0)
			return result;
		if (result != -EINPROGRESS && result != -ENOTSOCK && result != -EINTR)
			return kloom__heed_kill(result);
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
		error = kloom__request(KLOOM_IOC_CLOSE, (unsigned int)fd);
		kloom__runtime_leave();
	} else {
		error = kloom__current() ? -EPERM : (int)kloom__syscall(SYS_close, fd);
	}
	/* The descriptor is closed all the same. */
	return error == -EINTR ? 0 : error;
}

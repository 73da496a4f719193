// SPDX-License-Identifier: MIT
/* Sending part of a file. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "retry.h"
#include "userlib/base/alloc.h"

#define COPY_SIZE ((size_t)64 * 1024)

/* What is still to be sent. */
struct range {
	int file;
	off_t offset;
	size_t size;
	size_t sent;
	unsigned int steps;
};

/* Counts a step that sent @count bytes. */
static int advance(struct range *range, size_t count, int64_t deadline)
{
	range->offset += count;
	range->size -= count;
	range->sent += count;
	return range->size && kloom__overdue(&range->steps, range->sent, deadline) ? -ETIME : 0;
}

/* sendfile() has no MSG_NOSIGNAL, and may raise SIGPIPE even when it gives a count. */
static ssize_t try_sendfile(int fd, void *arg)
{
	const struct range *range = arg;
	size_t size = MIN(range->size, KLOOM__STEP_SIZE);
	off_t offset = range->offset;
	sigset_t sigpipe, before, pending;
	bool was_pending;
	ssize_t count;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
	was_pending = sigismember(&before, SIGPIPE) && !sigpending(&pending) &&
		      sigismember(&pending, SIGPIPE);
	count = kloom__restarting(kloom__syscall(SYS_sendfile, fd, range->file, &offset, size));
	if (count != -EAGAIN && (size_t)count != size && !was_pending)
		kloom__syscall(SYS_rt_sigtimedwait, &sigpipe, NULL, &(struct timespec){ 0 },
			       KLOOM__SIGSET_SIZE);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return count;
}

static int send_directly(int fd, struct range *range, int64_t deadline)
{
	int error = 0;

	while (!error && range->size) {
		ssize_t count = kloom__attempt(try_sendfile, fd, range, POLLOUT, deadline);

		if (count <= 0)
			return count ? count : -ENODATA;
		error = advance(range, count, deadline);
	}
	return error;
}

/* Not kloom_write_all(), which would count its steps afresh for each buffer. */
static int send_buffer(int fd, const char *buffer, size_t size, struct range *range,
		       int64_t deadline)
{
	int error = 0;

	for (size_t written = 0; !error && written < size;) {
		ssize_t count = kloom_write(fd, buffer + written, size - written, deadline);

		if (count <= 0)
			return count ? count : -EIO;
		written += count;
		error = advance(range, count, deadline);
	}
	return error;
}

static int send_copy(int fd, struct range *range, int64_t deadline)
{
	char *buffer = kloom__alloc(MIN(range->size, COPY_SIZE));
	int error = buffer ? 0 : -ENOMEM;

	while (!error && range->size) {
		size_t size = MIN(range->size, COPY_SIZE);
		ssize_t count = kloom__restarting(
			kloom__syscall(SYS_pread64, range->file, buffer, size, range->offset));

		if (count > 0)
			error = send_buffer(fd, buffer, count, range, deadline);
		else
			error = count ? count : -ENODATA;
	}
	free(buffer);
	return error;
}

static int send_range(int fd, struct range *range, int64_t deadline)
{
	int flags = kloom__syscall(SYS_fcntl, fd, F_GETFL);
	int error = flags < 0 ? flags : kloom__task_may_wait(kloom__current());

	if (error || !range->size)
		return error;
	/* On a blocking descriptor sendfile() would overrun the deadline. It refuses some files. */
	error = flags & O_NONBLOCK ? send_directly(fd, range, deadline) : -EINVAL;
	return error == -EINVAL ? send_copy(fd, range, deadline) : error;
}

int kloom_sendfile(int fd, int file, int64_t offset, size_t size, size_t *done, int64_t deadline)
{
	struct range range = { .file = file, .offset = offset, .size = size };
	int error = offset < 0 ? -EINVAL : send_range(fd, &range, deadline);

	if (done)
		*done = range.sent;
	return error;
}

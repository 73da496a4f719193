// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "attempt.h"

#define COPY_SIZE ((size_t)64 * 1024)

/* What is still to be sent. */
struct range {
	int file;
	off_t offset;
	size_t size;
};

/* sendfile() has no MSG_NOSIGNAL, and may raise SIGPIPE even when it gives a count. */
static ssize_t try_sendfile(int fd, void *arg)
{
	struct range *range = arg;
	sigset_t sigpipe, before, pending;
	bool was_pending;
	ssize_t count;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
	was_pending = sigismember(&before, SIGPIPE) && !sigpending(&pending) &&
		      sigismember(&pending, SIGPIPE);
	count = KLOOM__LIBC(sendfile(fd, range->file, &range->offset, range->size));
	if (count != -EAGAIN && (size_t)count != range->size && !was_pending)
		KLOOM__LIBC(sigtimedwait(&sigpipe, NULL, &(struct timespec){ 0 }));
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return count;
}

static int send_directly(int fd, struct range *range, int64_t deadline)
{
	while (range->size) {
		ssize_t count = kloom__attempt(try_sendfile, fd, range, POLLOUT, deadline);

		if (count <= 0)
			return count ? count : -ENODATA;
		range->size -= count;
	}
	return 0;
}

static int send_copy(int fd, struct range *range, int64_t deadline)
{
	char *buffer = kloom__allocate(MIN(range->size, COPY_SIZE));
	int error = buffer ? 0 : -ENOMEM;

	while (!error && range->size) {
		size_t size = MIN(range->size, COPY_SIZE), written;
		ssize_t count = KLOOM__LIBC(pread(range->file, buffer, size, range->offset));

		if (count <= 0) {
			error = count ? count : -ENODATA;
			break;
		}
		error = kloom_write_all(fd, buffer, count, &written, deadline);
		range->offset += written;
		range->size -= written;
	}
	free(buffer);
	return error;
}

static int send_range(int fd, struct range *range, int64_t deadline)
{
	int flags = KLOOM__LIBC(fcntl(fd, F_GETFL));
	int error = flags < 0 ? flags : kloom__may_wait();

	if (error || !range->size)
		return error;
	/* On a blocking descriptor sendfile() would overrun the deadline. It refuses some files. */
	error = flags & O_NONBLOCK ? send_directly(fd, range, deadline) : -EINVAL;
	return error == -EINVAL ? send_copy(fd, range, deadline) : error;
}

int kloom_sendfile(int fd, int file, int64_t offset, size_t size, size_t *done, int64_t deadline)
{
	struct range range = { file, offset, size };
	int error = offset < 0 ? -EINVAL : send_range(fd, &range, deadline);

	if (done)
		*done = size - range.size;
	return error;
}

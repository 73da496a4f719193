// SPDX-License-Identifier: MIT
/* Sending part of a file. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "direct.h"
#include "retry.h"
#include "sigpipe.h"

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

/*
 * On a blocking descriptor sendfile() would overrun the deadline, so that counts as one of the files
 * that it refuses. Another process may have changed the mode during a wait.
 */
static ssize_t try_sendfile(int fd, void *arg)
{
	const struct range *range = arg;
	long mode = kloom__syscall(SYS_fcntl, fd, F_GETFL);
	size_t size = MIN(range->size, KLOOM__STEP_SIZE);
	off_t offset = range->offset;
	struct kloom__sigpipe before;
	ssize_t count;

	if (mode < 0 || !(mode & O_NONBLOCK))
		return mode < 0 ? mode : -EINVAL;
	before = kloom__sigpipe_block();
	count = kloom__syscall(SYS_sendfile, fd, range->file, &offset, size);
	kloom__sigpipe_restore(&before, count, size);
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

static ssize_t read_range(const struct range *range, char *block, const char **bytes)
{
	*bytes = block;
	return kloom__restarting(kloom__syscall(SYS_pread64, range->file, block,
						MIN(range->size, KLOOM__BLOCK_SIZE),
						range->offset));
}

/* Either file may have O_DIRECT. */
static int send_copy(int fd, struct range *range, int64_t deadline)
{
	char *block = kloom__alloc_block();
	int error = block ? 0 : -ENOMEM;

	while (!error && range->size) {
		const char *bytes;
		ssize_t count = read_range(range, block, &bytes);

		if (count == -EINVAL && kloom__is_direct(range->file))
			count = kloom__read_block(range->file, block, range->offset, &bytes);
		if (count > 0)
			error = send_buffer(fd, bytes, MIN((size_t)count, range->size), range,
					    deadline);
		else
			error = count ? count : -ENODATA;
	}
	free(block);
	return error;
}

static int send_range(int fd, struct range *range, int64_t deadline)
{
	int error;

	if (!range->size) {
		error = kloom__syscall(SYS_fcntl, fd, F_GETFL);
		return error < 0 ? error : kloom__task_may_wait(kloom__current());
	}
	error = send_directly(fd, range, deadline);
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

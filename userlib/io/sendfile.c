// SPDX-License-Identifier: MIT
/* Sending part of a file. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "direct.h"
#include "retry.h"
#include "sigpipe.h"
#include "storage.h"

/* What is still to be sent. */
struct range {
	int file;
	off_t offset;
	size_t size;
	size_t sent;
	size_t fetched; /* how many of the next bytes should be in the page cache by now */
	unsigned int steps;
};

/* Counts a step that sent @count bytes. */
static int advance(struct range *range, size_t count, int64_t deadline)
{
	range->offset += count;
	range->size -= count;
	range->sent += count;
	range->fetched -= MIN(count, range->fetched);
	return range->size && kloom__overdue(&range->steps, range->sent, deadline) ? -ETIME : 0;
}

/*
 * On a blocking descriptor sendfile() would overrun the deadline. So this gives -EINVAL, as
 * sendfile() does for a file that it cannot handle, and the caller copies. The mode is checked at
 * each try, since another process may have changed it during a wait.
 */
static ssize_t try_sendfile(int fd, void *arg)
{
	const struct range *range = arg;
	long mode = kloom__syscall(SYS_fcntl, fd, F_GETFL);
	size_t size = range->fetched;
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

/*
 * Reads the next step into the page cache, or sendfile() would block the thread on the disk. Other
 * errors are left for sendfile() to report.
 */
static int fetch(struct range *range, int64_t deadline)
{
	struct kloom__storage_args args = {
		.deadline = deadline,
		.size = MIN(range->size, KLOOM__STEP_SIZE),
		.fd = range->file,
		.operation = KLOOM__FETCH,
		.offset = range->offset,
	};
	struct kloom__task *task = kloom__current();
	long result;

	if (range->fetched)
		return 0;
	range->fetched = args.size;
	result = kloom__task_may_wait(task) ?: kloom__storage_request(task, &args);
	return result == -ETIME || result == -ECANCELED ? (int)result : 0;
}

static int send_directly(int fd, struct range *range, int64_t deadline)
{
	int error = 0;

	while (!error && range->size) {
		ssize_t count = fetch(range, deadline) ?:
					kloom__attempt(try_sendfile, fd, range, POLLOUT, deadline);

		if (count <= 0)
			return count ? count : -ENODATA;
		error = advance(range, count, deadline);
	}
	return error;
}

/* This does not use kloom_write_all(), which would count its steps afresh for each buffer. */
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

/* Either file may have O_DIRECT. */
static int send_copy(int fd, struct range *range, int64_t deadline)
{
	char *block = kloom__alloc_block();
	int error = block ? 0 : -ENOMEM;

	while (!error && range->size) {
		ssize_t count = kloom_pread(range->file, block, MIN(range->size, KLOOM__BLOCK_SIZE),
					    range->offset, deadline);
		const char *bytes = block;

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

/* Neither a deadline nor a cancel may cut a write to storage short. */
static int send_whole(int fd, struct range *range)
{
	int error = kloom__task_may_wait(kloom__current());

	if (error)
		return error;
	kloom_shield();
	error = send_range(fd, range, KLOOM_NEVER);
	kloom_unshield();
	return error;
}

int kloom_sendfile(int fd, int file, int64_t offset, size_t size, size_t *done, int64_t deadline)
{
	struct range range = { .file = file, .offset = offset, .size = size };
	int error = -EINVAL;

	if (offset >= 0)
		error = kloom__is_storage(fd) ? send_whole(fd, &range) :
						send_range(fd, &range, deadline);
	if (done)
		*done = range.sent;
	return error;
}

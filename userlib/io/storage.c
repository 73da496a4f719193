// SPDX-License-Identifier: MIT
/* Reads, writes and syncs of storage: by the back end, or else by the system call. */
#include "io.h"
#include "parts.h"
#include "storage.h"

bool kloom__is_storage(int fd)
{
	struct stat status = { 0 };

	kloom__syscall(SYS_fstat, fd, &status);
	return kloom__is_storage_type(status.st_mode);
}

int kloom__finish_write(int fd, const struct iovec *parts, int count, int64_t offset, size_t *done)
{
	for (size_t size = kloom__parts_size(parts, count); *done < size;) {
		struct kloom__slice rest;
		long moved;

		kloom__slice(&rest, parts, count, *done, SSIZE_MAX);
		moved = kloom__restarting(
			offset < 0 ? kloom__syscall(SYS_writev, fd, rest.parts, rest.count) :
				     kloom__syscall(SYS_pwritev, fd, rest.parts, rest.count,
						    offset + *done, 0));
		/* Without an error, a device that takes no bytes would be asked for ever. */
		if (moved <= 0)
			return moved ? (int)moved : -EIO;
		*done += moved;
	}
	return 0;
}

/*
 * Asks the back end. If that declines, makes the system call with this number, which does the same
 * work.
 */
static inline long call(struct kloom__storage_args *args, long number)
{
	struct kloom__task *task = kloom__current();
	long result = kloom__task_may_wait(task);

	if (result)
		return result;
	result = args->offset < 0 ? -EINVAL : kloom__storage_request(task, args);
	if (result != -ENOTBLK)
		return result;
	return kloom__restarting(
		kloom__syscall(number, args->fd, args->buffer, args->size, args->offset));
}

ssize_t kloom_pread(int fd, void *buffer, size_t size, off_t offset, int64_t deadline)
{
	struct kloom__storage_args args = {
		.deadline = deadline,
		.buffer = buffer,
		.size = MIN(size, INT32_MAX),
		.fd = fd,
		.operation = KLOOM__READ,
		.offset = offset,
	};
	long count = call(&args, SYS_pread64);

	if (kloom__races_are_checked() && count >= 0)
		kloom__after_read(fd, buffer, count);
	return count;
}

ssize_t kloom_pwrite(int fd, const void *buffer, size_t size, off_t offset, int64_t deadline)
{
	const struct iovec all = { (void *)buffer, size };
	struct kloom__storage_args args = {
		.deadline = deadline,
		.buffer = all.iov_base,
		.size = MIN(size, INT32_MAX),
		.fd = fd,
		.operation = KLOOM__WRITE,
		.offset = offset,
	};
	ssize_t count;
	size_t done;

	if (size > SSIZE_MAX)
		return -EINVAL;
	if (kloom__races_are_checked())
		kloom__before_write(fd);
	count = call(&args, SYS_pwrite64);
	if (count <= 0)
		return count;
	/*
	 * An error in the rest is dropped. As after a short pwrite(2), the caller's next call gives
	 * it.
	 */
	done = count;
	kloom__finish_write(fd, &all, 1, offset, &done);
	return (ssize_t)done;
}

int kloom_fsync(int fd, int64_t deadline)
{
	struct kloom__storage_args args = { .deadline = deadline,
					    .fd = fd,
					    .operation = KLOOM__SYNC };

	return (int)call(&args, SYS_fsync);
}

int kloom_fdatasync(int fd, int64_t deadline)
{
	struct kloom__storage_args args = { .deadline = deadline,
					    .fd = fd,
					    .operation = KLOOM__SYNC_DATA };

	return (int)call(&args, SYS_fdatasync);
}

// SPDX-License-Identifier: GPL-2.0-only
/* A task's wait for a read, a write or a sync of a file. */
#include "sched/executor.h"
#include "storage/cached.h"
#include "storage/storage.h"
#include "wait/wait.h"

/*
 * Replaces the results that a request must not return. The switch would take -EAGAIN to mean that
 * the task waits, and a restart would happen on whichever task's stack the ioctl returns to.
 */
static long as_result(long result)
{
	if (likely(result >= 0))
		return result;
	if (result == -EAGAIN)
		return -ENOTBLK;
	return kloom_asks_for_restart(result) ? -EINTR : result;
}

/* Starts an I/O, and a wait for it if that is needed. Consumes the reference to the file. */
static noinline long begin_io(struct kloom_task *task, struct file *file,
			      const struct kloom_ioc_storage *asked, bool is_permitted)
{
	const struct kloom_waker waker = { task->executor->runtime, kloom_task_id(task) };
	const struct kloom_storage_call call = {
		.operation = asked->operation,
		.is_vector = asked->flags & KLOOM_STORAGE_VECTOR,
		.is_permitted = is_permitted,
		.buffer = u64_to_user_ptr(asked->buffer),
		.size = asked->size,
		.offset = asked->offset,
	};
	long result = kloom_storage_begin(&task->io, file, &call, &waker);

	if (result != KLOOM_IN_FLIGHT)
		return as_result(result);
	task->wait = KLOOM_WAITS_STORAGE;
	task->count = asked->operation;
	task->waiter.fd = asked->fd;
	if (!kloom_storage_can_be_left(task->io))
		result = kloom_wait_begin(task, KLOOM_EVENT_READY, KLOOM_DEADLINE_NEVER);
	else
		result = kloom_wait_begin(task,
					  (asked->flags & KLOOM_INTERRUPTIONS) | KLOOM_EVENT_READY,
					  asked->deadline);
	/*
	 * As in Linux, a signal's handler waits until the I/O is done. If each signal made a sync
	 * begin again, the sync might never end.
	 */
	task->wait_mask &= ~KLOOM_EVENT_SIGNAL;
	return result;
}

/* Reads from the page cache if it can, or starts an I/O. Consumes the reference to the file. */
static __always_inline long read_file(struct kloom_task *task, struct file *file,
				      const struct kloom_ioc_storage *asked)
{
	long result;

	if (!kloom_may_be_cached(file))
		return begin_io(task, file, asked, false);
	result = kloom_read_cached(file, u64_to_user_ptr(asked->buffer), asked->size,
				   asked->offset);
	if (!result)
		return begin_io(task, file, asked, true);
	fput(file);
	return as_result(result);
}

/* Serves a receive from a file that is not a socket. Consumes the reference to the file. */
long kloom_receive_from_file(struct kloom_task *task, struct file *file,
			     const struct kloom_ioc_transfer *transfer)
{
	const struct kloom_ioc_storage read = {
		.deadline = transfer->deadline,
		.buffer = transfer->buffer,
		.size = transfer->size,
		.fd = transfer->fd,
		.flags = transfer->flags & KLOOM_INTERRUPTIONS,
		.operation = KLOOM_STORAGE_READ,
		.offset = KLOOM_STORAGE_POSITION,
	};

	return read_file(task, file, &read);
}

static bool is_valid(const struct kloom_ioc_storage *asked)
{
	if (asked->flags & ~(KLOOM_INTERRUPTIONS | KLOOM_STORAGE_VECTOR))
		return false;
	if (asked->operation <= KLOOM_STORAGE_WRITE)
		return asked->offset >= KLOOM_STORAGE_POSITION;
	if (asked->buffer || asked->flags & KLOOM_STORAGE_VECTOR)
		return false;
	if (asked->operation == KLOOM_STORAGE_FETCH)
		return asked->offset >= 0;
	return kloom_is_sync(asked->operation) && !asked->size && !asked->offset;
}

long kloom_wait_for_storage(struct kloom_task *task, const struct kloom_ioc_storage *asked)
{
	struct file *file;

	if (unlikely(!is_valid(asked)))
		return -EINVAL;
	file = fget(asked->fd);
	if (unlikely(!file))
		return -EBADF;
	if (asked->operation != KLOOM_STORAGE_READ || asked->flags & KLOOM_STORAGE_VECTOR)
		return begin_io(task, file, asked, false);
	return read_file(task, file, asked);
}

long kloom_storage_attempt(struct kloom_task *task)
{
	long result = kloom_storage_resume(task->io);

	return result == KLOOM_IN_FLIGHT ? -EAGAIN : as_result(result);
}

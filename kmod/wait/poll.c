// SPDX-License-Identifier: GPL-2.0-only
/* Waiting for any of several descriptors to be ready. */
#include <linux/slab.h>

#include "base/compat.h"
#include "sched/executor.h"
#include "wait/wait.h"

static struct pollfd __user *user_entry(const struct kloom_task *task, u32 index)
{
	return (struct pollfd __user *)task->buffer + index;
}

static int read_entries(struct kloom_task *task, bool exclusive)
{
	for (u32 i = 0; i < task->count; i++) {
		struct kloom_waiter *waiter = &task->waiters[i];
		struct pollfd entry;

		if (copy_from_user(&entry, user_entry(task, i), sizeof(entry)))
			return -EFAULT;
		if (exclusive && entry.events != POLLIN && entry.events != POLLOUT)
			return -EINVAL;
		waiter->task = task;
		waiter->fd = entry.fd;
		waiter->events = demangle_poll(entry.events) | EPOLLERR | EPOLLHUP;
		waiter->found = 0;
		waiter->role = KLOOM_OBSERVER;
		if (exclusive)
			waiter->role = entry.events == POLLIN ? KLOOM_READER : KLOOM_WRITER;
	}
	return 0;
}

static __poll_t poll_entry(struct kloom_waiter *waiter, bool joined)
{
	struct file *file;
	__poll_t ready;

	if (waiter->fd < 0)
		return 0;
	file = joined ? kloom_watch_get_file(waiter) : fget(waiter->fd);
	if (!file)
		return EPOLLNVAL;
	ready = kloom_poll_file(file, waiter->events) | waiter->found;
	waiter->found = 0;
	/* The task will go on to use the number, which may be another file's by now. */
	if (ready && joined && !kloom_fd_is_open_on(waiter->fd, file))
		ready = EPOLLNVAL;
	fput(file);
	return ready;
}

/* Writes every revents, and returns how many are not zero, or -EAGAIN if all are zero. */
static long scan(struct kloom_task *task, bool joined)
{
	long nr_ready = 0;

	for (u32 i = 0; i < task->count; i++) {
		__poll_t ready = poll_entry(&task->waiters[i], joined);

		if (put_user(mangle_poll(ready), &user_entry(task, i)->revents))
			return -EFAULT;
		nr_ready += !!ready;
		cond_resched();
	}
	return nr_ready ?: -EAGAIN;
}

long kloom_poll_attempt(struct kloom_task *task)
{
	return scan(task, true);
}

/*
 * A descriptor that has just been closed gets no watch, and the next scan reports POLLNVAL for it.
 */
static int join_watches(struct kloom_task *task)
{
	for (u32 i = 0; i < task->count; i++) {
		struct kloom_waiter *waiter = &task->waiters[i];
		struct file *file = waiter->fd < 0 ? NULL : fget(waiter->fd);
		int error;

		if (!file)
			continue;
		error = kloom_watch_join(&task->executor->runtime->watches, waiter, file);
		fput(file);
		if (error && error != -EBADF)
			return error;
		cond_resched();
	}
	return 0;
}

static long first_look(struct kloom_task *task, const struct kloom_ioc_wait *wait)
{
	long result = read_entries(task, wait->flags & KLOOM_WAIT_EXCLUSIVE) ?: scan(task, false);

	if (result != -EAGAIN)
		return result;
	if (kloom_kernel_time(task->executor->runtime, wait->deadline) <= ktime_get())
		return -ETIME;
	return join_watches(task) ?: scan(task, true);
}

long kloom_poll_begin(struct kloom_task *task, const struct kloom_ioc_wait *wait)
{
	unsigned int wait_mask = wait->flags & ~KLOOM_WAIT_EXCLUSIVE;
	long result;

	if (wait_mask & ~(KLOOM_WAIT_WAKE | KLOOM_WAIT_CANCEL | KLOOM_WAIT_KILL) ||
	    wait->nr_fds > (wait->flags & KLOOM_WAIT_EXCLUSIVE ? 1 : KLOOM_MAX_FDS))
		return -EINVAL;
	task->waiters = &task->waiter;
	if (wait->nr_fds > 1)
		task->waiters = kvcalloc(wait->nr_fds, sizeof(*task->waiters), GFP_KERNEL_ACCOUNT);
	if (!task->waiters)
		return -ENOMEM;
	task->buffer = u64_to_user_ptr(wait->fds);
	task->count = wait->nr_fds;
	task->wait = KLOOM_WAITS_POLL;

	result = first_look(task, wait);
	if (result == -EAGAIN)
		return kloom_wait_begin(task, wait_mask | KLOOM_EVENT_READY, wait->deadline);
	kloom_wait_finish(task);
	return result;
}

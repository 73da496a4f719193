/* SPDX-License-Identifier: GPL-2.0-only */
/* Small tasks that many tests need. Those that wait give the wait's result as their own. */
#ifndef SELFTESTS_TASKS_H
#define SELFTESTS_TASKS_H

#include <poll.h>
#include <sys/uio.h>

#include "helpers.h"

/* The shortest slice there is, for tests that want many preemptions. */
#define SHORT_SLICE (200 * USEC)

/*
 * How far a case has come. Its tasks add to started and finished, and some run until the case sets
 * released.
 */
static atomic_int started, finished;
static atomic_bool released;

static inline struct kloom_stats stats(void)
{
	struct kloom_stats now;

	CHECK_OK(kloom_stats(&now));
	return now;
}

static inline bool no_task_is_queued(void)
{
	return !stats().queued;
}

/* For a task: returns once every other task and thread waits, or has ended. None may spin or poll. */
static inline void await_waiters(void)
{
	CHECK_OK(kloom_yield());
	AWAIT(others_are_waiting(no_task_is_queued));
}

static inline void *give_back(void *arg)
{
	finished++;
	return arg;
}

static inline void *sleep_for_ever(void *unused)
{
	(void)unused;
	started++;
	return as_ptr(kloom_sleep_until(KLOOM_NEVER));
}

/* Gives the byte, 0 at the end, or an error. */
static inline int read_byte(int fd, int64_t deadline)
{
	unsigned char byte;
	ssize_t size = kloom_read(fd, &byte, 1, deadline);

	return size == 1 ? byte : (int)size;
}

static inline void *await_byte(void *fd)
{
	started++;
	return as_ptr(read_byte((int)as_int(fd), KLOOM_NEVER));
}

static inline void *await_readable(void *fd)
{
	started++;
	return as_ptr(kloom_wait_fd((int)as_int(fd), POLLIN, KLOOM_NEVER));
}

static inline void *write_one_byte(void *fd)
{
	return as_ptr(kloom_write((int)as_int(fd), "x", 1, KLOOM_NEVER));
}

static inline void *report_thread(void *unused)
{
	(void)unused;
	return as_ptr(real_thread());
}

static inline void *count_executors(void *unused)
{
	(void)unused;
	return as_ptr(stats().executors);
}

static inline void *await_connection(void *listener)
{
	return as_ptr(kloom_accept((int)as_int(listener), NULL, NULL, KLOOM_NEVER));
}

/* Blocks its thread, since the module does not intercept preadv2(). */
static inline void *block_for_byte(void *fd)
{
	char byte;

	started++;
	CHECK_EQ(preadv2((int)as_int(fd), &(struct iovec){ &byte, 1 }, 1, -1, 0), 1);
	finished++;
	return as_ptr(byte);
}

/* Calls nothing until the case sets @released. */
static inline void *spin(void *unused)
{
	started++;
	while (!released)
		;
	finished++;
	return unused;
}

static inline void spin_in_handler(int signal)
{
	spin(as_ptr(signal));
}

/* Afterwards the handle is stale, as after any join. */
static inline void kill_and_join(kloom_task_t task)
{
	CHECK_OK(kloom_kill(task));
	CHECK_EQ(kloom_join(task, NULL, patience()), -EOWNERDEAD);
	CHECK_EQ(kloom_join(task, NULL, patience()), -ESRCH);
}

/*
 * For a loop that is to be killed. On threads a kill takes effect only in a call of kloom's, so
 * this makes one.
 */
static inline void expose_to_kill(void)
{
	if (on_threads())
		kloom_yield();
}

static inline void count_to(int limit)
{
	for (volatile int i = 0; i < limit; i++)
		;
}

/* Uses up @duration of CPU time, nearly all of it in user mode. */
static inline void compute(int64_t duration)
{
	int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration;

	do
		count_to(10000 * slowdown());
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end);
}

/* Returns only if the caller gets its turn @count times. */
static inline void tick(int count)
{
	for (int i = 0; i < count; i++)
		CHECK_OK(kloom_sleep(MSEC));
}

/* Writes until @fd takes no more. Gives the number of bytes. */
static inline size_t fill(int fd)
{
	static const char zeros[65536];
	size_t total = 0;
	ssize_t size;

	while ((size = kloom_write(fd, zeros, sizeof(zeros), 0)) > 0)
		total += size;
	CHECK_EQ(size, -ETIME);
	return total;
}

static inline int compare_ints(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* Sorts @values. A busy host distorts a few samples, but not the median. */
static inline int median(int *values, int count)
{
	qsort(values, count, sizeof(*values), compare_ints);
	return values[count / 2];
}

#endif

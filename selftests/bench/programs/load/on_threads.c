// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <time.h>

#include "../meter.h"
#include "tasks.h"

static atomic_long started;

void task_start(void *(*fn)(void *), intptr_t arg)
{
	pthread_attr_t small_stack;
	pthread_t thread;

	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 256 * 1024);
	started++;
	REQUIRE(!pthread_create(&thread, &small_stack, fn, (void *)arg));
	pthread_detach(thread);
	pthread_attr_destroy(&small_stack);
}

void task_sleep_until(int64_t time)
{
	const struct timespec end = { .tv_sec = time / SECOND, .tv_nsec = time % SECOND };

	REQUIRE(!clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL));
}

void task_yield(void)
{
	sched_yield();
}

void task_new_class(const char *name, unsigned int weight)
{
	(void)name;
	(void)weight;
}

/* No task ends while a load lasts. */
long task_count_threads(void)
{
	return 1 + started;
}

int task_accept(int listener)
{
	return MUST(accept(listener, NULL, NULL));
}

bool task_receive(int fd, void *bytes, size_t count)
{
	return recv(fd, bytes, count, 0) > 0;
}

bool task_send(int fd, const void *bytes, size_t count)
{
	return send(fd, bytes, count, 0) > 0;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

static void lock_mutex(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock_mutex(void)
{
	pthread_mutex_unlock(&mutex);
}

static void begin_reading(void)
{
	pthread_rwlock_rdlock(&rwlock);
}

static void end_reading(void)
{
	pthread_rwlock_unlock(&rwlock);
}

const struct lock task_mutex = { lock_mutex, unlock_mutex };
const struct lock task_read_lock = { begin_reading, end_reading };

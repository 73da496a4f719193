// SPDX-License-Identifier: GPL-2.0-only
#include <kloom.h>

#include "../meter.h"
#include "tasks.h"

void task_start(void *(*fn)(void *), intptr_t arg)
{
	MUST(kloom_spawn(NULL, NULL, fn, (void *)arg));
}

void task_sleep_until(int64_t time)
{
	MUST(kloom_sleep_until(time));
}

void task_yield(void)
{
	MUST(kloom_yield());
}

void task_new_class(const char *name, unsigned int weight)
{
	kloom_class_t id;

	MUST(kloom_class_new(&id, name, weight));
	MUST(kloom_set_class(id));
}

long task_count_threads(void)
{
	struct kloom_stats stats;

	MUST(kloom_stats(&stats));
	return stats.threads;
}

int task_accept(int listener)
{
	return MUST(kloom_accept(listener, NULL, NULL, KLOOM_NEVER));
}

bool task_receive(int fd, void *bytes, size_t count)
{
	return kloom_read(fd, bytes, count, KLOOM_NEVER) > 0;
}

bool task_send(int fd, const void *bytes, size_t count)
{
	return kloom_write(fd, bytes, count, KLOOM_NEVER) > 0;
}

static struct kloom_mutex mutex;
static struct kloom_rwlock rwlock;

static void enter_mutex(void)
{
	kloom_mutex_enter(&mutex);
}

static void unlock_mutex(void)
{
	MUST(kloom_mutex_unlock(&mutex));
}

static void begin_reading(void)
{
	MUST(kloom_rwlock_read(&rwlock, KLOOM_NEVER));
}

static void end_reading(void)
{
	MUST(kloom_rwlock_unlock(&rwlock));
}

const struct lock task_mutex = { enter_mutex, unlock_mutex };
const struct lock task_read_lock = { begin_reading, end_reading };

/* SPDX-License-Identifier: GPL-2.0-only */
/* What a load needs of its runtime. A program links on_kloom.c or on_threads.c. */
#ifndef BENCH_TASKS_H
#define BENCH_TASKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void task_start(void *(*fn)(void *), intptr_t arg);
void task_sleep_until(int64_t time);
void task_yield(void);

/* Puts the caller, and the tasks that it starts from now on, in a new class if there are classes. */
void task_new_class(const char *name, unsigned int weight);

/* Gives the process's threads. It is cheap enough to call at every tick. */
long task_count_threads(void);

int task_accept(int listener);

/* These give false once the peer has gone. */
bool task_receive(int fd, void *bytes, size_t count);
bool task_send(int fd, const void *bytes, size_t count);

/* One lock, and a way to take it. */
struct lock {
	void (*take)(void);
	void (*release)(void);
};

extern const struct lock task_mutex, task_read_lock;

#endif

/* SPDX-License-Identifier: MIT */
/*
 * A runtime that runs a program's pthreads. The host is libkloom-posix, and each pthread is a guest:
 * a task with its own thread-local storage, and with room for the host's record of it.
 */
#ifndef KLOOM_HOST_H
#define KLOOM_HOST_H

#include <pthread.h>

#include "userlib/base/record.h"

#define KLOOM__GUEST_SIZE 184

struct kloom__host {
	/* In a signal handler that interrupted a guest which was nudged, outside the library. */
	void (*nudged)(ucontext_t *context);
	/* Its destructors have run. If it seceded, its thread is gone and this is the manager. */
	void (*ended)(void *guest);
};

/* What the back end does for a host. */
struct kloom__hosting {
	/* Makes a guest of a task that has not started. Its pthread_t is good until the release. */
	void *(*admit)(struct kloom__task *task, pthread_t *thread);
	void (*release)(pthread_t thread);
	/* Gets the attention of a guest that runs or blocks. Safe in a signal handler. */
	void (*nudge)(pthread_t thread);
	/* The calling guest leaves the runtime, and takes its thread along. It waits no more here. */
	void (*secede)(void);
	/* After that, has libc use its thread's id for it, as the owner of a robust mutex must. */
	void (*take_real_id)(void);
	/* In the child of a guest's fork, before the library hears of it: it is a plain thread. */
	void (*forked)(void);
	/* Nanoseconds, or -ESRCH. */
	int64_t (*cpu_time)(kloom_task_t id);
	/* Tells those who trace it of the name in its record. */
	void (*renamed)(const struct kloom__task *task);
	int (*descriptor)(void);
	/* Has the runtime use this duplicate. The host closes the old one. */
	void (*move_descriptor)(int duplicate);
};

/* Set before a runtime opens. NULL unless it is the host's. */
extern const struct kloom__host *kloom__host __attribute__((visibility("hidden")));

/* Above all of the kernel's, and small enough for the id of a CPU-time clock. */
#define KLOOM__FIRST_OWN_TID (1 << 22)

/* The thread id of a task with its own storage. No two live tasks have the same. */
static inline pid_t kloom__own_tid(kloom_task_t id)
{
	return (pid_t)((1 + (id >> KLOOM__SLOT_BITS) % 63) * KLOOM__FIRST_OWN_TID +
		       id % KLOOM__FIRST_OWN_TID);
}

#endif /* KLOOM_HOST_H */

/* SPDX-License-Identifier: MIT */
/* The thread of one task. */
#ifndef KLOOM_THREADS_WORKER_H
#define KLOOM_THREADS_WORKER_H

#include <pthread.h>
#include <setjmp.h>

#include "userlib/backend/backend.h"

/*
 * Workers are reused, and stay until the runtime closes. So whoever has a stale id may safely
 * notify a worker, which then finds nothing to do and sleeps on.
 */
struct kloom__worker {
	uint32_t executor; /* always 0; kloom__executor_of() reads it */

	/* Any thread may use these, with no lock: see sleep.c. */
	atomic_uint state;
	atomic_bool woken;
	_Atomic int64_t cancelled_at; /* KLOOM_NEVER until then */
	/* The futex on which an eager spawner waits for this task's first wait. */
	atomic_uint *_Atomic spawner;
	pid_t tid;
	/* While the worker polls, the thread that notifies it uses these three. */
	const struct pollfd *fds;
	uint32_t nr_fds;
	bool cancel_came_first;

	/* Set before the thread starts. */
	struct kloom__task *task;
	struct kloom__stack stack;
	struct kloom__frame floating_point;
	uint64_t blocked; /* the signals that it inherits from its spawner */
	void (*on_end)(void); /* called when the task ends, before a joiner is woken */
	void (*on_leave)(struct kloom__worker *worker); /* the thread's last step */
	pthread_t thread;

	jmp_buf way_out; /* only the worker's thread uses this */
	struct kloom__worker *next; /* in the manager's lists, or among the unused */
};

void kloom__workers_init(size_t stack_size, const struct kloom__callbacks *callbacks);
void kloom__workers_free(void);

int kloom__worker_get_stack(struct kloom__stack *stack, size_t size, bool has_own_tls);
void kloom__worker_put_stack(const struct kloom__stack *stack);

/* The task must have its stack already. NULL for want of memory. */
struct kloom__worker *kloom__worker_get(struct kloom__task *task);
void kloom__worker_put(struct kloom__worker *worker);

/* Makes the thread, which inherits from the calling thread. */
int kloom__worker_start(struct kloom__worker *worker);

/* Only the worker's own thread may call these. */
void kloom__worker_release_spawner(struct kloom__worker *worker);
_Noreturn void kloom__worker_exit(struct kloom__worker *worker);

#endif /* KLOOM_THREADS_WORKER_H */

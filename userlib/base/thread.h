/* SPDX-License-Identifier: MIT */
/* Who is calling: a task, or a plain thread. */
#ifndef KLOOM_THREAD_H
#define KLOOM_THREAD_H

#include "record.h"

/*
 * The library's thread-local state. A shared task may be on another thread after a wait, so a
 * function must not use this struct on both sides of a wait. State that belongs to the carrier
 * thread, whichever task it runs, is in struct kloom__carrier.
 */
struct kloom__thread {
	/* The stub has the offsets of these five fields built in. */
	struct kloom__task *current;
	int *errno_at;
	bool is_used; /* a task has run with this thread-local storage, and has switched away */
	volatile bool is_switching; /* in the stub, where current->carrier may be out of date */
	/* If a task owns this storage: where its stack begins, below glibc's frames; else NULL. */
	char *stack_top;

	/* Set while a task is being spawned; the module reads it at each clone. */
	struct kloom_birth *volatile birth;
	volatile bool is_joining; /* in pthread_tryjoin_np(), which takes a lock of glibc's */
	/* Nonzero while a preemption must not move the task to another thread. */
	volatile uint8_t keeps_thread;

	struct kloom__task plain;
};

extern __thread struct kloom__thread kloom__thread __attribute__((tls_model("initial-exec")));

void kloom__thread_prepare(void);

/* The signals that a new task inherits as blocked, besides those that every task blocks. */
uint64_t kloom__mask_for_child(void);

/* NULL in a thread that is not running a task. */
static inline struct kloom__task *kloom__current(void)
{
	return kloom__thread_first_word();
}

/*
 * The record of the calling plain thread. Its id is unique and has slot 0. No cancel or kill ever
 * interrupts it.
 */
struct kloom__task *kloom__plain_thread(void);

static inline struct kloom__task *kloom__caller(void)
{
	struct kloom__task *task = kloom__current();

	return __builtin_expect(!!task, 1) ? task : kloom__plain_thread();
}

#endif /* KLOOM_THREAD_H */

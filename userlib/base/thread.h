/* SPDX-License-Identifier: MIT */
/* Who is calling: a task, or a plain thread. */
#ifndef KLOOM_THREAD_H
#define KLOOM_THREAD_H

#include "record.h"

/* A function that uses this must not wait. What belongs to a carrier is not here, but in that. */
struct kloom__thread {
	/* The stub knows where these five are. */
	struct kloom__task *current;
	int *errno_at;
	bool is_used; /* some task has run with this storage, and has left */
	volatile bool is_switching; /* the current record may not have its carrier */
	char *stack_top; /* if this storage is a task's: below it, and below libc's frames */

	struct kloom_birth *volatile birth; /* the module reads it at each clone */
	volatile bool is_joining; /* a pthread, under a lock of glibc's */
	volatile uint8_t
		keeps_thread; /* the depth of sections in which it may not move to another */

	struct kloom__task plain;
};

extern __thread struct kloom__thread kloom__thread __attribute__((tls_model("initial-exec")));

void kloom__thread_prepare(void);

/* The signals that a new task is to block, besides those that all do. */
uint64_t kloom__mask_for_child(void);

/* NULL in a thread that is not running a task. */
static inline struct kloom__task *kloom__current(void)
{
	return kloom__thread_first_word();
}

/* A record for a plain thread: its id is unique but in slot 0, and nothing interrupts it. */
struct kloom__task *kloom__plain_thread(void);

static inline struct kloom__task *kloom__caller(void)
{
	struct kloom__task *task = kloom__current();

	return __builtin_expect(!!task, 1) ? task : kloom__plain_thread();
}

#endif /* KLOOM_THREAD_H */

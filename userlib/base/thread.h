/* SPDX-License-Identifier: MIT */
/* Who is calling: a task, or a plain thread. */
#ifndef KLOOM_THREAD_H
#define KLOOM_THREAD_H

#include "record.h"

/* A function that uses this must not wait. What belongs to a carrier is not here, but in that. */
struct kloom__thread {
	/* The stub knows where these two are. */
	struct kloom__task *current;
	int *errno_at;

	/* While a task runs with this as its own storage: its carrier's thread pointer. */
	char *_Atomic home;

	struct kloom__task plain;
};

extern __thread struct kloom__thread kloom__thread __attribute__((tls_model("initial-exec")));

void kloom__thread_prepare(void);

static inline struct kloom__thread *kloom__thread_at(char *thread_pointer)
{
	return (struct kloom__thread *)(thread_pointer + kloom__thread_offset());
}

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

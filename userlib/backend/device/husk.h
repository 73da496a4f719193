/* SPDX-License-Identifier: MIT */
/*
 * A husk is a pthread whose kernel thread has left: a stack, a control block and thread-local
 * storage, all made by glibc and known to it. A task with KLOOM_OWN_TLS lives in one.
 */
#ifndef KLOOM_HUSK_H
#define KLOOM_HUSK_H

#include <pthread.h>

#include "userlib/base/record.h"

/* It lies on its own stack. */
struct kloom__husk {
	struct kloom__stack stack; /* all of it */
	struct kloom__husk **floor; /* points to this struct, and the stack below it is free */
	pthread_t thread;
	char *thread_pointer;
	void *birth[5]; /* where glibc called it */
	uint64_t objects; /* how many had been loaded and unloaded at its birth */
	size_t asked; /* the size of stack that it was made for */
	struct kloom__husk *next; /* in the pool */
	bool spoilt; /* cannot be made as good as new */

	/* Its task's. */
	struct kloom__hook ending;
	__pthread_unwind_buf_t unwinding;
};

/* A task's stack has no row if it is a husk's. */
static inline struct kloom__husk *kloom__husk_of(const struct kloom__stack *stack)
{
	return *(struct kloom__husk **)stack->top;
}

/* These two wait for a thread. */
int kloom__husk_make(struct kloom__husk **husk, size_t size);
/* False if the system has no thread to spare for it. */
bool kloom__husk_bury(struct kloom__husk *husk);

/* Gives it the task's thread id, and a new thread's cancel state. */
void kloom__husk_assign(struct kloom__husk *husk, const struct kloom__task *task);

/* In the husk: gives each thread-local its first value, but for libc's and the library's. */
void kloom__husk_renew(struct kloom__husk *husk);

#endif /* KLOOM_HUSK_H */

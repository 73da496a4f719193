/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_UPCALL_H
#define _KLOOM_UPCALL_H

#include <linux/slab.h>

#include "call/waiting.h"
#include "pthread/context.h"
#include "runtime/runtime.h"

struct kloom_member;

/*
 * The state that is set aside while a native pthread is in the library for an upcall: its
 * registers, and the intercepted call that it waits in, unless it was preempted. An upcall that is
 * in use holds a reference to the task's runtime. It belongs to the thread that the pthread is on,
 * provided that the thread is a member of the process.
 */
struct kloom_upcall {
	struct kloom_context context;
	struct kloom_waiting waiting; /* ops is NULL for a preemption */
	struct list_head link; /* in process->upcalls, while the task is in the library */
};

long kloom_upcall_begin(struct kloom_member *member, const struct kloom_waiting_ops *ops);
int kloom_upcall_interrupt(struct kloom_carrier *carrier, unsigned int kind);
long kloom_upcall_yield(struct kloom_member *member);
long kloom_upcall_resume(struct kloom_member *member, u32 token, long outcome);

/* Frees an upcall that is not in use. NULL is allowed. */
static inline void kloom_upcall_free(struct kloom_upcall *upcall)
{
	if (upcall)
		kloom_context_destroy(&upcall->context);
	kfree(upcall);
}

/* Frees an upcall that is in use, but whose task will never run again. */
static inline void kloom_upcall_abandon(struct kloom_upcall *upcall)
{
	if (upcall->waiting.ops)
		kloom_waiting_abandon(&upcall->waiting);
	kloom_runtime_put(upcall->waiting.waker.runtime);
	kloom_upcall_free(upcall);
}

#endif /* _KLOOM_UPCALL_H */

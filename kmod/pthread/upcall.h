/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_UPCALL_H
#define _KLOOM_UPCALL_H

#include <linux/slab.h>

#include "call/waiting.h"
#include "pthread/context.h"
#include "runtime/runtime.h"

struct kloom_member;

/*
 * A caught call of a native pthread, or the place where it was preempted. While it is in use it holds
 * that task's runtime, and belongs to the thread that the pthread is on, if that is a member.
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

/* For one that is not in use, or NULL. */
static inline void kloom_upcall_free(struct kloom_upcall *upcall)
{
	if (upcall)
		kloom_context_destroy(&upcall->context);
	kfree(upcall);
}

/* For one whose task will never come back for it. */
static inline void kloom_upcall_abandon(struct kloom_upcall *upcall)
{
	if (upcall->waiting.ops)
		kloom_waiting_abandon(&upcall->waiting);
	kloom_runtime_put(upcall->waiting.waker.runtime);
	kloom_upcall_free(upcall);
}

#endif /* _KLOOM_UPCALL_H */

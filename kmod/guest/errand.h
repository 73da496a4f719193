/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_ERRAND_H
#define _KLOOM_ERRAND_H

#include <linux/slab.h>

#include "call/waiting.h"
#include "guest/context.h"

struct kloom_member;

/*
 * A caught call of a native guest, or the place where it was preempted. While it is in use it holds
 * that task's runtime, and belongs to the thread that the guest is on, if that is a member.
 */
struct kloom_errand {
	struct kloom_context context;
	struct kloom_waiting waiting; /* ops is NULL for a preemption */
	struct list_head link; /* in host->errands, while the task is in the library */
};

long kloom_errand_begin(struct kloom_member *member, const struct kloom_waiting_ops *ops);
int kloom_errand_interrupt(struct kloom_carrier *carrier, unsigned int kind);
long kloom_errand_yield(struct kloom_member *member);
long kloom_errand_resume(struct kloom_member *member, u32 token, long outcome);

/* For one that is not in use, or NULL. */
static inline void kloom_errand_free(struct kloom_errand *errand)
{
	if (errand)
		kloom_context_destroy(&errand->context);
	kfree(errand);
}

/* For one whose task will never come back for it. */
static inline void kloom_errand_abandon(struct kloom_errand *errand)
{
	if (errand->waiting.ops)
		kloom_waiting_abandon(&errand->waiting);
	kloom_runtime_put(errand->waiting.waker.runtime);
	kloom_errand_free(errand);
}

#endif /* _KLOOM_ERRAND_H */

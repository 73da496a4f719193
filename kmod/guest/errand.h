/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_ERRAND_H
#define _KLOOM_ERRAND_H

#include <linux/slab.h>

#include "call/waiting.h"
#include "guest/context.h"

struct kloom_member;

/*
 * A caught call of a native guest. It holds that task's runtime. It belongs to
 * host->errands while the task is in the library, and otherwise to whoever took it out.
 */
struct kloom_errand {
	struct kloom_context context;
	struct kloom_waiting waiting;
};

long kloom_errand_begin(struct kloom_member *member, const struct kloom_waiting_ops *ops);
long kloom_errand_resume(struct kloom_member *member, unsigned long token, long outcome);

static inline void kloom_errand_free(struct kloom_errand *errand)
{
	if (errand->waiting.ops)
		kloom_waiting_abandon(&errand->waiting);
	kloom_runtime_put(errand->waiting.waker.runtime);
	kloom_context_destroy(&errand->context);
	kfree(errand);
}

#endif /* _KLOOM_ERRAND_H */

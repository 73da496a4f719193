/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_PREEMPT_H
#define _KLOOM_PREEMPT_H

#include "sched/executor.h"

void kloom_preempt_holder(struct kloom_executor *executor);
void kloom_preempt_soon(struct kloom_carrier *carrier);
void kloom_preempt_poke(int cpu);

void kloom_preempt_init(void);
void kloom_preempt_exit(void);

/* For a running carrier: it has lost its executor, or has been asked for it. */
static inline bool kloom_must_stop(const struct kloom_carrier *carrier)
{
	return !kloom_holds_executor(carrier) || READ_ONCE(carrier->executor->slice.preempt);
}

#endif /* _KLOOM_PREEMPT_H */

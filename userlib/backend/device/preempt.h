/* SPDX-License-Identifier: MIT */
/* The task's side of preemption. */
#ifndef KLOOM_PREEMPT_H
#define KLOOM_PREEMPT_H

#include "userlib/base/handler.h"
#include "userlib/base/record.h"

extern struct kloom__handler kloom__preempt_handler;

/* Whether the caller may switch wherever it is, and not only in a wait of its own. */
bool kloom__may_change_thread(const struct kloom__task *caller);

/* For kloom__preempt_now. */
void kloom__preempt_overdue(struct kloom__task *caller);

#endif /* KLOOM_PREEMPT_H */

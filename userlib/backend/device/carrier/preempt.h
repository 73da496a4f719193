/* SPDX-License-Identifier: MIT */
/* The task's side of preemption. */
#ifndef KLOOM_PREEMPT_H
#define KLOOM_PREEMPT_H

#include "userlib/base/handler.h"
#include "userlib/base/record.h"

extern struct kloom__handler kloom__preempt_handler;

/*
 * Whether the caller may move to another thread at any instruction, and not only in a wait that it
 * asked for.
 */
bool kloom__may_change_thread(const struct kloom__task *caller);

/* The device's kloom__preempt_now. */
void kloom__run_deferred_preemption(struct kloom__task *caller);

#endif /* KLOOM_PREEMPT_H */

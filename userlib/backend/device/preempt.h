/* SPDX-License-Identifier: MIT */
/* The task's side of preemption. */
#ifndef KLOOM_PREEMPT_H
#define KLOOM_PREEMPT_H

#include "userlib/base/handler.h"
#include "userlib/base/record.h"

extern struct kloom__handler kloom__preempt_handler;

/* For kloom__preempt_now. */
void kloom__preempt_overdue(struct kloom__task *caller);

/* The work of that handler. False if the signal is neither the module's nor an alarm's. */
bool kloom__preempt_if_asked(const siginfo_t *info, void *context);

#endif /* KLOOM_PREEMPT_H */

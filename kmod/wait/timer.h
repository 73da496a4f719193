/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_TIMER_H
#define _KLOOM_TIMER_H

#include "sched/executor.h"

void kloom_timers_init(struct kloom_timers *timers);
void kloom_timers_keep_order(struct kloom_executor *executor, struct kloom_task *phase);
void kloom_timers_run_phase(struct kloom_timers *timers);

void kloom_timer_set(struct kloom_task *task, ktime_t deadline, bool overdue);
void kloom_timer_clear(struct kloom_task *task);

#endif /* _KLOOM_TIMER_H */

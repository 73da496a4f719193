/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_TIMER_H
#define _KLOOM_TIMER_H

#include <linux/hrtimer.h>

struct kloom_executor;
struct kloom_task;

/* The deadlines that tasks set on one executor. */
struct kloom_timers {
	struct kloom_task *phase; /* NULL unless strict order is kept; written at setup */

	raw_spinlock_t lock; /* guards the rest */
	struct timerqueue_head queue;
	ktime_t next_look; /* the hrtimer is already set for any deadline from here on */
	ktime_t quiet_until;
	struct hrtimer hrtimer;
};

void kloom_timers_init(struct kloom_timers *timers);
void kloom_timers_keep_order(struct kloom_executor *executor, struct kloom_task *phase);
void kloom_timers_run_phase(struct kloom_timers *timers);

void kloom_timer_set(struct kloom_task *task, ktime_t deadline, bool overdue);
void kloom_timer_clear(struct kloom_task *task);

#endif /* _KLOOM_TIMER_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_WAKE_H
#define _KLOOM_WAKE_H

#include "sched/executor.h"

void kloom_task_place(struct kloom_task *task, struct kloom_executor *executor);
int kloom_task_place_from_outside(struct kloom_runtime *runtime, struct kloom_task *task);
void kloom_make_way(struct kloom_executor *executor);

void kloom_task_wake_owned(struct kloom_task *task);
void kloom_task_signal(struct kloom_task *task, unsigned int event);
int kloom_task_signal_id(struct kloom_runtime *runtime, u64 id, unsigned int event,
			 struct kloom_executor *near);

/*
 * Moves a task that the caller has claimed to near, the executor of the task that woke it, if the
 * policy finds that cheaper.
 */
static __always_inline void kloom_task_draw_near(struct kloom_task *task,
						 struct kloom_executor *near)
{
	if (unlikely(near != task->executor) && !task->bound &&
	    kloom_rq_wants_near(&near->rq, READ_ONCE(task->executor->holder)))
		WRITE_ONCE(task->executor, near);
}

#endif /* _KLOOM_WAKE_H */

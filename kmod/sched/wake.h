/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_WAKE_H
#define _KLOOM_WAKE_H

#include "base/task.h"

struct kloom_runtime;

void kloom_task_place(struct kloom_runtime *runtime, struct kloom_task *task,
		      struct kloom_executor *parents);
void kloom_make_way(struct kloom_executor *executor);

void kloom_task_wake_owned(struct kloom_task *task, unsigned int events);
void kloom_task_signal(struct kloom_task *task, unsigned int event);
int kloom_task_signal_id(struct kloom_runtime *runtime, u64 id, unsigned int event,
			 struct kloom_executor *near);

void kloom_task_end(struct kloom_runtime *runtime, struct kloom_task *task);
int kloom_tasks_finish(struct kloom_runtime *runtime);

#endif /* _KLOOM_WAKE_H */

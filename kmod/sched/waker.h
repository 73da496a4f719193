/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_WAKER_H
#define _KLOOM_WAKER_H

#include "sched/wake.h"

/* Whom the event that ends a wait must wake. Whoever waits keeps the runtime alive. */
struct kloom_waker {
	struct kloom_runtime *runtime;
	u64 task;
	struct task_struct *thread; /* once the wait has to go on with a thread */
};

/* For any context. The caller has recorded the event, and keeps the wait from ending meanwhile. */
static inline void kloom_waker_wake(const struct kloom_waker *waker, struct kloom_executor *near)
{
	struct task_struct *thread;

	/* Pairs with set_current_state() in a sleeper, who has set the thread and then looks. */
	smp_mb();
	thread = READ_ONCE(waker->thread);
	if (thread)
		wake_up_process(thread);
	else
		kloom_task_signal_id(waker->runtime, waker->task, KLOOM_EVENT_READY, near);
}

#endif /* _KLOOM_WAKER_H */

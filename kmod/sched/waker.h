/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_WAKER_H
#define _KLOOM_WAKER_H

#include "sched/wake.h"

/*
 * Says whom to wake when a wait ends: normally a task, but a thread if the wait has had to fall
 * back to blocking that thread. The waiter keeps the runtime alive.
 */
struct kloom_waker {
	struct kloom_runtime *runtime;
	u64 task; /* the task's id */
	struct task_struct *thread; /* if this is set, the thread is woken and not the task */
};

/*
 * May be called from any context. The caller must have recorded the event, and must keep the wait
 * from ending during the call.
 */
static inline void kloom_waker_wake(const struct kloom_waker *waker, struct kloom_executor *near)
{
	struct task_struct *thread;

	/*
	 * Pairs with set_current_state() in a sleeper, which sets thread and then checks for
	 * events.
	 */
	smp_mb();
	thread = READ_ONCE(waker->thread);
	if (thread)
		wake_up_process(thread);
	else
		kloom_task_signal_id(waker->runtime, waker->task, KLOOM_EVENT_READY, near);
}

#endif /* _KLOOM_WAKER_H */

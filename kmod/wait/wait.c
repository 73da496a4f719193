// SPDX-License-Identifier: GPL-2.0-only
/* What waits of every kind share: their deadline, and their end. */
#include <linux/slab.h>

#include "sched/executor.h"
#include "storage/io.h"
#include "wait/wait.h"

/* Releases what a poll or a wait for storage holds. */
void kloom_wait_leave_all(struct kloom_task *task)
{
	if ((task->wait & ~KLOOM_WAITS_ABANDONED) == KLOOM_WAITS_STORAGE) {
		kloom_io_end(task->io);
		return;
	}
	for (u32 i = 0; i < task->count; i++) {
		kloom_watch_leave(&task->waiters[i]);
		cond_resched();
	}
	if (task->waiters != &task->waiter)
		kvfree(task->waiters);
}

long kloom_wait_set_deadline(struct kloom_task *task, s64 deadline)
{
	struct kloom_executor *executor = task->executor;
	ktime_t expiry = kloom_kernel_time(executor->runtime, deadline);
	bool is_sleep = !(task->wait_mask & (KLOOM_EVENT_WAKE | KLOOM_EVENT_READY));
	bool overdue = expiry <= ktime_get();

	if (overdue && !(is_sleep && executor->timers.phase)) {
		kloom_wait_finish(task);
		return -ETIME;
	}
	kloom_timer_set(task, expiry, overdue);
	return -EAGAIN;
}

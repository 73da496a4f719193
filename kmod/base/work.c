// SPDX-License-Identifier: GPL-2.0-only
/* The module's workqueue. */
#include <linux/errno.h>

#include "base/work.h"

struct workqueue_struct *kloom_workqueue;

int __init kloom_work_init(void)
{
	kloom_workqueue = alloc_workqueue("kloom", WQ_UNBOUND, 0);
	return kloom_workqueue ? 0 : -ENOMEM;
}

void kloom_work_exit(void)
{
	/*
	 * The flush runs the work that frees the last runtimes. Until they are freed, a sweep's
	 * timer may queue more work, which is not allowed once destroy_workqueue() has begun to
	 * drain.
	 */
	flush_workqueue(kloom_workqueue);
	destroy_workqueue(kloom_workqueue);
}

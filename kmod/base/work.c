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
	/* This frees the last runtimes. Until then a sweep's timer may fire, which a drain forbids. */
	flush_workqueue(kloom_workqueue);
	destroy_workqueue(kloom_workqueue);
}

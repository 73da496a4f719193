/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_WORK_H
#define _KLOOM_WORK_H

#include <linux/workqueue.h>

/* For work that must sleep or that takes long. Unloading the module waits for all of it. */
extern struct workqueue_struct *kloom_workqueue;

int kloom_work_init(void);
void kloom_work_exit(void);

/* Memory that has fallen idle is given back only after a while, since it is often needed again. */
static inline void kloom_sweep_later(struct delayed_work *sweep)
{
	queue_delayed_work(kloom_workqueue, sweep, 2 * HZ);
}

#endif /* _KLOOM_WORK_H */

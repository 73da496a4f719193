/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_WORK_H
#define _KLOOM_WORK_H

#include <linux/workqueue.h>

/* For what must sleep, or takes long. It is drained when the module is unloaded. */
extern struct workqueue_struct *kloom_workqueue;

int kloom_work_init(void);
void kloom_work_exit(void);

/* Memory that has fallen idle is given back only after a while, since it is often needed again. */
static inline void kloom_sweep_later(struct delayed_work *sweep)
{
	queue_delayed_work(kloom_workqueue, sweep, 2 * HZ);
}

#endif /* _KLOOM_WORK_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_SPARE_H
#define _KLOOM_SPARE_H

#include <linux/ktime.h>
#include <linux/list.h>
#include <linux/spinlock.h>

struct kloom_carrier;
struct kloom_executor;
struct kloom_runtime;

/* The carriers that have nothing to do, and the manager, the thread that makes more. */
struct kloom_spares {
	/* Written at setup. */
	unsigned int max_carriers;
	unsigned int min; /* below this many, the manager is asked for another */
	unsigned int kept; /* above this many, they retire after a while */

	raw_spinlock_t lock; /* guards the rest */
	struct list_head list; /* the last to arrive comes first, so that the others can retire */
	unsigned int count; /* read without the lock too */
	unsigned int nr_carriers;
	unsigned int nr_tied; /* of those: max_carriers is about the others */
	u64 arrivals; /* carriers that ever became spare */
	bool finished;
	bool notify_at_work; /* when a spare is next given an executor */
	bool notified;
	struct task_struct *manager; /* while it waits, which the next two are about */
	u64 manager_started;
	bool manager_takes_demand;
};

void kloom_spares_init(struct kloom_spares *spares);
void kloom_spares_finish(struct kloom_spares *spares);

int kloom_spares_add_carrier(struct kloom_spares *spares);
void kloom_spares_remove_carrier(const struct kloom_carrier *carrier);
void kloom_carrier_tie(struct kloom_carrier *carrier);
void kloom_spares_recall(struct kloom_spares *spares);

void kloom_spare_offer(struct kloom_carrier *carrier);
int kloom_spare_sleep(struct kloom_carrier *carrier);
struct kloom_carrier *kloom_spare_take(struct kloom_executor *executor);

int kloom_manager_wait(struct kloom_spares *spares, u64 started, bool takes_demand,
		       ktime_t deadline);
void kloom_manager_notify_at_work(struct kloom_runtime *runtime);
void kloom_manager_notify(struct kloom_spares *spares);

#endif /* _KLOOM_SPARE_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_SPARE_H
#define _KLOOM_SPARE_H

#include "base/runtime.h"

struct kloom_carrier;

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

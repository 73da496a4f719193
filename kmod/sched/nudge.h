/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_NUDGE_H
#define _KLOOM_NUDGE_H

#include <linux/hrtimer.h>

struct kloom_carrier;

enum hrtimer_restart kloom_nudge(struct hrtimer *timer);
void kloom_nudge_again(const struct kloom_carrier *carrier);
void kloom_nudge_soon(const struct kloom_carrier *carrier);
void kloom_nudge_if_due(struct kloom_carrier *carrier);

#endif /* _KLOOM_NUDGE_H */

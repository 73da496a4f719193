/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_PREEMPT_H
#define _KLOOM_PREEMPT_H

#include <linux/hrtimer.h>

struct kloom_carrier;

enum hrtimer_restart kloom_handle_kick(struct hrtimer *timer);
void kloom_kick_soon(const struct kloom_carrier *carrier);
void kloom_kick_if_due(struct kloom_carrier *carrier);

#endif /* _KLOOM_PREEMPT_H */

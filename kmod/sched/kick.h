/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_KICK_H
#define _KLOOM_KICK_H

#include <linux/hrtimer.h>

void kloom_kick_cpu(int cpu);
void kloom_kick_after(ktime_t delay);

void kloom_kicks_init(enum hrtimer_restart (*kick)(struct hrtimer *timer));
void kloom_kicks_exit(void);

#endif /* _KLOOM_KICK_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_POKE_H
#define _KLOOM_POKE_H

#include <linux/hrtimer.h>

void kloom_poke(int cpu);
void kloom_poke_after(ktime_t delay);

void kloom_pokes_init(enum hrtimer_restart (*nudge)(struct hrtimer *timer));
void kloom_pokes_exit(void);

#endif /* _KLOOM_POKE_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_TICK_H
#define _KLOOM_TICK_H

struct kloom_executor;

void kloom_tick_init(struct kloom_executor *executor);

#endif /* _KLOOM_TICK_H */

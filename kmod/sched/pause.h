/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_PAUSE_H
#define _KLOOM_PAUSE_H

struct kloom_carrier;

void kloom_pause_for_others(struct kloom_carrier *carrier);

#endif /* _KLOOM_PAUSE_H */

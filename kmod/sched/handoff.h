/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_HANDOFF_H
#define _KLOOM_HANDOFF_H

struct kloom_carrier;

/* Call these on the carrier's own thread. kloom_handoff_stop() needs preemption to be off. */
void kloom_handoff_start(struct kloom_carrier *carrier);
void kloom_handoff_stop(struct kloom_carrier *carrier);

#endif /* _KLOOM_HANDOFF_H */

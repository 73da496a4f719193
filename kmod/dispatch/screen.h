/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_SCREEN_H
#define _KLOOM_SCREEN_H

#include "guest/member.h"

/* For the probe, with preemption off. */
void kloom_screen(struct kloom_host *host, struct pt_regs *regs);

#endif /* _KLOOM_SCREEN_H */

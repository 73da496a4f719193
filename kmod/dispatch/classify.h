/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_CLASSIFY_H
#define _KLOOM_CLASSIFY_H

#include "pthread/member.h"

/* For the probe, with preemption off. */
void kloom_classify_call(struct kloom_process *process, struct pt_regs *regs);

#endif /* _KLOOM_CLASSIFY_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_CLASSIFY_H
#define _KLOOM_CLASSIFY_H

#include "dispatch/table.h"
#include "pthread/member.h"

/* For the probe, with preemption off. rule goes by the number alone, and is not KLOOM_HARMLESS. */
void kloom_classify_call(struct kloom_process *process, struct pt_regs *regs,
			 struct kloom_rule rule);

#endif /* _KLOOM_CLASSIFY_H */

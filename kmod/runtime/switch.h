/* SPDX-License-Identifier: GPL-2.0-only */
/* Any of these may give the result of another task's ioctl, or of the carrier's KLOOM_IOC_RUN. */
#ifndef _KLOOM_SWITCH_H
#define _KLOOM_SWITCH_H

struct kloom_carrier;
struct kloom_task;

long kloom_switch_run(struct kloom_carrier *carrier, u32 __user *tell_at);
long kloom_switch_yield(struct kloom_carrier *carrier);
long kloom_switch_after(struct kloom_carrier *carrier, long result);
long kloom_switch_after_wait(struct kloom_carrier *carrier, long result);
long kloom_switch_to_child(struct kloom_carrier *carrier, struct kloom_task *child);
long kloom_switch_exit(struct kloom_carrier *carrier, u64 joiner);
long kloom_switch_preempt(struct kloom_carrier *carrier);

#endif /* _KLOOM_SWITCH_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_SWITCH_H
#define _KLOOM_SWITCH_H

struct kloom_carrier;
struct kloom_task;

/*
 * These serve the requests that switch. Each may return the result of another task's request, or of
 * the carrier's KLOOM_IOC_RUN, on the matching stack.
 */
long kloom_switch_run(struct kloom_carrier *carrier, u32 __user *tell_at);
long kloom_switch_yield(struct kloom_carrier *carrier);
long kloom_switch_after(struct kloom_carrier *carrier, long result);
long kloom_switch_after_wait(struct kloom_carrier *carrier, long result);
long kloom_switch_to_child(struct kloom_carrier *carrier, struct kloom_task *child);
long kloom_switch_move(struct kloom_carrier *carrier);
long kloom_switch_exit(struct kloom_carrier *carrier, u64 joiner);
long kloom_switch_preempt(struct kloom_carrier *carrier);
long kloom_switch_preempt_without_thread(struct kloom_carrier *carrier);

/*
 * The steps of a switch one by one, for a caller that switches all the registers itself. The steps
 * that give a task up may leave the next task in carrier->task.
 */
long kloom_switch_find(struct kloom_carrier *carrier);
void kloom_switch_suspend(struct kloom_carrier *carrier, bool for_lock);
bool kloom_switch_is_due(struct kloom_carrier *carrier);
void kloom_switch_give_way(struct kloom_carrier *carrier, bool yields);
void kloom_switch_end(struct kloom_carrier *carrier);

#endif /* _KLOOM_SWITCH_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_CARRIER_H
#define _KLOOM_CARRIER_H

#include <linux/irq_work.h>
#include <linux/percpu.h>
#include <linux/preempt.h>
#include <linux/workqueue.h>

struct kloom_runtime;

enum kloom_carrier_state {
	KLOOM_CARRIER_HOME, /* inside KLOOM_IOC_RUN, or between two of them */
	KLOOM_CARRIER_RUNNING, /* runs a task, or is on its way to the next */
	KLOOM_CARRIER_PREEMPTED, /* inside KLOOM_IOC_PREEMPT, or between two of them */
};

/*
 * A thread lent to a runtime. It belongs to that thread until the thread leaves, or is found to
 * have lost the address space; then a work item frees it. Others reach it only under a lock, as
 * an executor's holder, a spare, or the thread that a task keeps.
 */
struct kloom_carrier {
	struct kloom_runtime *runtime;
	struct task_struct *thread;

	/*
	 * These two belong to the thread, except while it is spare or keeps a task. Then whoever
	 * gives it an executor sets them. It holds the executor only if it is its holder.
	 */
	struct kloom_task *task;
	struct kloom_executor *executor;

	/* The thread's own, though its interrupts and notifiers use them too. */
	u8 state; /* enum kloom_carrier_state */
	u8 streak; /* calls that did not have to wait */
	bool on_cpu; /* the tick reads it too */
	int pinned_to; /* an executor's index, or -1 */
	unsigned int nudges; /* a hint for backing off, so races on it are harmless */
	unsigned long home_sp;
	struct kloom_task *kept; /* the task that it waits for */

	/* Under executor->lock. */
	bool blocked; /* but set by sched_out */
	u8 ran_from; /* the queue of its task when it lost the executor */

	/* Under spares->lock. */
	bool spare;
	bool surplus;
	bool has_arrived;

	struct list_head link; /* among the spares, or in executor->with_thread */
	struct preempt_notifier notifier;
	struct irq_work handoff;
	struct irq_work lost;
	struct work_struct dismissal;
	struct rcu_head rcu;
};

DECLARE_PER_CPU(struct kloom_carrier *, kloom_cpu_carrier);

/*
 * The calling or interrupted thread's carrier, of whatever runtime, or NULL. One from before an
 * exec is freed once the thread is scheduled out, so keep preemption off until that is ruled out.
 */
static inline struct kloom_carrier *kloom_this_carrier(void)
{
	return __this_cpu_read(kloom_cpu_carrier);
}

struct kloom_carrier *kloom_carrier_join(struct kloom_runtime *runtime);
void kloom_carrier_leave(void);

int kloom_carriers_init(void);
void kloom_carriers_exit(void);

#endif /* _KLOOM_CARRIER_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_CARRIER_H
#define _KLOOM_CARRIER_H

#include <linux/cred.h>
#include <linux/irq_work.h>
#include <linux/percpu.h>
#include <linux/preempt.h>
#include <linux/sched/clock.h>
#include <linux/workqueue.h>

#include "base/identity.h"

/* docs/internals.md has the transitions, and kloom_carrier_enter() checks them. */
enum kloom_carrier_state {
	KLOOM_CARRIER_HOME, /* has nothing: no executor, no task, no place among the spares */
	KLOOM_CARRIER_SPARE, /* sleeps until an executor needs it */
	KLOOM_CARRIER_CALLED, /* was given one, and may have to go home first to move to its CPU */
	KLOOM_CARRIER_RUNNING, /* runs a task, or is on its way to the next */
	KLOOM_CARRIER_BLOCKED, /* went to sleep while it was running */
	KLOOM_CARRIER_BOUND, /* keeps a bound task that waits or is queued */
	KLOOM_CARRIER_PREEMPTED, /* keeps a task that is in KLOOM_IOC_PREEMPT, or between two */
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

	/* The thread's own, except that it enters and leaves SPARE under spares->lock. */
	u8 state; /* enum kloom_carrier_state */

	/* The thread's own, though its interrupts and notifiers use them too. */
	u8 calls; /* that did not have to wait */
	bool on_cpu; /* the tick reads it too */
	bool waits_for_lock; /* while it is BLOCKED */
	s64 clock; /* see kloom_carrier_clock(), which others call too */
	int pinned_to; /* an executor's index, or -1 */
	unsigned int kicks; /* a hint for backing off, so races on it are harmless */
	unsigned long home_sp;
	unsigned long switch_ip; /* where every switch returns to */
	struct kloom_identity *identity; /* that of its task, or of the one that it is tied to */
	bool has_task_identity; /* it has the thread pointer and the mask of some task */
	bool is_tied; /* to its task, until both end */
	struct kloom_identity home; /* while it is disguised: the thread's own */
	const struct cred *creds; /* held: those that it had then */
	struct kloom_task *eager_child; /* a pthread that KLOOM_IOC_START is to run */
	struct callback_head stop; /* see runtime/stop.c */
	bool stop_is_queued;
	void (*ask_to_stop)(void); /* in place of that, for a crew's carrier */
	u32 __user *tell_at; /* where it is told its executor's index, or NULL */
	u32 told;
	struct kloom_task *kept; /* while it is BOUND or PREEMPTED */

	/* Under executor->lock. */
	s64 charged; /* on its clock: up to when its task has been */

	/* Under spares->lock. */
	bool surplus;
	bool has_arrived;
	bool recalled; /* its sleep reads this too */

	struct list_head link; /* among the spares, or in executor->with_thread */
	struct preempt_notifier notifier;
	struct irq_work handoff;
	struct irq_work lost;
	struct work_struct dismissal;
	refcount_t refs; /* the second is the task work's, which holds the module too */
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

/*
 * The CPU time that the thread has had as a carrier. So that other CPUs can read it, it is kept in
 * one word: its distance from the kernel's clock while the thread runs, else its complement.
 */
static __always_inline s64 kloom_carrier_clock(const struct kloom_carrier *carrier)
{
	s64 word = READ_ONCE(carrier->clock);

	return unlikely(word < 0) ? ~word : (s64)local_clock() - word;
}

static inline void kloom_carrier_stop_clock(struct kloom_carrier *carrier)
{
	WRITE_ONCE(carrier->clock, ~max(kloom_carrier_clock(carrier), 0LL));
}

static inline void kloom_carrier_start_clock(struct kloom_carrier *carrier)
{
	WRITE_ONCE(carrier->clock, max((s64)local_clock() - ~carrier->clock, 0LL));
}

static inline void kloom_carrier_note_creds(struct kloom_carrier *carrier)
{
	if (unlikely(carrier->creds != current_cred())) {
		put_cred(carrier->creds);
		carrier->creds = get_current_cred();
	}
}

void kloom_carrier_ask_to_stop(struct kloom_carrier *carrier);
void kloom_carrier_put(struct kloom_carrier *carrier);
void kloom_carrier_enter(struct kloom_carrier *carrier, enum kloom_carrier_state state);

static inline bool kloom_carrier_is(const struct kloom_carrier *carrier,
				    enum kloom_carrier_state state)
{
	return READ_ONCE(carrier->state) == state;
}

#endif /* _KLOOM_CARRIER_H */

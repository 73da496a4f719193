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
	KLOOM_CARRIER_HOME, /* has no executor and no task, and is not a spare */
	KLOOM_CARRIER_SPARE, /* sleeps until an executor needs it */
	KLOOM_CARRIER_CALLED, /* has an executor, or a task to rescue; may still be at home */
	KLOOM_CARRIER_RUNNING, /* runs a task, or is on its way to the next */
	KLOOM_CARRIER_BLOCKED, /* its thread went to sleep while it was running */
	KLOOM_CARRIER_BOUND, /* stays with a bound task that waits or is queued */
	KLOOM_CARRIER_PREEMPTED, /* stays with a task that answers the preemption signal */
};

/*
 * A carrier is a thread that user space has lent to a runtime, to run tasks on. It is "at home"
 * when it is on its own stack, the one on which it called KLOOM_IOC_RUN. It "keeps" a task that is
 * not running but can go on only on this thread.
 *
 * The struct belongs to the thread until the thread leaves the runtime. If the thread exits or
 * execs instead, its preempt notifier notices and a work item frees the struct. Other threads reach
 * a carrier only under a lock: as an executor's holder, as a spare, or through the task that it
 * keeps.
 */
struct kloom_carrier {
	struct kloom_runtime *runtime;
	struct task_struct *thread;

	/*
	 * These two fields belong to the thread, except while the carrier is spare or keeps a task.
	 * Then whoever gives the carrier an executor sets them. The executor is the last that the
	 * carrier had: the carrier still holds it only if executor->holder points back here.
	 */
	struct kloom_task *task;
	struct kloom_executor *executor;

	/* Only the thread writes this, except that SPARE is entered and left under spares->lock. */
	u8 state; /* enum kloom_carrier_state */

	/* These belong to the thread, and to the interrupts and notifiers that run on it. */
	u8 calls; /* counts requests that did not wait, and wraps; a wait for I/O resets it */
	bool on_cpu; /* the tick reads this too */
	bool waits_for_lock; /* while BLOCKED: the thread seems to be waiting for a lock */
	s64 clock; /* see kloom_carrier_clock(), which other CPUs call too */
	int pinned_to; /* the index of the executor whose CPU the thread was sent to, or -1 */
	unsigned int kicks; /* sent for this preemption; paces retries, so races are harmless */
	unsigned long home_sp; /* the user stack pointer at KLOOM_IOC_RUN */
	unsigned long switch_ip; /* the user address to which every switch returns */
	struct kloom_identity *identity; /* of the running task, or of the task it is tied to */
	bool has_task_identity; /* the thread has a task's thread pointer and signal mask */
	bool is_tied; /* the carrier stays with its task until both end */
	bool is_rescuer; /* it may run only one task, and holds no executor unless it is tied */
	struct kloom_identity home; /* the thread's own identity, while has_task_identity */
	const struct cred *creds; /* held; the thread's own, to tell whether a task changes them */
	struct kloom_task *eager_child; /* a new pthread that KLOOM_IOC_START is to run */
	struct callback_head stop; /* the task work in runtime/stop.c */
	bool stop_is_queued;
	void (*ask_to_stop)(void); /* for a crew's carrier: called in place of queueing stop */
	u32 __user *tell_at; /* where user space wants the executor's index, or NULL */
	u32 told; /* the index that was last written to tell_at */
	struct kloom_task *kept; /* the task that it keeps, while BOUND or PREEMPTED */

	/* Under executor->lock. */
	s64 charged; /* the reading of clock up to which the task has been charged */

	/* Under spares->lock. */
	bool may_retire; /* there were enough spares already when it became spare */
	bool has_arrived; /* it has been a spare at least once */
	bool recalled; /* it is to go home; kloom_spare_sleep() reads this without the lock */

	struct list_head link; /* among the spares, or in executor->with_thread */
	struct preempt_notifier notifier;
	struct irq_work handoff; /* gives the executor away when the thread blocks */
	struct irq_work lost; /* queues the dismissal when the thread has exited or execed */
	struct work_struct dismissal;
	refcount_t refs; /* one for the thread; one for queued task work, which holds the module */
	struct rcu_head rcu;
};

DECLARE_PER_CPU(struct kloom_carrier *, kloom_cpu_carrier);

/*
 * Returns the carrier of the calling or interrupted thread, or NULL. The carrier may belong to any
 * runtime. If it dates from before an exec, it is freed as soon as the thread is scheduled out. So
 * keep preemption off until you have seen that its runtime has the current address space.
 */
static inline struct kloom_carrier *kloom_this_carrier(void)
{
	return __this_cpu_read(kloom_cpu_carrier);
}

/*
 * Returns the CPU time that the thread has had as a carrier. The time is encoded in one word, so
 * that other CPUs can read it without a lock. While the thread is on a CPU, the word is
 * local_clock() minus the CPU time. Otherwise it is the bitwise complement of the CPU time, and so
 * negative.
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

/* Accepts the thread's present credentials as its own, rather than as a task's change. */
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

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lock order, outermost first. All but the first two are taken from interrupts too. tasks->lock is
 * only ever held alone.
 *
 *   runtime->setup_lock, or classes->lock
 *   the lock of watches->by_fd, or a file's wait queue lock
 *   watch->lock, or timers->lock
 *   executor->lock, the lower index first
 *   spares->lock
 *   the kernel's run queue and hrtimer locks
 *
 * So a preempt notifier's sched_out, which has a run queue locked, takes none of ours.
 */
#ifndef _KLOOM_BASE_RUNTIME_H
#define _KLOOM_BASE_RUNTIME_H

#include <linux/bitmap.h>
#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "base/task.h"

#define KLOOM_MAX_EXECUTORS 1024
#define KLOOM_MAX_CARRIERS (1U << 20)
#define KLOOM_MAX_FDS 65536

/* A runtime's classes, but for class 0. One is never changed or removed. */
struct kloom_classes {
	struct mutex lock; /* for adding one */
	unsigned int count;
	struct kloom_class *added[KLOOM_MAX_CLASSES];
};

/* The carriers that have nothing to do, and the manager, the thread that makes more. */
struct kloom_spares {
	/* Written at setup. */
	unsigned int max_carriers;
	unsigned int min; /* below this many, the manager is asked for another */
	unsigned int kept; /* above this many, they retire after a while */

	raw_spinlock_t lock; /* guards the rest */
	struct list_head list; /* the last to arrive comes first, so that the others can retire */
	unsigned int count; /* read without the lock too */
	unsigned int nr_carriers;
	unsigned int nr_tied; /* of those: max_carriers is about the others */
	u64 arrivals; /* carriers that ever became spare */
	bool finished;
	bool notify_at_work; /* when a spare is next given an executor */
	bool notified;
	struct task_struct *manager; /* while it waits, which the next two are about */
	u64 manager_started;
	bool manager_takes_demand;
};

/* A runtime's watches. The array's lock guards writes to the rest too. */
struct kloom_watches {
	struct xarray by_fd;
	struct list_head open; /* also those whose number another file has taken */
	unsigned int nr_open;
	u64 epoch; /* goes up when a watch leaves the array */
	struct delayed_work sweep; /* shuts those whose sockets have been closed */
};

/*
 * The opened file and each carrier hold a reference. The last drops in process context. Executors
 * stay until then, so a pointer to one needs no reference of its own.
 */
struct kloom_runtime {
	struct mm_struct *mm;
	struct file *file; /* that was opened; each of its clones holds it */
	fl_owner_t files; /* the opener's descriptor table; only ever compared */
	struct kloom_user *user;
	pid_t owner; /* the opener's process, in the first namespace */
	struct kloom_ioc_intercept *intercept; /* see device/intercept.c; written once */
	struct kloom_process *process; /* if the tasks are its pthreads; held by whoever follows this */

	/* Written once, under setup_lock, before ready. */
	struct kloom_executor *executors;
	struct kloom_mailbox *mailboxes; /* one for each, which user space may write */
	unsigned int nr_executors;
	int preempt_signal;
	bool pinned;
	bool ready;
	ktime_t clock_offset; /* of the time namespace */

	/* These two are set once a task has had an identity. */
	const struct kloom_identity_ops *identity_ops;
	int (*send_to_library)(struct kloom_carrier *carrier, unsigned int kind);

	struct kloom_classes classes;
	struct kloom_tasks tasks;

	/* An executor's bit changes under its lock. */
	DECLARE_BITMAP(vacant, KLOOM_MAX_EXECUTORS) ____cacheline_aligned;
	struct kloom_watches watches ____cacheline_aligned;
	struct kloom_spares spares ____cacheline_aligned;

	struct kloom_task timer_phase; /* see wait/timer.c */
	const struct task_struct *prober; /* see device/stack.c; only ever compared */
	bool closed_by_owner; /* once at least; it may have had duplicates */
	struct mutex setup_lock; /* lets only one setup happen */
	struct kref refs;
	struct rcu_head rcu;
};

static inline bool kloom_runtime_is_ready(const struct kloom_runtime *runtime)
{
	/* Pairs with the release in kloom_runtime_setup(). */
	return smp_load_acquire(&runtime->ready);
}

/* A time on the process's clock as one on the kernel's. */
static inline ktime_t kloom_kernel_time(const struct kloom_runtime *runtime, s64 time)
{
	s64 kernel_time;

	if (time == KLOOM_DEADLINE_NEVER)
		return KTIME_MAX;
	if (check_sub_overflow(time, runtime->clock_offset, &kernel_time))
		return time < 0 ? KTIME_MIN : KTIME_MAX;
	return kernel_time;
}

#endif /* _KLOOM_BASE_RUNTIME_H */

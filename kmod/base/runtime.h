/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The lock order, outermost first. The first two locks are mutexes. They and the lock of
 * watches->by_fd are taken only in process context; all the others are taken from interrupts too.
 * tasks->lock is never held together with another lock.
 *
 *   runtime->setup_lock, or classes->lock
 *   the lock of watches->by_fd, or a file's wait queue lock
 *   watch->lock, or timers->lock
 *   executor->lock, the lower index first
 *   spares->lock
 *   the kernel's run queue and hrtimer locks
 *
 * A preempt notifier's sched_out runs with a kernel run queue locked, so it takes none of our
 * locks.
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

/* A runtime's classes, except class 0. Once added, a class is never changed or removed. */
struct kloom_classes {
	struct mutex lock; /* serialises additions */
	unsigned int count;
	struct kloom_class *added[KLOOM_MAX_CLASSES];
};

/*
 * The spares are the carriers that have nothing to do. The manager is the thread that waits in
 * KLOOM_IOC_MANAGE, and makes another carrier when there are too few spares.
 */
struct kloom_spares {
	/* Written at setup. */
	unsigned int max_carriers;
	unsigned int min; /* with fewer spares than this, the manager is asked for another */
	unsigned int retire_above; /* with more spares than this, some retire after a while */

	u64 failures; /* to make a thread; the manager writes this without the lock */

	raw_spinlock_t lock; /* guards the rest */
	struct list_head list; /* newest first, so that the oldest stay idle and can retire */
	unsigned int count; /* of spares; also read without the lock */
	unsigned int nr_carriers;
	unsigned int nr_tied; /* of nr_carriers; these do not count against max_carriers */
	u64 arrivals; /* how many carriers have ever become spare */
	bool finished; /* the runtime has finished, so its threads are to leave */
	bool notify_at_work; /* notify the manager when an executor next looks for a spare */
	bool notified; /* the manager has a notice that it has not seen yet */
	struct task_struct *manager; /* while it waits; the next two are its arguments */
	u64 manager_started; /* how many threads it has started, to compare with arrivals */
	bool manager_takes_demand; /* it wants to hear when there are too few spares */
};

/*
 * A runtime's watches; see wait/watch.c. The lock of by_fd guards writes to the other fields too.
 */
struct kloom_watches {
	struct xarray by_fd;
	struct list_head open; /* all watches, even those that another has replaced in by_fd */
	unsigned int nr_open;
	u64 epoch; /* goes up whenever a watch leaves by_fd */
	struct delayed_work sweep; /* shuts the watches whose sockets have been closed */
};

/*
 * A runtime is one open of /dev/kloom: a set of tasks, and the executors and carriers that run
 * them.
 *
 * The opened file and each carrier hold a reference, and the last reference is dropped in process
 * context. The executors last as long as the runtime, so a pointer to an executor needs no
 * reference of its own.
 */
struct kloom_runtime {
	struct mm_struct *mm;
	struct file *file; /* the opened device; each descriptor from KLOOM_IOC_CLONE holds it */
	fl_owner_t files; /* the opener's descriptor table; only ever compared */
	struct kloom_user *user;
	pid_t owner; /* the opener's process id, in the initial PID namespace */
	struct kloom_ioc_intercept *intercept; /* see device/intercept.c; written once */
	/*
	 * The process whose pthreads the tasks are, or NULL. This pointer holds no reference, so
	 * whoever follows it must have a reference to the process already.
	 */
	struct kloom_process *process;

	/* Written once, under setup_lock, before ready. */
	struct kloom_executor *executors;
	struct kloom_mailbox *mailboxes; /* one for each executor; user space may write them */
	unsigned int nr_executors;
	int preempt_signal;
	bool pinned; /* each carrier is sent to the CPU of its executor */
	bool ready;
	ktime_t clock_offset; /* the monotonic offset of the time namespace */

	/* These two call up into pthread/. They are set when the first task gets an identity. */
	const struct kloom_identity_ops *identity_ops;
	int (*send_to_library)(struct kloom_carrier *carrier, unsigned int kind);

	struct kloom_classes classes;
	struct kloom_tasks tasks;

	/* A bit for each executor that has no holder. A bit changes under its executor's lock. */
	DECLARE_BITMAP(vacant, KLOOM_MAX_EXECUTORS) ____cacheline_aligned;
	struct kloom_watches watches ____cacheline_aligned;
	struct kloom_spares spares ____cacheline_aligned;

	struct kloom_task timer_phase; /* see wait/timer.c */
	const struct task_struct *prober; /* the thread in kloom_stack_probe(); only compared */
	bool closed_by_owner; /* at least one descriptor; the owner may still have duplicates */
	s32 __user *clone_table; /* from KLOOM_IOC_CLONE, or NULL; read and written with no lock */
	struct mutex setup_lock; /* lets only one setup happen */
	struct kref refs;
	struct rcu_head rcu;
};

static inline bool kloom_runtime_is_ready(const struct kloom_runtime *runtime)
{
	/* Pairs with the release in kloom_runtime_setup(). */
	return smp_load_acquire(&runtime->ready);
}

/* Converts a time on the process's monotonic clock to the kernel's, saturating on overflow. */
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

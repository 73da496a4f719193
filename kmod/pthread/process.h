/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lock order, outermost first. All come before those of base/runtime.h.
 *
 *   process->lock
 *   pthread->lock
 *   a futex bucket's lock, or the process's siglock
 */
#ifndef _KLOOM_PROCESS_H
#define _KLOOM_PROCESS_H

#include <linux/hashtable.h>

#include "call/futex.h"
#include "runtime/runtime.h"

/* The crew is the threads that kloom adds to a process: a manager, and the carriers. */
enum kloom_crew_state {
	KLOOM_CREW_NONE,
	KLOOM_CREW_STARTING,
	KLOOM_CREW_RUNNING,
	KLOOM_CREW_STOPPING,
};

/* Why stderr is told that a process keeps its threads. Each is said once. */
enum kloom_notice {
	KLOOM_NOTICE_NO_RUNTIME,
	KLOOM_NOTICE_NO_THREAD,
	KLOOM_NOTICE_FILTER,
	KLOOM_NOTICE_TRACED,
};

/*
 * A process that has asked for its calls to be caught. Its mapping of the device and each of its
 * members are users, and the last takes it out of the table. Whoever looks in holds only refs.
 */
struct kloom_process {
	struct hlist_node by_mm;
	struct mm_struct *mm;
	struct pid *pid; /* set by the first call, so that the child of a vfork is left alone */
	struct kloom_ioc_intercept settings;

	/* The probe reads these without the lock. */
	struct kloom_futexes *futexes; /* from when the first task is near */
	bool makes_tasks;
	bool is_closing; /* its threads keep no record between calls, so that it can end */
	bool epoll_needs_thread;
	bool has_kept_signals; /* some pthread has had one waiting for it */
	struct kloom_library library; /* zeros unless it serves the native API's tasks */
	pid_t model; /* the thread that said so, which their carriers are like; in the first namespace */
	char thread_name[TASK_COMM_LEN]; /* of that thread */
	unsigned long notices;

	struct mutex lock; /* guards this group, though the probe reads some of it as a hint */
	enum kloom_crew_state state;
	unsigned int crew_number; /* goes up with each start */
	struct kloom_runtime *runtime; /* unless there is no crew */
	struct list_head crew;
	struct task_struct __rcu *manager;
	const struct cred __rcu *idle_creds;
	bool is_confined; /* a thread has had a security module change its credentials */
	bool expects_thread; /* a clone has been made, and its child has yet to report */
	int clone_nr; /* the call by which the program made its first pthread */
	u64 carriers_started;
	struct kloom_member *starter;
	struct kloom_call starters_call;
	unsigned long starters_address;
	struct xarray tasks; /* the pthreads that are tasks, by slot */
	unsigned int nr_tasks;
	unsigned int nr_pthreads;
	u64 generation; /* of the newest task */
	struct kloom_counters *counters; /* in a pinned page of the process's, or NULL */
	u32 promoted[KLOOM_NR_CAUSES];

	wait_queue_head_t changes; /* of the crew, or a pthread that was pinned has got a thread */
	wait_queue_entry_t signal_hook; /* the manager's */
	wait_queue_head_t *signal_queue; /* that it is on, or NULL */
	spinlock_t upcalls_lock; /* guards the next, and is only ever held alone */
	struct list_head upcalls;

	struct file *file; /* holds the module, and keeps the probe registered */
	refcount_t users;
	struct work_struct ending;
	struct kref refs;
	struct rcu_head rcu;
};

#define KLOOM_PROCESS_HASH_BITS 10
extern struct hlist_head kloom_processes[1 << KLOOM_PROCESS_HASH_BITS];

/* Every system call on the machine comes here. The result stays until rcu_read_unlock_sched(). */
static __always_inline struct kloom_process *kloom_process_of(const struct mm_struct *mm)
{
	struct kloom_process *process;

	hlist_for_each_entry_rcu_notrace(process, &kloom_processes[hash_ptr(mm, KLOOM_PROCESS_HASH_BITS)], by_mm)
		if (process->mm == mm)
			return process;
	return NULL;
}

static inline bool kloom_has_pthreads(const struct kloom_process *process)
{
	/* A thread that has learnt of a pthread has also seen it counted. */
	return data_race(process->nr_pthreads || process->library.end);
}

struct kloom_process *kloom_process_join(struct mm_struct *mm, struct file *file,
				   const struct kloom_ioc_intercept *settings);
void kloom_process_leave(struct kloom_process *process, bool holds_mmap_lock);
void kloom_process_put(struct kloom_process *process);

int kloom_process_provide_futexes(struct kloom_process *process);
void kloom_process_provide_counters(struct kloom_process *process);
void kloom_process_tell(struct kloom_process *process, enum kloom_notice notice);

/* Other processes write the counters too, and this one can write anything there. */
#define kloom_counters_add(process, field, amount) \
	((process)->counters ? atomic_add_return(amount, (atomic_t *)&(process)->counters->field) : 0)

#endif /* _KLOOM_PROCESS_H */

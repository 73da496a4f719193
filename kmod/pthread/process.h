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
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>

#include "call/futex.h"
#include "runtime/runtime.h"

/* The crew is the threads that kloom adds to a process: a manager, and the carriers. */
enum kloom_crew_state {
	KLOOM_CREW_NONE,
	KLOOM_CREW_STARTING,
	KLOOM_CREW_RUNNING,
	KLOOM_CREW_STOPPING,
};

/* The notices on stderr that say why pthreads do not run as tasks. Each is given once. */
enum kloom_notice {
	KLOOM_NOTICE_NO_RUNTIME,
	KLOOM_NOTICE_NO_THREAD,
	KLOOM_NOTICE_FILTER,
	KLOOM_NOTICE_TRACED,
};

/*
 * A process that has asked for its system calls to be intercepted. The probe finds it by its
 * address space.
 *
 * There are two counts. users counts the process's mapping of the device and each of its members;
 * the last user takes the record out of the table and releases what it holds. refs keeps only the
 * memory of the record, and is held by native pthreads and by tools that inspect the process.
 */
struct kloom_process {
	struct hlist_node by_mm;
	struct mm_struct *mm;
	/*
	 * The thread group. It tells the process from a vfork child, which shares the address space
	 * but is left alone. After a fork it is set by the first intercepted call.
	 */
	struct pid *pid;
	struct kloom_ioc_intercept settings;

	/* The probe reads these without the lock. */
	struct kloom_futexes *futexes; /* NULL until a crew starts or the library registers */
	/* Whether new pthreads are to be crew pthreads. */
	bool makes_tasks;
	bool is_closing; /* members are freed after each call, so that the last user can go */
	/* Epoll waits are left to Linux; see kloom_epoll_may_lose_events(). */
	bool epoll_needs_thread;
	bool has_kept_signals; /* a signal has at some time been kept in a pthread's record */
	struct kloom_library library; /* all zeros unless the process runs native pthreads */
	/*
	 * The library's manager, or else the thread that registered the library, by its id in the
	 * initial namespace. The carriers of native pthreads inherit their attributes from it.
	 */
	pid_t model_thread;
	char thread_name[TASK_COMM_LEN]; /* of that thread */
	/*
	 * The thread on which setuid() is signalling the others, or NULL; it is only compared.
	 * glibc allows one such call at a time. A native pthread keeps its thread meanwhile.
	 */
	struct task_struct *setuid_caller;
	bool setuid_caller_has_changed; /* that thread has answered the signal, with success */
	/* A bit for each enum kloom_notice that has been given. */
	unsigned long notices;

	struct mutex lock; /* guards this group, though the probe reads some of it as a hint */
	enum kloom_crew_state state;
	unsigned int crew_number; /* goes up with each start */
	struct kloom_runtime *runtime; /* the crew's, or NULL if there is no crew */
	struct list_head crew;
	struct task_struct __rcu *manager;
	const struct cred __rcu *idle_creds;
	bool is_confined; /* a thread has had a security module change its credentials */
	bool expects_thread; /* a clone has been made, and its child has yet to report */
	int clone_nr; /* the call by which the program made its first pthread */
	u64 carriers_started;
	/* The thread that is starting the crew, and the call that it has to repeat afterwards. */
	struct kloom_member *starter;
	struct kloom_call starters_call;
	unsigned long starters_address;
	struct xarray tasks; /* the pthreads that are tasks, by slot */
	unsigned int nr_tasks;
	/* The number of crew pthreads, including the promoted ones. */
	unsigned int nr_pthreads;
	u64 generation; /* of the newest task */
	struct kloom_counters *counters; /* in a pinned page of the process's, or NULL */
	u32 promoted[KLOOM_NR_CAUSES];

	/* Woken when the crew changes, and when a pthread that needs a thread gets one or ends. */
	wait_queue_head_t changes;
	wait_queue_entry_t signal_hook; /* tells the manager of each signal that is sent */
	wait_queue_head_t *signal_queue; /* the queue that signal_hook is on, or NULL */
	spinlock_t upcalls_lock; /* guards the list; no other lock is taken inside it */
	struct list_head upcalls;

	struct file *file; /* holds the module, and keeps the probe registered */
	refcount_t users;
	struct work_struct ending;
	struct kref refs;
	struct rcu_head rcu;
};

#define KLOOM_PROCESS_HASH_BITS 10
extern struct hlist_head kloom_processes[1 << KLOOM_PROCESS_HASH_BITS];

/*
 * Returns the record of an address space, or NULL. This must be quick, since the probe calls it for
 * the system calls of every process on the machine. The result stays valid until
 * rcu_read_unlock_sched().
 */
static __always_inline struct kloom_process *kloom_process_of(const struct mm_struct *mm)
{
	struct hlist_head *bucket = &kloom_processes[hash_ptr(mm, KLOOM_PROCESS_HASH_BITS)];
	struct kloom_process *process;

	hlist_for_each_entry_rcu_notrace(process, bucket, by_mm)
		if (process->mm == mm)
			return process;
	return NULL;
}

static inline bool kloom_has_pthreads(const struct kloom_process *process)
{
	/* No lock is needed: a pthread is counted before any thread can learn its id. */
	return data_race(process->nr_pthreads || process->library.end);
}

/* Returns the process's model_thread, or NULL if that has ended. Needs RCU. */
static inline struct task_struct *kloom_model_thread(const struct kloom_process *process)
{
	struct task_struct *thread =
		pid_task(find_pid_ns(READ_ONCE(process->model_thread), &init_pid_ns), PIDTYPE_PID);

	return thread && same_thread_group(thread, current) ? thread : NULL;
}

struct kloom_process *kloom_process_join(struct mm_struct *mm, struct file *file,
					 const struct kloom_ioc_intercept *settings);
void kloom_process_leave(struct kloom_process *process, bool holds_mmap_lock);
void kloom_process_put(struct kloom_process *process);

int kloom_process_provide_futexes(struct kloom_process *process);
void kloom_process_provide_counters(struct kloom_process *process);
void kloom_process_tell(struct kloom_process *process, enum kloom_notice notice);

/*
 * Other processes add to the same counters, hence the atomic. User space can write anything to the
 * page, so the result must not be trusted.
 */
#define kloom_counters_add(process, field, amount)                                    \
	((process)->counters ?                                                        \
		 atomic_add_return(amount, (atomic_t *)&(process)->counters->field) : \
		 0)

#endif /* _KLOOM_PROCESS_H */

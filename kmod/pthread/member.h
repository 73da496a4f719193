/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_MEMBER_H
#define _KLOOM_MEMBER_H

#include "pthread/pthread.h"

/* Why a member's work runs. */
#define KLOOM_TODO_SERVE BIT(0) /* the probe has skipped the call */
#define KLOOM_TODO_FOLLOW_UP BIT(1) /* Linux has made the call */
#define KLOOM_TODO_STOP BIT(2) /* the running task may be due for preemption */
#define KLOOM_TODO_EXIT BIT(3)

enum kloom_member_role {
	KLOOM_ROLE_PROGRAM, /* one of the program's threads, or a promoted pthread's */
	KLOOM_ROLE_MANAGER,
	KLOOM_ROLE_CARRIER,
};

/* What the manager remembers while it is in user mode for a system call. */
struct kloom_manager_state {
	bool is_cloning;
	ktime_t last_start, retry_at, retry_delay;
	/*
	 * When stop_if_unused() is next due, and the value of process->generation at its last
	 * check.
	 */
	ktime_t next_look;
	u64 generation_seen;
};

/*
 * The module's record of one thread of an intercepted process. It lasts from the thread's first
 * call that needs serving until the thread exits or execs, and belongs to that thread.
 *
 * The probe may not sleep. So it notes the call here and leaves the serving to task work, which
 * runs on the thread's way back to user mode.
 */
struct kloom_member {
	struct hlist_node by_thread;
	struct task_struct *thread;
	struct kloom_process *process;
	struct callback_head work;
	atomic_t todo; /* the work is queued while this is not 0 */

	enum kloom_member_role role;
	/*
	 * NULL unless the role is KLOOM_ROLE_CARRIER. Valid while the thread has the address space.
	 */
	struct kloom_carrier *carrier;
	/* The crew pthread on this thread, or NULL; other threads read it only as a hint. */
	struct kloom_pthread *pthread;
	/* The runtime of the last crew that the thread was in. The member holds a reference. */
	struct kloom_runtime *runtime;
	struct list_head in_crew; /* under process->lock */
	/*
	 * The crew with which this thread shares all the inherited state that cannot be compared,
	 * or 0. A call whose effect on the thread is unknown resets it.
	 */
	unsigned int crew_number;
	/*
	 * Why the pthread on this thread was promoted: a system call's number, or a KLOOM_CAUSE_*.
	 */
	u16 promoted_for;
	/* A copy of clear_child_tid, for waking the joiner after Linux has cleared the original. */
	int __user *exit_word;

	struct kloom_call call; /* as the program made it */
	struct kloom_call amended; /* as Linux makes it */
	unsigned long call_address; /* of the instruction that follows the system call */
	bool only_tries; /* amended is an epoll wait whose time-out has been set to zero */

	/*
	 * KLOOM_REAL or KLOOM_RETRY while the thread is on its way to make a call again, and
	 * otherwise 0. No handler may run in between, so all signals are blocked, and own_mask
	 * keeps the real mask.
	 */
	enum kloom_verdict redo;
	sigset_t own_mask;

	/*
	 * These are used from the clone of a native pthread until that pthread has spawned itself.
	 * See pthread/birth.c.
	 */
	struct kloom_pthread *newborn;
	struct pt_regs parent_regs;
	unsigned long parent_thread_pointer;

	struct kloom_upcall *spare_upcall;
	struct kloom_pthread_state before_sigreturn; /* only the signal stack is used */

	/* The wait of the current call, unless a crew pthread makes it: that has its own state. */
	struct kloom_waiting waiting;
	struct kloom_manager_state manager;
	struct rcu_head rcu;
};

/*
 * Whether the member is a carrier with a crew pthread on it. A call from a carrier does not prove
 * that: the program can change the user code that an idle carrier runs, so an idle carrier too may
 * make any call.
 */
static inline bool kloom_carries_pthread(const struct kloom_member *member)
{
	return member->carrier && member->pthread;
}

void kloom_members_init(task_work_func_t serve);

/* These do not sleep. */
struct kloom_member *kloom_member_of(const struct task_struct *thread);
struct kloom_member *kloom_member_new(struct kloom_process *process);
void kloom_member_ask(struct kloom_member *member, unsigned int todo);
void kloom_member_amend(struct kloom_member *member, struct pt_regs *regs);
bool kloom_member_is_like_crew(const struct kloom_member *member);

void kloom_member_free(struct kloom_member *member);
void kloom_member_conclude(struct kloom_member *member, const struct kloom_call *call, long result);
void kloom_block_all_signals(sigset_t *earlier);

#endif /* _KLOOM_MEMBER_H */

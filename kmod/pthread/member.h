/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_MEMBER_H
#define _KLOOM_MEMBER_H

#include "pthread/pthread.h"

/* Why a member's work runs. */
#define KLOOM_TODO_SERVE BIT(0) /* the probe has skipped the call */
#define KLOOM_TODO_FOLLOW_UP BIT(1) /* Linux has made it */
#define KLOOM_TODO_STOP BIT(2) /* its task may have had enough */
#define KLOOM_TODO_EXIT BIT(3)

enum kloom_member_role {
	KLOOM_ROLE_PROGRAM, /* one of the program's threads, or a promoted pthread's */
	KLOOM_ROLE_MANAGER,
	KLOOM_ROLE_CARRIER,
};

/* What the manager keeps between two of its steps. */
struct kloom_manager_state {
	bool is_cloning;
	ktime_t last_start, retry_at, retry_delay;
	ktime_t next_look;
	u64 generation_seen;
};

/*
 * A kernel thread of a process, from its first call that needs serving until it exits or execs. It
 * belongs to that thread. The probe may not sleep, so it leaves the serving to task work, which runs
 * on the way back to user mode.
 */
struct kloom_member {
	struct hlist_node by_thread;
	struct task_struct *thread;
	struct kloom_process *process;
	struct callback_head work;
	atomic_t todo; /* the work is queued while this is not 0 */

	enum kloom_member_role role;
	struct kloom_carrier *carrier; /* in that role, for as long as it has the address space */
	struct kloom_pthread *pthread; /* that is on it; others read it as a hint */
	struct kloom_runtime *runtime; /* held: the last in whose crew it was */
	struct list_head in_crew; /* under process->lock */
	unsigned int crew_number; /* of the crew that it is like in all that cannot be compared */
	u16 promoted_for;
	int __user *exit_word;

	struct kloom_call call; /* as the program made it */
	struct kloom_call amended; /* as Linux makes it */
	unsigned long call_address; /* of the instruction after it */
	bool only_tries; /* it was given no time to wait */

	/* It is on its way to make a call again. No signal may come between, so all are blocked. */
	enum kloom_verdict redoes;
	sigset_t own_mask;

	/* From the clone for a native pthread until that has spawned itself. See pthread/birth.c. */
	struct kloom_pthread *newborn;
	struct pt_regs parent_regs;
	unsigned long parent_thread_pointer;

	struct kloom_upcall *spare_upcall;
	struct kloom_pthread_state before_sigreturn; /* only its signal stack */

	struct kloom_waiting waiting; /* unless a pthread is on it */
	struct kloom_manager_state manager;
	struct rcu_head rcu;
};

/* The code that a carrier runs at home is the program's to change, so it too may make any call. */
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

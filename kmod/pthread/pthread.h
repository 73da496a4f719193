/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_PTHREAD_H
#define _KLOOM_PTHREAD_H

#include "call/waiting.h"
#include "pthread/context.h"
#include "pthread/process.h"

/* What else Linux keeps for a thread. A native pthread has only the list and the word. */
struct kloom_pthread_state {
	unsigned long signal_stack;
	size_t signal_stack_size;
	unsigned int signal_stack_flags;
	struct robust_list_head __user *robust_list;
	int __user *exit_word;
	const struct cred *creds;
};

/* A pthread that has been stopped, in a call or anywhere else. */
struct kloom_stopped {
	struct kloom_context context;
	struct kloom_waiting waiting;
};

/*
 * A pthread without a kernel thread of its own making. As a task it goes from carrier to carrier.
 * Once it has been promoted it keeps one, which has left the crew. A native one is instead a task of
 * the program's own runtime, and holds its process. The pthread holds a reference until it ends, and so
 * does whoever has looked it up. It is freed after a grace period.
 */
struct kloom_pthread {
	/* These belong to the thread that it is on, or else to the lock. */
	struct kloom_identity identity;
	struct kloom_pthread_state state;

	pid_t id;
	struct hlist_node by_id;
	u32 __user *id_word; /* where clone put it */
	u32 family;
	u32 upcalls; /* the token of the last */
	unsigned long stack, stack_size; /* of a native one */
	bool is_native;
	bool blocks; /* it goes on no upcalls; this and the next two are for a native one */
	bool is_signalling_all; /* in setuid(), with a lock that the manager needs to make a thread */
	bool has_own_thread; /* that is, it is pinned and the thread has its robust list */
	struct kloom_process *process; /* unless it is native, only to be compared once it may have ended */

	struct mutex lock; /* guards this group */
	struct task_struct *thread; /* that it is on, or NULL; read it under kloom_pthread_lock() */
	struct kloom_runtime *runtime; /* and its task's id there, unless it is promoted */
	u64 task;
	s64 cpu_offset; /* to the time of that task, or of its thread */
	char name[TASK_COMM_LEN]; /* while it is on no thread, or if it is native */
	bool is_named;
	struct list_head signals; /* those that were sent to it alone, and that no thread has */
	unsigned int nr_signals;
	/* In either case a native one's signals wait here, though it may be on a thread. */
	struct kloom_upcall *upcall; /* only to be compared, except by a member that identity it */
	bool is_waiting;
	bool ended;
	/* It is never to leave its present or next thread. That thread may set these without the lock. */
	bool needs_thread;
	u16 cause;

	struct kref refs;
	struct rcu_head rcu;
	struct kloom_stopped stopped[]; /* one, unless it is native */
};

static inline struct kloom_pthread *kloom_pthread_of(struct kloom_identity *identity)
{
	return container_of(identity, struct kloom_pthread, identity);
}

static inline bool kloom_may_be_pthread_id(pid_t id)
{
	return id >= KLOOM_FIRST_PTHREAD_ID && id <= KLOOM_LAST_PTHREAD_ID;
}

/* Only the thread itself changes the pointer. */
static inline struct sighand_struct *kloom_own_handlers(void)
{
	return rcu_dereference_protected(current->sighand, true);
}

static inline void kloom_save_signal_stack(struct kloom_pthread_state *state)
{
	state->signal_stack = current->sas_ss_sp;
	state->signal_stack_size = current->sas_ss_size;
	state->signal_stack_flags = current->sas_ss_flags;
}

static inline void kloom_load_signal_stack(const struct kloom_pthread_state *state)
{
	current->sas_ss_sp = state->signal_stack;
	current->sas_ss_size = state->signal_stack_size;
	current->sas_ss_flags = state->signal_stack_flags;
}

/* Gives a child of the calling thread, which has an id but is not yet a task. */
struct kloom_pthread *kloom_pthread_new(struct kloom_process *process, unsigned long sp,
				    unsigned long thread_pointer, int __user *exit_word);
/* The caller has a second reference to a native one, for its task. */
struct kloom_pthread *kloom_pthread_new_native(struct kloom_process *process, unsigned long thread_pointer,
					   int __user *exit_word);
struct kloom_pthread *kloom_pthread_find(const struct kloom_process *process, pid_t id);
void kloom_pthread_end(struct kloom_pthread *pthread);
void kloom_pthread_put(struct kloom_pthread *pthread);
bool kloom_signal_is_ignored(int number);
void kloom_pthreads_discard_signal(const struct kloom_process *process, int number);
void kloom_pthreads_exit(void);

/* These two need process->lock. */
int kloom_pthread_enlist(struct kloom_pthread *pthread, struct kloom_carrier *creator);
void kloom_pthread_delist(struct kloom_process *process, u64 task);

void kloom_pthread_lock(struct kloom_pthread *pthread);
void kloom_pthread_load(struct kloom_pthread *pthread);
bool kloom_pthread_unload(struct kloom_pthread *pthread);
void kloom_pthread_keep_thread(struct kloom_pthread *pthread, unsigned int cause);
pid_t kloom_pthread_require_thread(struct kloom_pthread *pthread, unsigned int cause);
int kloom_pthread_signal(struct kloom_pthread *pthread, struct kernel_siginfo *info);

/* These need pthread->lock. */
void kloom_pthread_wake(struct kloom_pthread *pthread);
void kloom_pthread_give_signals(struct kloom_pthread *pthread);
bool kloom_pthread_take_signals(struct kloom_pthread *pthread, const sigset_t *signals);
bool kloom_pthread_has_due_signal(const struct kloom_pthread *pthread);
u64 kloom_pthread_cpu_time(struct kloom_pthread *pthread);
void kloom_pthread_get_name(const struct kloom_pthread *pthread, char name[TASK_COMM_LEN]);
void kloom_pthread_rename(struct kloom_pthread *pthread, const char name[TASK_COMM_LEN]);

#endif /* _KLOOM_PTHREAD_H */

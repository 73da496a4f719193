/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_PTHREAD_H
#define _KLOOM_PTHREAD_H

#include "call/waiting.h"
#include "pthread/context.h"
#include "pthread/process.h"

/*
 * What Linux keeps for a thread besides its registers and signal mask. A native pthread uses only
 * robust_list and exit_word.
 */
struct kloom_pthread_state {
	unsigned long signal_stack;
	size_t signal_stack_size;
	unsigned int signal_stack_flags;
	struct robust_list_head __user *robust_list;
	/* The thread's clear_child_tid: it is zeroed at the end, and the joiner waits on it. */
	int __user *exit_word;
	const struct cred *creds;
};

/*
 * What a crew pthread needs in order to go on after it has left its thread: its registers, and the
 * system call that it waits in, if any.
 */
struct kloom_stopped {
	struct kloom_context context;
	struct kloom_waiting waiting;
};

/*
 * A pthread whose clone the module answered itself, so that Linux made no thread for it. It runs as
 * a task, and goes from carrier to carrier. There are two kinds.
 *
 * A crew pthread belongs to a program under kloom run. The module switches it, and keeps its
 * registers in stopped. If it has to have a thread of its own it is promoted: it stops being a task
 * and keeps its carrier's thread, which leaves the crew.
 *
 * A native pthread is a default task of the program's own runtime. The library switches it, and its
 * registers are on its stack. It holds a reference to its struct kloom_process.
 *
 * A pthread holds a reference to its own record until it ends, and so does whoever has looked the
 * record up. The record keeps its id until the last reference has gone.
 */
struct kloom_pthread {
	/*
	 * These two belong to the thread that the pthread is on. If there is none, pthread->lock
	 * guards them.
	 */
	struct kloom_identity identity;
	struct kloom_pthread_state state;

	pid_t id;
	struct hlist_node by_id;
	u32 __user *id_word; /* where the clone stored the id for glibc */
	u32 family;
	u32 upcall_token; /* of the latest upcall; the library must give it back */
	unsigned long stack, stack_size; /* of a native pthread */
	bool is_native;
	/*
	 * The next two are only for a native pthread. always_blocks means that its waits in libc
	 * block the thread, and make no upcall.
	 */
	bool always_blocks;
	/* It keeps its thread for good, and the thread has been given its robust list. */
	bool has_own_thread;
	/*
	 * A crew pthread holds no reference to the process. So once the pthread may have ended,
	 * this pointer may be compared but not followed.
	 */
	struct kloom_process *process;

	struct mutex lock; /* guards this group */
	/*
	 * The thread that the pthread is on, or NULL. For a native pthread this is up to date only
	 * under kloom_pthread_lock().
	 */
	struct task_struct *thread;
	struct task_struct *rescuer; /* the rescuer that has the pthread, or NULL */
	struct kloom_runtime *runtime; /* in which the pthread is a task */
	/* The id of that task, or 0 while the pthread is promoted. */
	u64 task;
	s64 cpu_offset; /* add this to the CPU time of the task, or of the thread if promoted */
	/* A crew pthread that is on a thread has its name in that thread's comm instead. */
	char name[TASK_COMM_LEN];
	bool is_named;
	/* Signals that are pending for this pthread alone, and are not in any thread's queue. */
	struct list_head signals;
	unsigned int nr_signals;
	/*
	 * While either of the next two is set, signals for a native pthread stay in the list above,
	 * even if the pthread is on a thread.
	 */
	struct kloom_upcall *upcall; /* under way; only a user of the process may dereference it */
	bool is_waiting; /* the pthread keeps its thread, but has been switched out */
	bool ended;
	/*
	 * The pthread must never leave the thread that it is on, or the next thread if it is on
	 * none. cause says why: a system call's number, or a KLOOM_CAUSE_*. The thread that runs
	 * the pthread may set these two without the lock.
	 */
	bool needs_thread;
	u16 cause;

	struct kref refs;
	struct kloom_stopped stopped[]; /* one element for a crew pthread, and none if native */
};

static inline struct kloom_pthread *kloom_pthread_of(struct kloom_identity *identity)
{
	return container_of(identity, struct kloom_pthread, identity);
}

static inline bool kloom_may_be_pthread_id(pid_t id)
{
	return id >= KLOOM_FIRST_PTHREAD_ID && id <= KLOOM_LAST_PTHREAD_ID;
}

/* Only a thread itself changes its sighand pointer, so it needs no RCU to read it. */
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

/* Makes a crew pthread as a child of the calling thread. It has an id, but is not yet a task. */
struct kloom_pthread *kloom_pthread_new(struct kloom_process *process, unsigned long sp,
					unsigned long thread_pointer, int __user *exit_word);
/* Makes a native pthread. The caller gets a second reference, which is meant for the task. */
struct kloom_pthread *kloom_pthread_new_native(struct kloom_process *process,
					       unsigned long thread_pointer, int __user *exit_word);
struct kloom_pthread *kloom_pthread_find(const struct kloom_process *process, pid_t id);
struct kloom_pthread *kloom_pthread_in(struct kloom_runtime *runtime, u32 slot);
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

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_GUEST_H
#define _KLOOM_GUEST_H

#include "call/waiting.h"
#include "guest/context.h"
#include "guest/host.h"

/* What else Linux keeps for a thread. A native guest has only the list and the word. */
struct kloom_guest_state {
	unsigned long signal_stack;
	size_t signal_stack_size;
	unsigned int signal_stack_flags;
	struct robust_list_head __user *robust_list;
	int __user *exit_word;
	const struct cred *rights;
};

/* A pthread that has been stopped, in a call or anywhere else. */
struct kloom_stopped {
	struct kloom_context context;
	struct kloom_waiting waiting;
};

/*
 * A pthread without a kernel thread of its own making. As a task it goes from carrier to carrier.
 * Once it has been promoted it keeps one, which has left the crew. A native one is instead a task of
 * the program's own runtime, and holds its host. The pthread holds a reference until it ends, and so
 * does whoever has looked it up. It is freed after a grace period.
 */
struct kloom_guest {
	/* These belong to the thread that it is on, or else to the lock. */
	struct kloom_identity identity;
	struct kloom_guest_state state;

	pid_t id;
	struct hlist_node by_id;
	u32 __user *id_word; /* where clone put it */
	u32 family;
	u32 errands; /* the token of the last */
	unsigned long stack, stack_size; /* of a native one */
	bool is_native;
	bool blocks; /* it goes on no errands; this and the next two are for a native one */
	bool is_signalling_all; /* in setuid(), with a lock that the manager needs to make a thread */
	bool has_own_thread; /* that is, it is pinned and the thread has its robust list */
	struct kloom_host *host; /* unless it is native, only to be compared once it may have ended */

	struct mutex lock; /* guards this group */
	struct task_struct *thread; /* that it is on, or NULL; read it under kloom_guest_lock() */
	struct kloom_runtime *runtime; /* and its task's id there, unless it is promoted */
	u64 task;
	s64 cpu_offset; /* to the time of that task, or of its thread */
	char name[TASK_COMM_LEN]; /* while it is on no thread, or if it is native */
	bool is_named;
	struct list_head signals; /* those that were sent to it alone, and that no thread has */
	unsigned int nr_signals;
	/* In either case a native one's signals wait here, though it may be on a thread. */
	struct kloom_errand *errand; /* only to be compared, except by a member that wears it */
	bool is_waiting;
	bool ended;
	/* It is never to leave its present or next thread. That thread may set these without the lock. */
	bool pinned;
	u16 cause;

	struct kref refs;
	struct rcu_head rcu;
	struct kloom_stopped stopped[]; /* one, unless it is native */
};

static inline bool kloom_may_be_guest_id(pid_t id)
{
	return id >= KLOOM_FIRST_PTHREAD_ID && id <= KLOOM_LAST_PTHREAD_ID;
}

/* Only the thread itself changes the pointer. */
static inline struct sighand_struct *kloom_own_handlers(void)
{
	return rcu_dereference_protected(current->sighand, true);
}

static inline void kloom_save_signal_stack(struct kloom_guest_state *state)
{
	state->signal_stack = current->sas_ss_sp;
	state->signal_stack_size = current->sas_ss_size;
	state->signal_stack_flags = current->sas_ss_flags;
}

static inline void kloom_load_signal_stack(const struct kloom_guest_state *state)
{
	current->sas_ss_sp = state->signal_stack;
	current->sas_ss_size = state->signal_stack_size;
	current->sas_ss_flags = state->signal_stack_flags;
}

/* Gives a child of the calling thread, which has an id but is not yet a task. */
struct kloom_guest *kloom_guest_new(struct kloom_host *host, unsigned long sp,
				    unsigned long thread_pointer, int __user *exit_word);
/* The caller has a second reference to a native one, for its task. */
struct kloom_guest *kloom_guest_new_native(struct kloom_host *host, unsigned long thread_pointer,
					   int __user *exit_word);
struct kloom_guest *kloom_guest_find(const struct kloom_host *host, pid_t id);
void kloom_guest_end(struct kloom_guest *guest);
void kloom_guest_put(struct kloom_guest *guest);
bool kloom_signal_is_ignored(int number);
void kloom_guests_discard_signal(const struct kloom_host *host, int number);
void kloom_guests_exit(void);

/* These two need host->lock. */
int kloom_guest_enlist(struct kloom_guest *guest, struct kloom_carrier *creator);
void kloom_guest_delist(struct kloom_host *host, u64 task);

void kloom_guest_lock(struct kloom_guest *guest);
void kloom_guest_put_on(struct kloom_guest *guest);
bool kloom_guest_take_off(struct kloom_guest *guest);
void kloom_guest_pin_self(struct kloom_guest *guest, unsigned int cause);
pid_t kloom_guest_pin(struct kloom_guest *guest, unsigned int cause);
int kloom_guest_signal(struct kloom_guest *guest, struct kernel_siginfo *info);

/* These need guest->lock. */
void kloom_guest_kick(struct kloom_guest *guest);
void kloom_guest_give_signals(struct kloom_guest *guest);
bool kloom_guest_take_signals(struct kloom_guest *guest, const sigset_t *signals);
bool kloom_guest_has_due_signal(const struct kloom_guest *guest);
u64 kloom_guest_cpu_time(struct kloom_guest *guest);
void kloom_guest_get_name(const struct kloom_guest *guest, char name[TASK_COMM_LEN]);
void kloom_guest_rename(struct kloom_guest *guest, const char name[TASK_COMM_LEN]);

#endif /* _KLOOM_GUEST_H */

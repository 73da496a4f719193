// SPDX-License-Identifier: GPL-2.0-only
/*
 * Guests. While a carrier runs one, it has that pthread's registers, mask, signal stack, pending
 * signals, credentials and name. So Linux itself delivers the pthread's signals and faults, and
 * checks its rights, and most calls need not be caught at all.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "guest/guest.h"
#include "sched/trace.h"

struct kept_signal {
	struct list_head link;
	struct kernel_siginfo info;
};

/* Locks that processes share name their owners by id, so no two guests on the machine have one. */
static DEFINE_XARRAY_ALLOC(guests);
static u32 next_id;

static void guest_free(struct kref *refs)
{
	struct kloom_guest *guest = container_of(refs, struct kloom_guest, refs);

	mutex_destroy(&guest->lock);
	kfree_rcu(guest, rcu);
}

void kloom_guest_put(struct kloom_guest *guest)
{
	kref_put(&guest->refs, guest_free);
}

struct kloom_guest *kloom_guest_new(struct kloom_host *host, unsigned long sp,
				    unsigned long thread_pointer, int __user *exit_word)
{
	struct kloom_guest *guest = kzalloc(sizeof(*guest), GFP_KERNEL_ACCOUNT);
	u32 id;

	if (!guest)
		return NULL;
	if (kloom_context_init(&guest->context))
		goto free_guest;
	if (xa_alloc_cyclic(&guests, &id, NULL,
			    XA_LIMIT(KLOOM_FIRST_PTHREAD_ID, KLOOM_LAST_PTHREAD_ID), &next_id,
			    GFP_KERNEL) < 0)
		goto destroy_context;

	kloom_context_inherit(&guest->context, sp, thread_pointer);
	guest->identity = (struct kloom_identity){
		.blocked = current->blocked,
		.signal_stack_flags = SS_DISABLE,
		.exit_word = exit_word,
		.rights = get_current_cred(),
	};
	guest->waiting.futexes = host->futexes;
	guest->waiting.takes_signals = true;
	guest->id = id;
	guest->host = host;
	mutex_init(&guest->lock);
	memcpy(guest->name, current->comm, sizeof(guest->name));
	INIT_LIST_HEAD(&guest->signals);
	kref_init(&guest->refs);
	xa_store(&guests, id, guest, GFP_KERNEL);
	return guest;

destroy_context:
	kloom_context_destroy(&guest->context);
free_guest:
	kfree(guest);
	return NULL;
}

struct kloom_guest *kloom_guest_find(const struct kloom_host *host, pid_t id)
{
	struct kloom_guest *guest;

	if (!kloom_may_be_guest_id(id))
		return NULL;
	rcu_read_lock();
	guest = xa_load(&guests, id);
	if (guest && (guest->host != host || !kref_get_unless_zero(&guest->refs)))
		guest = NULL;
	rcu_read_unlock();
	return guest;
}

static void free_signal(struct kloom_guest *guest, struct kept_signal *signal)
{
	list_del(&signal->link);
	guest->nr_signals--;
	kfree(signal);
}

/* With 0, all of them. */
void kloom_guest_discard_signal(struct kloom_guest *guest, int number)
{
	struct kept_signal *signal, *next;

	lockdep_assert_held(&guest->lock);
	list_for_each_entry_safe(signal, next, &guest->signals, link)
		if (!number || signal->info.si_signo == number)
			free_signal(guest, signal);
}

/* For a guest that is on the calling thread, or on none. It drops the pthread's own reference. */
void kloom_guest_end(struct kloom_guest *guest)
{
	xa_erase(&guests, guest->id);
	mutex_lock(&guest->lock);
	guest->ended = true;
	guest->thread = NULL;
	guest->task = 0;
	kloom_guest_discard_signal(guest, 0);
	mutex_unlock(&guest->lock);
	if (READ_ONCE(guest->pinned))
		wake_up_all(&guest->host->changes);

	if (guest->waiting.ops)
		kloom_waiting_abandon(&guest->waiting);
	kloom_context_keep(&guest->context);
	kloom_context_destroy(&guest->context);
	put_cred(guest->identity.rights);
	kloom_guest_put(guest);
}

void kloom_guests_exit(void)
{
	WARN_ON_ONCE(!xa_empty(&guests));
	xa_destroy(&guests);
}

/* Makes a task of a guest that is on no thread. creator is the caller's carrier, if it has a task. */
int kloom_guest_enlist(struct kloom_guest *guest, struct kloom_carrier *creator)
{
	struct kloom_ioc_spawn spawn = { .family = guest->family };
	struct kloom_host *host = guest->host;
	struct kloom_runtime *runtime = host->runtime;
	struct kloom_task *task;
	u32 slot;
	int error;

	lockdep_assert_held(&host->lock);
	error = xa_alloc(&host->tasks, &slot, guest, XA_LIMIT(1, KLOOM_MAX_TASKS - 1),
			 GFP_KERNEL_ACCOUNT);
	if (error)
		return error;
	spawn.id = ++host->generation << KLOOM_SLOT_BITS | slot;
	task = kloom_task_new(&runtime->tasks, &spawn);
	if (IS_ERR(task)) {
		xa_erase(&host->tasks, slot);
		return PTR_ERR(task);
	}
	task->guest = guest;
	WRITE_ONCE(host->nr_tasks, host->nr_tasks + 1);
	kloom_tally_add(host, tasks, 1);

	mutex_lock(&guest->lock);
	guest->runtime = runtime;
	guest->task = spawn.id;
	if (trace_kloom_spawn_enabled())
		kloom_trace_name(runtime, spawn.id, guest->name, true);
	kloom_task_place(task, creator ? creator->executor :
					 &runtime->executors[slot % runtime->nr_executors]);
	mutex_unlock(&guest->lock);
	return 0;
}

/* Once the task has ended, so that its slot can be used again. */
void kloom_guest_delist(struct kloom_host *host, u64 task)
{
	lockdep_assert_held(&host->lock);
	xa_erase(&host->tasks, task & KLOOM_SLOT_MASK);
	WRITE_ONCE(host->nr_tasks, host->nr_tasks - 1);
	kloom_tally_add(host, tasks, -1);
}

static void give_signals_to_thread(struct kloom_guest *guest)
{
	struct kept_signal *signal, *next;

	list_for_each_entry_safe(signal, next, &guest->signals, link) {
		send_sig_info(signal->info.si_signo, &signal->info, current);
		free_signal(guest, signal);
	}
}

static void keep_signal(struct kloom_guest *guest, struct kept_signal *signal)
{
	list_add_tail(&signal->link, &guest->signals);
	guest->nr_signals++;
	WRITE_ONCE(guest->host->has_kept_signals, true);
}

/* Gives 0 if there is none, or if one is due: that may be the SIGKILL that ends the process. */
static int take_blocked_signal(struct kernel_siginfo *info)
{
	sigset_t others, due;
	int number = 0;

	spin_lock_irq(&kloom_own_handlers()->siglock);
	others = current->pending.signal;
	sigandnsets(&due, &others, &current->blocked);
	if (!sigisemptyset(&others) && sigisemptyset(&due)) {
		signotset(&others);
		number = kloom_dequeue_signal(&others, info);
	}
	spin_unlock_irq(&kloom_own_handlers()->siglock);
	return number;
}

static bool take_signals_from_thread(struct kloom_guest *guest)
{
	/* The program's senders hold the guest's lock. */
	while (data_race(!sigisemptyset(&current->pending.signal))) {
		struct kept_signal *signal = kmalloc(sizeof(*signal), GFP_KERNEL_ACCOUNT);

		if (!signal || !take_blocked_signal(&signal->info)) {
			kfree(signal);
			give_signals_to_thread(guest);
			return false;
		}
		keep_signal(guest, signal);
	}
	return true;
}

void kloom_guest_put_on(struct kloom_guest *guest)
{
	struct kloom_identity *identity = &guest->identity;

	if (unlikely(current_cred() != identity->rights))
		commit_creds((struct cred *)get_cred(identity->rights));
	current->sas_ss_sp = identity->signal_stack;
	current->sas_ss_size = identity->signal_stack_size;
	current->sas_ss_flags = identity->signal_stack_flags;
	kloom_robust_list(current) = identity->robust_list;
	current->clear_child_tid = identity->exit_word;

	mutex_lock(&guest->lock);
	kloom_context_load(&guest->context);
	memcpy(current->comm, guest->name, sizeof(guest->name));
	sigprocmask(SIG_SETMASK, &identity->blocked, NULL);
	give_signals_to_thread(guest);
	WRITE_ONCE(guest->thread, current);
	mutex_unlock(&guest->lock);
	if (unlikely(READ_ONCE(guest->pinned)))
		wake_up_all(&guest->host->changes);
}

static void save_identity(struct kloom_identity *identity)
{
	identity->blocked = current->blocked;
	identity->signal_stack = current->sas_ss_sp;
	identity->signal_stack_size = current->sas_ss_size;
	identity->signal_stack_flags = current->sas_ss_flags;
	identity->robust_list = kloom_robust_list(current);
	identity->exit_word = current->clear_child_tid;
	kloom_robust_list(current) = NULL;
	current->clear_child_tid = NULL;
	if (unlikely(current_cred() != identity->rights)) {
		put_cred(identity->rights);
		identity->rights = get_current_cred();
	}
}

/* False if it has to stay. Otherwise the thread still has its mask, for the next guest to replace. */
bool kloom_guest_take_off(struct kloom_guest *guest)
{
	bool leaves;

	mutex_lock(&guest->lock);
	leaves = !guest->pinned && take_signals_from_thread(guest);
	if (likely(leaves)) {
		WRITE_ONCE(guest->thread, NULL);
		if (unlikely(memcmp(guest->name, current->comm, sizeof(guest->name))))
			kloom_guest_rename(guest, current->comm);
		save_identity(&guest->identity);
		kloom_context_save(&guest->context);
	}
	mutex_unlock(&guest->lock);
	return leaves;
}

/* If the guest waits, it gets a carrier and looks at its signals again. */
void kloom_guest_kick(struct kloom_guest *guest)
{
	lockdep_assert_held(&guest->lock);
	if (guest->task)
		kloom_task_signal_id(guest->runtime, guest->task, KLOOM_EVENT_READY, NULL);
}

/* For the guest that is on the calling thread. It does not sleep. */
void kloom_guest_pin_self(struct kloom_guest *guest, unsigned int cause)
{
	if (!READ_ONCE(guest->pinned))
		WRITE_ONCE(guest->cause, cause);
	WRITE_ONCE(guest->pinned, true);
}

/* Gives the id of the thread that is now the guest's for good; or -ESRCH, or -EINTR. */
pid_t kloom_guest_pin(struct kloom_guest *guest, unsigned int cause)
{
	pid_t id;

	mutex_lock(&guest->lock);
	kloom_guest_pin_self(guest, cause);
	if (!guest->thread)
		kloom_guest_kick(guest);
	mutex_unlock(&guest->lock);
	if (wait_event_interruptible(guest->host->changes,
				     READ_ONCE(guest->thread) || READ_ONCE(guest->ended)))
		return -EINTR;

	mutex_lock(&guest->lock);
	id = guest->thread ? task_pid_vnr(guest->thread) : -ESRCH;
	mutex_unlock(&guest->lock);
	return id;
}

static int queue_signal(struct kloom_guest *guest, const struct kernel_siginfo *info)
{
	struct kept_signal *signal;

	if (info->si_signo < SIGRTMIN) {
		list_for_each_entry(signal, &guest->signals, link)
			if (signal->info.si_signo == info->si_signo)
				return 0;
	} else if (guest->nr_signals >= rlimit(RLIMIT_SIGPENDING)) {
		return -EAGAIN;
	}
	signal = kmalloc(sizeof(*signal), GFP_KERNEL_ACCOUNT);
	if (!signal)
		return -EAGAIN;
	copy_siginfo(&signal->info, info);
	keep_signal(guest, signal);
	kloom_guest_kick(guest);
	return 0;
}

/* For a thread of the same process. The two signals that no thread can refuse need not wait. */
int kloom_guest_signal(struct kloom_guest *guest, struct kernel_siginfo *info)
{
	int error;

	mutex_lock(&guest->lock);
	if (guest->ended)
		error = -ESRCH;
	else if (guest->thread || sig_kernel_only(info->si_signo))
		error = send_sig_info(info->si_signo, info, guest->thread ?: current);
	else
		error = queue_signal(guest, info);
	mutex_unlock(&guest->lock);
	return error;
}

/* For one that has been promoted, this is as of Linux's last tick. */
u64 kloom_guest_cpu_time(struct kloom_guest *guest)
{
	lockdep_assert_held(&guest->lock);
	if (guest->task)
		return guest->cpu_offset + kloom_task_cpu_time(guest->runtime, guest->task);
	return guest->cpu_offset + (guest->thread ? READ_ONCE(guest->thread->se.sum_exec_runtime) : 0);
}

void kloom_guest_get_name(const struct kloom_guest *guest, char name[TASK_COMM_LEN])
{
	lockdep_assert_held(&guest->lock);
	strscpy_pad(name, guest->thread ? guest->thread->comm : guest->name, TASK_COMM_LEN);
}

/* The last byte of a name is always zero, so those who read it meanwhile find its end. */
void kloom_guest_rename(struct kloom_guest *guest, const char name[TASK_COMM_LEN])
{
	lockdep_assert_held(&guest->lock);
	memcpy(guest->name, name, TASK_COMM_LEN - 1);
	if (guest->thread)
		memcpy(guest->thread->comm, name, TASK_COMM_LEN - 1);
	if (guest->task && trace_kloom_rename_enabled())
		kloom_trace_name(guest->runtime, guest->task, guest->name, false);
}

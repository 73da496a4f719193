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
	bool was_ignored; /* when it was kept */
};

/* Locks that processes share name their owners by id, so no two guests on the machine have one. */
static struct hlist_head guests[1 << 14];
static DEFINE_SPINLOCK(guests_lock); /* guards changes to the table, and these two */
static pid_t last_id = KLOOM_LAST_PTHREAD_ID;
static unsigned int nr_guests;

/* Ids are given out in order, so they spread evenly. */
static struct hlist_head *bucket_of(pid_t id)
{
	return &guests[array_index_nospec(id % ARRAY_SIZE(guests), ARRAY_SIZE(guests))];
}

static struct kloom_guest *look_up(pid_t id)
{
	struct kloom_guest *guest;

	hlist_for_each_entry_rcu(guest, bucket_of(id), by_id, lockdep_is_held(&guests_lock))
		if (guest->id == id)
			break;
	return guest;
}

static void guest_free(struct kref *refs)
{
	struct kloom_guest *guest = container_of(refs, struct kloom_guest, refs);

	if (guest->is_native)
		kloom_host_put(guest->host);
	mutex_destroy(&guest->lock);
	kfree_rcu(guest, rcu);
}

void kloom_guest_put(struct kloom_guest *guest)
{
	kref_put(&guest->refs, guest_free);
}

/* Gives it an id, by which others can find it from then on. False if half of all are in use. */
static bool publish(struct kloom_guest *guest, struct kloom_host *host)
{
	bool has_room;

	guest->host = host;
	mutex_init(&guest->lock);
	INIT_LIST_HEAD(&guest->signals);
	spin_lock(&guests_lock);
	while ((has_room = nr_guests < (KLOOM_LAST_PTHREAD_ID - KLOOM_FIRST_PTHREAD_ID) / 2)) {
		last_id = last_id < KLOOM_LAST_PTHREAD_ID ? last_id + 1 : KLOOM_FIRST_PTHREAD_ID;
		if (!look_up(last_id)) {
			guest->id = last_id;
			hlist_add_head_rcu(&guest->by_id, bucket_of(last_id));
			nr_guests++;
			break;
		}
		cond_resched_lock(&guests_lock);
	}
	spin_unlock(&guests_lock);
	return has_room;
}

struct kloom_guest *kloom_guest_new(struct kloom_host *host, unsigned long sp,
				    unsigned long thread_pointer, int __user *exit_word)
{
	struct kloom_guest *guest = kzalloc(struct_size(guest, stopped, 1), GFP_KERNEL_ACCOUNT);

	if (!guest)
		return NULL;
	if (kloom_context_init(&guest->stopped->context))
		goto free_guest;
	kloom_context_inherit(&guest->stopped->context, sp, thread_pointer);
	guest->identity.blocked = current->blocked;
	guest->state.signal_stack_flags = SS_DISABLE;
	guest->state.exit_word = exit_word;
	guest->state.rights = get_current_cred();
	guest->stopped->waiting.futexes = host->futexes;
	memcpy(guest->name, current->comm, sizeof(guest->name));
	kref_init(&guest->refs);
	if (publish(guest, host))
		return guest;

	put_cred(guest->state.rights);
	kloom_context_destroy(&guest->stopped->context);
free_guest:
	kfree(guest);
	return NULL;
}

struct kloom_guest *kloom_guest_new_native(struct kloom_host *host, unsigned long thread_pointer,
					   int __user *exit_word)
{
	struct kloom_guest *guest = kzalloc(sizeof(*guest), GFP_KERNEL_ACCOUNT);

	if (!guest)
		return NULL;
	guest->is_native = true;
	guest->identity.thread_pointer = thread_pointer;
	guest->identity.key_rights = kloom_key_rights();
	guest->state.exit_word = exit_word;
	memcpy(guest->name, host->thread_name, sizeof(guest->name));
	refcount_set(&guest->refs.refcount, 2);
	kref_get(&host->refs);
	if (publish(guest, host))
		return guest;
	kloom_host_put(host);
	kfree(guest);
	return NULL;
}

/* A native guest changes thread without the lock. From here on it waits for the unlock to go on. */
void kloom_guest_lock(struct kloom_guest *guest)
{
	mutex_lock(&guest->lock);
	if (!guest->is_native || guest->ended)
		return;
	WRITE_ONCE(guest->identity.needs_care, true);
	/* Pairs with the exchanges in runtime/identity.[ch]. */
	smp_mb();
	WRITE_ONCE(guest->thread, READ_ONCE(guest->identity.worn_by));
}

struct kloom_guest *kloom_guest_find(const struct kloom_host *host, pid_t id)
{
	struct kloom_guest *guest;

	if (!kloom_may_be_guest_id(id))
		return NULL;
	rcu_read_lock();
	guest = look_up(id);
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
static void discard_signal(struct kloom_guest *guest, int number)
{
	struct kept_signal *signal, *next;

	lockdep_assert_held(&guest->lock);
	list_for_each_entry_safe(signal, next, &guest->signals, link)
		if (!number || signal->info.si_signo == number)
			free_signal(guest, signal);
}

/* Of the host's guests in a bucket that keep a signal, the one whose id is next after this one. */
static struct kloom_guest *next_with_signals(const struct kloom_host *host, unsigned int bucket, pid_t after)
{
	struct kloom_guest *guest, *next = NULL;

	spin_lock(&guests_lock);
	hlist_for_each_entry(guest, &guests[bucket], by_id)
		/* A signal that is being sent just now may as well have come later. */
		if (guest->host == host && data_race(guest->nr_signals) && guest->id > after &&
		    (!next || guest->id < next->id))
			next = guest;
	if (next)
		kref_get(&next->refs);
	spin_unlock(&guests_lock);
	return next;
}

void kloom_guests_discard_signal(const struct kloom_host *host, int number)
{
	for (unsigned int bucket = 0; bucket < ARRAY_SIZE(guests); bucket++) {
		struct kloom_guest *guest;
		pid_t id = 0;

		while (!hlist_empty(&guests[bucket]) && (guest = next_with_signals(host, bucket, id))) {
			id = guest->id;
			mutex_lock(&guest->lock);
			discard_signal(guest, number);
			mutex_unlock(&guest->lock);
			kloom_guest_put(guest);
		}
		cond_resched();
	}
}

/* For a guest that is on the calling thread, or on none. It drops the pthread's own reference. */
void kloom_guest_end(struct kloom_guest *guest)
{
	spin_lock(&guests_lock);
	hlist_del_rcu(&guest->by_id);
	nr_guests--;
	spin_unlock(&guests_lock);

	mutex_lock(&guest->lock);
	WRITE_ONCE(guest->ended, true);
	guest->thread = NULL;
	guest->task = 0;
	discard_signal(guest, 0);
	mutex_unlock(&guest->lock);
	if (READ_ONCE(guest->pinned))
		wake_up_all(&guest->host->changes);

	if (!guest->is_native) {
		if (guest->stopped->waiting.ops)
			kloom_waiting_abandon(&guest->stopped->waiting);
		kloom_context_keep(&guest->stopped->context);
		kloom_context_destroy(&guest->stopped->context);
		put_cred(guest->state.rights);
	}
	kloom_guest_put(guest);
}

void kloom_guests_exit(void)
{
	WARN_ON_ONCE(nr_guests);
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

bool kloom_signal_is_ignored(int number)
{
	unsigned long index = array_index_nospec(number - 1, _NSIG);
	__sighandler_t handler = READ_ONCE(kloom_own_handlers()->action[index].sa.sa_handler);

	return handler == SIG_IGN || (handler == SIG_DFL && sig_kernel_ignore(number));
}

/* Gives 0 if none of them is pending for the thread alone. */
static int take_signal(const sigset_t *signals, struct kept_signal *signal)
{
	sigset_t others;
	int number = 0;

	spin_lock_irq(&kloom_own_handlers()->siglock);
	sigandsets(&others, &current->pending.signal, signals);
	if (!sigisemptyset(&others)) {
		signotset(&others);
		number = kloom_dequeue_signal(&others, &signal->info);
	}
	signal->was_ignored = number && kloom_signal_is_ignored(number);
	spin_unlock_irq(&kloom_own_handlers()->siglock);
	return number;
}

/*
 * A sigaction() that ignores a signal discards it from the threads first, and from the guests
 * afterwards. A signal that moves to a thread between those two steps has to be discarded here.
 */
static void give_signal(struct kept_signal *signal)
{
	int number = signal->info.si_signo;
	sigset_t only;

	send_sig_info(number, &signal->info, current);
	if (signal->was_ignored || !kloom_signal_is_ignored(number))
		return;
	siginitset(&only, sigmask(number));
	take_signal(&only, signal);
}

void kloom_guest_give_signals(struct kloom_guest *guest)
{
	struct kept_signal *signal, *next;

	list_for_each_entry_safe(signal, next, &guest->signals, link) {
		give_signal(signal);
		free_signal(guest, signal);
	}
}

static void keep_signal(struct kloom_guest *guest, struct kept_signal *signal)
{
	list_add_tail(&signal->link, &guest->signals);
	guest->nr_signals++;
	WRITE_ONCE(guest->host->has_kept_signals, true);
}

/* Moves those signals from the thread to the guest. False if there is no memory for that. */
bool kloom_guest_take_signals(struct kloom_guest *guest, const sigset_t *signals)
{
	/* The program's senders hold the guest's lock. */
	while (data_race(current->pending.signal.sig[0]) & signals->sig[0]) {
		struct kept_signal *signal = kmalloc(sizeof(*signal), GFP_KERNEL_ACCOUNT);

		if (!signal)
			return false;
		/* It is counted first, so that a sigaction() which misses it in the thread looks here. */
		keep_signal(guest, signal);
		if (!take_signal(signals, signal))
			free_signal(guest, signal);
	}
	return true;
}

bool kloom_guest_has_due_signal(const struct kloom_guest *guest)
{
	const struct kept_signal *signal;

	list_for_each_entry(signal, &guest->signals, link)
		if (!(guest->identity.blocked.sig[0] & sigmask(signal->info.si_signo)))
			return true;
	return false;
}

/* One that is due has the guest stay: it may be the SIGKILL that ends the process. */
static bool take_all_signals(struct kloom_guest *guest)
{
	/* As above. */
	if (likely(data_race(sigisemptyset(&current->pending.signal))))
		return true;
	if (kloom_guest_take_signals(guest, &current->blocked) &&
	    /* A stale answer is as good as that of a moment before. */
	    data_race(sigisemptyset(&current->pending.signal)))
		return true;
	kloom_guest_give_signals(guest);
	return false;
}

void kloom_guest_put_on(struct kloom_guest *guest)
{
	const struct kloom_guest_state *state = &guest->state;

	if (unlikely(current_cred() != state->rights))
		commit_creds((struct cred *)get_cred(state->rights));
	kloom_load_signal_stack(state);
	kloom_robust_list(current) = state->robust_list;
	current->clear_child_tid = state->exit_word;

	mutex_lock(&guest->lock);
	kloom_context_load(&guest->stopped->context);
	memcpy(current->comm, guest->name, sizeof(guest->name));
	sigprocmask(SIG_SETMASK, &guest->identity.blocked, NULL);
	kloom_guest_give_signals(guest);
	WRITE_ONCE(guest->thread, current);
	mutex_unlock(&guest->lock);
	if (unlikely(READ_ONCE(guest->pinned)))
		wake_up_all(&guest->host->changes);
}

static void save_state(struct kloom_guest_state *state)
{
	kloom_save_signal_stack(state);
	state->robust_list = kloom_robust_list(current);
	state->exit_word = current->clear_child_tid;
	kloom_robust_list(current) = NULL;
	current->clear_child_tid = NULL;
	if (unlikely(current_cred() != state->rights)) {
		put_cred(state->rights);
		state->rights = get_current_cred();
	}
}

/* False if it has to stay. Otherwise the thread still has its mask, for the next guest to replace. */
bool kloom_guest_take_off(struct kloom_guest *guest)
{
	bool leaves;

	mutex_lock(&guest->lock);
	leaves = !guest->pinned && take_all_signals(guest);
	if (likely(leaves)) {
		WRITE_ONCE(guest->thread, NULL);
		if (unlikely(memcmp(guest->name, current->comm, sizeof(guest->name))))
			kloom_guest_rename(guest, current->comm);
		guest->identity.blocked = current->blocked;
		save_state(&guest->state);
		kloom_context_save(&guest->stopped->context);
	}
	mutex_unlock(&guest->lock);
	return leaves;
}

/* If the guest waits, it gets a carrier and looks at its signals again. */
void kloom_guest_kick(struct kloom_guest *guest)
{
	lockdep_assert_held(&guest->lock);
	if (guest->task)
		kloom_task_signal_id(guest->runtime, guest->task,
				     guest->is_native ? KLOOM_EVENT_SIGNAL : KLOOM_EVENT_READY, NULL);
}

/* For the guest that is on the calling thread. It does not sleep. */
void kloom_guest_pin_self(struct kloom_guest *guest, unsigned int cause)
{
	if (!READ_ONCE(guest->pinned))
		WRITE_ONCE(guest->cause, cause);
	WRITE_ONCE(guest->pinned, true);
	WRITE_ONCE(guest->identity.needs_care, true);
}

static bool holds_executor_of(const struct kloom_runtime *runtime)
{
	bool holds;

	preempt_disable();
	holds = kloom_this_carrier() && kloom_this_carrier()->runtime == runtime;
	preempt_enable();
	return holds;
}

/*
 * Gives the id of the thread that is now the guest's for good; or -ESRCH, or -EINTR. A cooperative
 * task cannot wait here for another to run, and gets -EDEADLK.
 */
pid_t kloom_guest_pin(struct kloom_guest *guest, unsigned int cause)
{
	pid_t id;

	kloom_guest_lock(guest);
	if (!guest->thread && guest->task && !kloom_rq_preempts(&guest->runtime->executors->rq) &&
	    holds_executor_of(guest->runtime)) {
		mutex_unlock(&guest->lock);
		return -EDEADLK;
	}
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
	signal->was_ignored = kloom_signal_is_ignored(info->si_signo);
	keep_signal(guest, signal);
	kloom_guest_kick(guest);
	return 0;
}

/*
 * For a thread of the same process. The two signals that no thread can refuse need not wait. A native
 * guest has the rights of whichever thread it is on, so setuid() is to pass it over.
 */
int kloom_guest_signal(struct kloom_guest *guest, struct kernel_siginfo *info)
{
	int error;

	kloom_guest_lock(guest);
	if (guest->ended ||
	    (guest->is_native && info->si_signo == READ_ONCE(guest->host->library.thread_signal)))
		error = -ESRCH;
	else if (guest->thread == current || sig_kernel_only(info->si_signo))
		error = send_sig_info(info->si_signo, info, current);
	else if (guest->thread && !guest->errand && !guest->is_waiting)
		error = send_sig_info(info->si_signo, info, guest->thread);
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
	strscpy_pad(name, guest->thread && !guest->is_native ? guest->thread->comm : guest->name,
		    TASK_COMM_LEN);
}

/* The last byte of a name is always zero, so those who read it meanwhile find its end. */
void kloom_guest_rename(struct kloom_guest *guest, const char name[TASK_COMM_LEN])
{
	lockdep_assert_held(&guest->lock);
	guest->is_named = true;
	memcpy(guest->name, name, TASK_COMM_LEN - 1);
	if (guest->thread)
		memcpy(guest->thread->comm, guest->name, TASK_COMM_LEN - 1);
	if (guest->task && !guest->is_native && trace_kloom_rename_enabled())
		kloom_trace_name(guest->runtime, guest->task, guest->name, false);
}

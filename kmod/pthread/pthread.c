// SPDX-License-Identifier: GPL-2.0-only
/*
 * The records of pthreads: their ids, their pending signals, and moving them on and off threads.
 *
 * While a carrier runs a pthread, the carrier's thread has that pthread's registers, signal mask,
 * signal stack, pending signals, credentials and name. So Linux itself delivers the pthread's
 * signals and faults and checks its credentials, and most system calls need not be intercepted at
 * all.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "pthread/pthread.h"
#include "sched/trace.h"

/* A pending signal that waits in a pthread's record until the pthread is on a thread. */
struct kept_signal {
	struct list_head link;
	struct kernel_siginfo info;
	__sighandler_t handler; /* that the signal had when it entered the record */
};

/*
 * All pthreads, by id. A lock in shared memory names its owner by id, so ids are unique across the
 * whole machine.
 */
static struct hlist_head pthreads[1 << 14];
static DEFINE_SPINLOCK(pthreads_lock); /* guards the table, and the next two */
static pid_t last_id = KLOOM_LAST_PTHREAD_ID;
static unsigned int nr_pthreads;

/* Ids are given out in order, so they spread evenly. */
static struct hlist_head *bucket_of(pid_t id)
{
	return &pthreads[array_index_nospec(id % ARRAY_SIZE(pthreads), ARRAY_SIZE(pthreads))];
}

static struct kloom_pthread *look_up(pid_t id)
{
	struct kloom_pthread *pthread;

	lockdep_assert_held(&pthreads_lock);
	hlist_for_each_entry(pthread, bucket_of(id), by_id)
		if (pthread->id == id)
			break;
	return pthread;
}

static void pthread_free(struct kref *refs)
{
	struct kloom_pthread *pthread = container_of(refs, struct kloom_pthread, refs);

	spin_lock(&pthreads_lock);
	hlist_del(&pthread->by_id);
	nr_pthreads--;
	spin_unlock(&pthreads_lock);

	if (pthread->is_native)
		kloom_process_put(pthread->process);
	mutex_destroy(&pthread->lock);
	kfree(pthread);
}

void kloom_pthread_put(struct kloom_pthread *pthread)
{
	kref_put(&pthread->refs, pthread_free);
}

/*
 * Gives the pthread an id, by which others can find it from then on. Returns false if half of all
 * ids are in use, a limit that keeps the search for a free id short.
 */
static bool publish(struct kloom_pthread *pthread, struct kloom_process *process)
{
	bool has_room;

	pthread->process = process;
	mutex_init(&pthread->lock);
	INIT_LIST_HEAD(&pthread->signals);
	spin_lock(&pthreads_lock);
	while ((has_room = nr_pthreads < (KLOOM_LAST_PTHREAD_ID - KLOOM_FIRST_PTHREAD_ID) / 2)) {
		last_id = last_id < KLOOM_LAST_PTHREAD_ID ? last_id + 1 : KLOOM_FIRST_PTHREAD_ID;
		if (!look_up(last_id)) {
			pthread->id = last_id;
			hlist_add_head(&pthread->by_id, bucket_of(last_id));
			nr_pthreads++;
			break;
		}
		cond_resched_lock(&pthreads_lock);
	}
	spin_unlock(&pthreads_lock);
	return has_room;
}

struct kloom_pthread *kloom_pthread_new(struct kloom_process *process, unsigned long sp,
					unsigned long thread_pointer, int __user *exit_word)
{
	struct kloom_pthread *pthread =
		kzalloc(struct_size(pthread, stopped, 1), GFP_KERNEL_ACCOUNT);

	if (!pthread)
		return NULL;
	if (kloom_context_init(&pthread->stopped->context))
		goto free_pthread;
	kloom_context_inherit(&pthread->stopped->context, sp, thread_pointer);
	pthread->identity.blocked = current->blocked;
	pthread->state.signal_stack_flags = SS_DISABLE;
	pthread->state.exit_word = exit_word;
	pthread->state.creds = get_current_cred();
	pthread->stopped->waiting.futexes = process->futexes;
	memcpy(pthread->name, current->comm, sizeof(pthread->name));
	kref_init(&pthread->refs);
	if (publish(pthread, process))
		return pthread;

	put_cred(pthread->state.creds);
	kloom_context_destroy(&pthread->stopped->context);
free_pthread:
	kfree(pthread);
	return NULL;
}

struct kloom_pthread *kloom_pthread_new_native(struct kloom_process *process,
					       unsigned long thread_pointer, int __user *exit_word)
{
	struct kloom_pthread *pthread = kzalloc(sizeof(*pthread), GFP_KERNEL_ACCOUNT);

	if (!pthread)
		return NULL;
	pthread->is_native = true;
	pthread->identity.thread_pointer = thread_pointer;
	pthread->identity.key_rights = kloom_key_rights();
	pthread->state.exit_word = exit_word;
	memcpy(pthread->name, process->thread_name, sizeof(pthread->name));
	refcount_set(&pthread->refs.refcount, 2);
	kref_get(&process->refs);
	if (publish(pthread, process))
		return pthread;
	kloom_process_put(process);
	kfree(pthread);
	return NULL;
}

/*
 * Takes pthread->lock, and brings pthread->thread up to date. A native pthread normally changes
 * thread without the lock. So this forces its switches onto the slow path, where they wait until
 * the caller has unlocked.
 */
void kloom_pthread_lock(struct kloom_pthread *pthread)
{
	mutex_lock(&pthread->lock);
	if (!pthread->is_native || pthread->ended)
		return;
	WRITE_ONCE(pthread->identity.needs_slow_path, true);
	/* Pairs with the exchanges in runtime/identity.[ch]. */
	smp_mb();
	WRITE_ONCE(pthread->thread, READ_ONCE(pthread->identity.loaded_on));
}

struct kloom_pthread *kloom_pthread_find(const struct kloom_process *process, pid_t id)
{
	struct kloom_pthread *pthread;

	if (!kloom_may_be_pthread_id(id))
		return NULL;
	spin_lock(&pthreads_lock);
	pthread = look_up(id);
	if (pthread && (pthread->process != process || READ_ONCE(pthread->ended) ||
			!kref_get_unless_zero(&pthread->refs)))
		pthread = NULL;
	spin_unlock(&pthreads_lock);
	return pthread;
}

/*
 * Takes a reference to the pthread of the default task in a slot, or returns NULL. A task forgets
 * its identity before it drops its reference, and the record is freed only after the table's lock
 * has been taken. So a record that is seen here under that lock is still there.
 */
struct kloom_pthread *kloom_pthread_in(struct kloom_runtime *runtime, u32 slot)
{
	struct kloom_identity *identity;
	const struct kloom_task *task;

	rcu_read_lock_sched();
	task = kloom_task_in(&runtime->tasks, slot);
	spin_lock(&pthreads_lock);
	/* Pairs with the release in pthread/birth.c. */
	identity = task ? smp_load_acquire(&task->identity) : NULL;
	if (identity && !kref_get_unless_zero(&kloom_pthread_of(identity)->refs))
		identity = NULL;
	spin_unlock(&pthreads_lock);
	rcu_read_unlock_sched();
	return identity ? kloom_pthread_of(identity) : NULL;
}

static void free_signal(struct kloom_pthread *pthread, struct kept_signal *signal)
{
	list_del(&signal->link);
	pthread->nr_signals--;
	kfree(signal);
}

/* Discards the kept signals that have this number, or all of them if the number is 0. */
static void discard_signal(struct kloom_pthread *pthread, int number)
{
	struct kept_signal *signal, *next;

	lockdep_assert_held(&pthread->lock);
	list_for_each_entry_safe(signal, next, &pthread->signals, link)
		if (!number || signal->info.si_signo == number)
			free_signal(pthread, signal);
}

/*
 * Looks in one bucket for pthreads of the process that keep a signal. Returns the one with the
 * lowest id above after, with a reference, or NULL. Going by id lets the caller drop the table's
 * lock between two pthreads.
 */
static struct kloom_pthread *next_with_signals(const struct kloom_process *process,
					       unsigned int bucket, pid_t after)
{
	struct kloom_pthread *pthread, *next;

	spin_lock(&pthreads_lock);
	/* A pthread that has just lost its last reference has no signals on the next pass. */
	do {
		next = NULL;
		hlist_for_each_entry(pthread, &pthreads[bucket], by_id)
			/* A signal that races with this read counts as sent after the discard. */
			if (pthread->process == process && data_race(pthread->nr_signals) &&
			    pthread->id > after && (!next || pthread->id < next->id))
				next = pthread;
	} while (next && !kref_get_unless_zero(&next->refs));
	spin_unlock(&pthreads_lock);
	return next;
}

void kloom_pthreads_discard_signal(const struct kloom_process *process, int number)
{
	for (unsigned int bucket = 0; bucket < ARRAY_SIZE(pthreads); bucket++) {
		struct kloom_pthread *pthread;
		pid_t id = 0;

		while (!hlist_empty(&pthreads[bucket]) &&
		       (pthread = next_with_signals(process, bucket, id))) {
			id = pthread->id;
			mutex_lock(&pthread->lock);
			discard_signal(pthread, number);
			mutex_unlock(&pthread->lock);
			kloom_pthread_put(pthread);
		}
		cond_resched();
	}
}

/*
 * Ends a pthread that is on the calling thread or on no thread, and drops the reference that the
 * pthread holds to itself.
 */
void kloom_pthread_end(struct kloom_pthread *pthread)
{
	mutex_lock(&pthread->lock);
	WRITE_ONCE(pthread->ended, true);
	pthread->thread = NULL;
	pthread->rescuer = NULL;
	pthread->task = 0;
	discard_signal(pthread, 0);
	mutex_unlock(&pthread->lock);
	if (READ_ONCE(pthread->needs_thread))
		wake_up_all(&pthread->process->changes);

	if (!pthread->is_native) {
		if (pthread->stopped->waiting.ops)
			kloom_waiting_abandon(&pthread->stopped->waiting);
		kloom_context_keep(&pthread->stopped->context);
		kloom_context_destroy(&pthread->stopped->context);
		put_cred(pthread->state.creds);
	}
	kloom_pthread_put(pthread);
}

void kloom_pthreads_exit(void)
{
	WARN_ON_ONCE(nr_pthreads);
}

/*
 * Makes a task of a crew pthread that is on no thread, and queues that task. creator is the
 * caller's carrier if the caller is itself a task, and otherwise NULL.
 */
int kloom_pthread_enlist(struct kloom_pthread *pthread, struct kloom_carrier *creator)
{
	struct kloom_ioc_spawn spawn = { .family = pthread->family };
	struct kloom_process *process = pthread->process;
	struct kloom_runtime *runtime = process->runtime;
	struct kloom_task *task;
	u32 slot;
	int error;

	lockdep_assert_held(&process->lock);
	error = xa_alloc(&process->tasks, &slot, pthread, XA_LIMIT(1, KLOOM_MAX_TASKS - 1),
			 GFP_KERNEL_ACCOUNT);
	if (error)
		return error;
	spawn.id = ++process->generation << KLOOM_SLOT_BITS | slot;
	task = kloom_task_new(&runtime->tasks, &spawn);
	if (IS_ERR(task)) {
		xa_erase(&process->tasks, slot);
		return PTR_ERR(task);
	}
	task->pthread = pthread;
	WRITE_ONCE(process->nr_tasks, process->nr_tasks + 1);
	kloom_counters_add(process, tasks, 1);

	mutex_lock(&pthread->lock);
	pthread->runtime = runtime;
	pthread->task = spawn.id;
	if (trace_kloom_spawn_enabled())
		kloom_trace_name(runtime, spawn.id, pthread->name, true);
	kloom_task_place(task, creator ? creator->executor :
					 &runtime->executors[slot % runtime->nr_executors]);
	mutex_unlock(&pthread->lock);
	return 0;
}

/* Frees a task's slot for reuse. The task must have ended. */
void kloom_pthread_delist(struct kloom_process *process, u64 task)
{
	lockdep_assert_held(&process->lock);
	xa_erase(&process->tasks, task & KLOOM_SLOT_MASK);
	WRITE_ONCE(process->nr_tasks, process->nr_tasks - 1);
	kloom_counters_add(process, tasks, -1);
}

static const struct sigaction *action_of(int number)
{
	return &kloom_own_handlers()->action[array_index_nospec(number - 1, _NSIG)].sa;
}

bool kloom_signal_is_ignored(int number)
{
	__sighandler_t handler = READ_ONCE(action_of(number)->sa_handler);

	return handler == SIG_IGN || (handler == SIG_DFL && sig_kernel_ignore(number));
}

/*
 * Dequeues one of the given signals from the calling thread's private queue, into *signal. Returns
 * its number, or 0 if none of them is pending there.
 */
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
	if (number)
		signal->handler = READ_ONCE(action_of(number)->sa_handler);
	spin_unlock_irq(&kloom_own_handlers()->siglock);
	return number;
}

/* Linux resets a handler that has SA_RESETHAND by itself, and discards nothing then. */
static bool has_been_ignored_since(const struct kept_signal *signal)
{
	const struct sigaction *action = action_of(signal->info.si_signo);
	__sighandler_t handler = READ_ONCE(action->sa_handler);

	return handler != signal->handler && kloom_signal_is_ignored(signal->info.si_signo) &&
	       !(handler == SIG_DFL && READ_ONCE(action->sa_flags) & SA_RESETHAND);
}

/*
 * Sends a kept signal to the calling thread. Returns false if the user's quota of queued signals is
 * full, and the signal has to stay in the record for now.
 *
 * A sigaction() that ignores a signal discards it in two steps: first Linux clears the threads'
 * queues, and then the module clears the pthreads' records. A signal that moves from a record to a
 * thread between those steps would escape both, so it is taken back here.
 */
static bool give_signal(struct kept_signal *signal)
{
	sigset_t only;

	if (send_sig_info(signal->info.si_signo, &signal->info, current) == -EAGAIN)
		return false;
	if (has_been_ignored_since(signal)) {
		siginitset(&only, sigmask(signal->info.si_signo));
		take_signal(&only, signal);
	}
	return true;
}

void kloom_pthread_give_signals(struct kloom_pthread *pthread)
{
	struct kept_signal *signal, *next;
	bool quota_is_full = false;

	list_for_each_entry_safe(signal, next, &pthread->signals, link) {
		/* Real-time signals must stay in order, and only those can be refused. */
		if (quota_is_full && signal->info.si_signo >= SIGRTMIN)
			continue;
		if (give_signal(signal))
			free_signal(pthread, signal);
		else
			quota_is_full = true;
	}
}

static void keep_signal(struct kloom_pthread *pthread, struct kept_signal *signal)
{
	list_add_tail(&signal->link, &pthread->signals);
	pthread->nr_signals++;
	WRITE_ONCE(pthread->process->has_kept_signals, true);
}

/*
 * Moves the given signals from the calling thread's private queue to the pthread's record. Returns
 * false if memory runs out.
 */
bool kloom_pthread_take_signals(struct kloom_pthread *pthread, const sigset_t *signals)
{
	/* Whoever signals this pthread by its id holds its lock, so cannot race with this read. */
	while (data_race(current->pending.signal.sig[0]) & signals->sig[0]) {
		struct kept_signal *signal = kmalloc(sizeof(*signal), GFP_KERNEL_ACCOUNT);

		if (!signal)
			return false;
		/*
		 * The entry goes into the record before the signal leaves the thread. A sigaction()
		 * that no longer finds the signal in the thread is then sure to see nr_signals
		 * raised, and waits for the lock to discard the signal here.
		 */
		keep_signal(pthread, signal);
		if (!take_signal(signals, signal))
			free_signal(pthread, signal);
	}
	return true;
}

bool kloom_pthread_has_due_signal(const struct kloom_pthread *pthread)
{
	const struct kept_signal *signal;

	list_for_each_entry(signal, &pthread->signals, link)
		if (!(pthread->identity.blocked.sig[0] & sigmask(signal->info.si_signo)))
			return true;
	return false;
}

/*
 * Moves the thread's private signals to the pthread, which is about to leave. Returns false, with
 * the signals back in the thread, if memory runs out or if any signal is not blocked. Such a signal
 * has to be delivered first: it may be the SIGKILL that ends the process.
 */
static bool take_all_signals(struct kloom_pthread *pthread)
{
	/* Whoever signals this pthread by its id holds its lock, so cannot race with this read. */
	if (likely(data_race(sigisemptyset(&current->pending.signal))))
		return true;
	if (kloom_pthread_take_signals(pthread, &current->blocked) &&
	    /* A signal that races with this read counts as sent a moment later. */
	    data_race(sigisemptyset(&current->pending.signal)))
		return true;
	kloom_pthread_give_signals(pthread);
	return false;
}

/* Puts a crew pthread on the calling thread. */
void kloom_pthread_load(struct kloom_pthread *pthread)
{
	const struct kloom_pthread_state *state = &pthread->state;

	if (unlikely(current_cred() != state->creds))
		commit_creds((struct cred *)get_cred(state->creds));
	kloom_load_signal_stack(state);
	kloom_robust_list(current) = state->robust_list;
	current->clear_child_tid = state->exit_word;

	mutex_lock(&pthread->lock);
	kloom_context_load(&pthread->stopped->context);
	memcpy(current->comm, pthread->name, sizeof(pthread->name));
	if (!sigequalsets(&current->blocked, &pthread->identity.blocked))
		sigprocmask(SIG_SETMASK, &pthread->identity.blocked, NULL);
	if (unlikely(pthread->nr_signals))
		kloom_pthread_give_signals(pthread);
	WRITE_ONCE(pthread->thread, current);
	mutex_unlock(&pthread->lock);
	if (unlikely(READ_ONCE(pthread->needs_thread)))
		wake_up_all(&pthread->process->changes);
}

static void save_state(struct kloom_pthread_state *state)
{
	kloom_save_signal_stack(state);
	state->robust_list = kloom_robust_list(current);
	state->exit_word = current->clear_child_tid;
	kloom_robust_list(current) = NULL;
	current->clear_child_tid = NULL;
	if (unlikely(current_cred() != state->creds)) {
		put_cred(state->creds);
		state->creds = get_current_cred();
	}
}

/*
 * Takes a crew pthread off the calling thread, or returns false if the pthread has to stay. The
 * thread is left with the pthread's signal mask, which the next load replaces.
 */
bool kloom_pthread_unload(struct kloom_pthread *pthread)
{
	bool leaves;

	mutex_lock(&pthread->lock);
	leaves = !pthread->needs_thread && take_all_signals(pthread);
	if (likely(leaves)) {
		WRITE_ONCE(pthread->thread, NULL);
		if (unlikely(memcmp(pthread->name, current->comm, sizeof(pthread->name))))
			kloom_pthread_rename(pthread, current->comm);
		pthread->identity.blocked = current->blocked;
		save_state(&pthread->state);
		kloom_context_save(&pthread->stopped->context);
	}
	mutex_unlock(&pthread->lock);
	return leaves;
}

/* Wakes the pthread if it waits, so that it gets a carrier and looks at its signals again. */
void kloom_pthread_wake(struct kloom_pthread *pthread)
{
	lockdep_assert_held(&pthread->lock);
	if (pthread->task)
		kloom_task_signal_id(pthread->runtime, pthread->task,
				     pthread->is_native ? KLOOM_EVENT_SIGNAL : KLOOM_EVENT_READY,
				     NULL);
}

/*
 * Marks the pthread as needing a thread for good. The pthread must be on the calling thread, unless
 * the caller holds its lock. This does not sleep.
 */
void kloom_pthread_keep_thread(struct kloom_pthread *pthread, unsigned int cause)
{
	if (!READ_ONCE(pthread->needs_thread))
		WRITE_ONCE(pthread->cause, cause);
	WRITE_ONCE(pthread->needs_thread, true);
	WRITE_ONCE(pthread->identity.needs_slow_path, true);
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
 * Makes the pthread keep a thread for good, waits until it is on one, and returns that thread's id.
 * Returns -ESRCH if the pthread has ended, or -EINTR. In a cooperative runtime the pthread might
 * never run while the caller occupies an executor, so such a caller gets -EDEADLK.
 */
pid_t kloom_pthread_require_thread(struct kloom_pthread *pthread, unsigned int cause)
{
	pid_t id;

	kloom_pthread_lock(pthread);
	if (!pthread->thread && pthread->task &&
	    !kloom_rq_preempts(&pthread->runtime->executors->rq) &&
	    holds_executor_of(pthread->runtime)) {
		mutex_unlock(&pthread->lock);
		return -EDEADLK;
	}
	kloom_pthread_keep_thread(pthread, cause);
	if (!pthread->thread)
		kloom_pthread_wake(pthread);
	mutex_unlock(&pthread->lock);
	if (wait_event_interruptible(pthread->process->changes,
				     READ_ONCE(pthread->thread) || READ_ONCE(pthread->ended)))
		return -EINTR;

	mutex_lock(&pthread->lock);
	id = pthread->thread ? task_pid_vnr(pthread->thread) : -ESRCH;
	mutex_unlock(&pthread->lock);
	return id;
}

static int queue_signal(struct kloom_pthread *pthread, const struct kernel_siginfo *info)
{
	struct kept_signal *signal;

	if (info->si_signo < SIGRTMIN) {
		list_for_each_entry(signal, &pthread->signals, link)
			if (signal->info.si_signo == info->si_signo)
				return 0;
	} else if (pthread->nr_signals >= rlimit(RLIMIT_SIGPENDING)) {
		return -EAGAIN;
	}
	signal = kmalloc(sizeof(*signal), GFP_KERNEL_ACCOUNT);
	if (!signal)
		return -EAGAIN;
	copy_siginfo(&signal->info, info);
	signal->handler = READ_ONCE(action_of(info->si_signo)->sa_handler);
	keep_signal(pthread, signal);
	kloom_pthread_wake(pthread);
	return 0;
}

/*
 * Sends a native pthread the signal by which glibc's setuid() reaches every thread. The pthread has
 * the credentials of whichever thread it is on, so setuid() must normally pass it over. But glibc
 * does not know a rescuer, which therefore becomes the pthread's own thread and takes the signal.
 */
static int send_thread_signal(struct kloom_pthread *pthread, struct kernel_siginfo *info)
{
	if (!pthread->rescuer)
		return -ESRCH;
	kloom_pthread_keep_thread(pthread, 0);
	return send_sig_info(info->si_signo, info, pthread->rescuer);
}

/*
 * Sends a signal to a pthread of the caller's own process. SIGKILL and SIGSTOP act on the whole
 * process, so they go to the calling thread at once.
 */
int kloom_pthread_signal(struct kloom_pthread *pthread, struct kernel_siginfo *info)
{
	int error;

	kloom_pthread_lock(pthread);
	if (pthread->ended)
		error = -ESRCH;
	else if (pthread->is_native &&
		 info->si_signo == READ_ONCE(pthread->process->library.thread_signal))
		error = send_thread_signal(pthread, info);
	else if (pthread->thread == current || sig_kernel_only(info->si_signo))
		error = send_sig_info(info->si_signo, info, current);
	else if (pthread->thread && !pthread->upcall && !pthread->is_waiting)
		error = send_sig_info(info->si_signo, info, pthread->thread);
	else
		error = queue_signal(pthread, info);
	mutex_unlock(&pthread->lock);
	return error;
}

/* The time of a promoted pthread is only as fresh as Linux's last tick. */
u64 kloom_pthread_cpu_time(struct kloom_pthread *pthread)
{
	lockdep_assert_held(&pthread->lock);
	if (pthread->task)
		return pthread->cpu_offset + kloom_task_cpu_time(pthread->runtime, pthread->task);
	return pthread->cpu_offset +
	       (pthread->thread ? READ_ONCE(pthread->thread->se.sum_exec_runtime) : 0);
}

void kloom_pthread_get_name(const struct kloom_pthread *pthread, char name[TASK_COMM_LEN])
{
	lockdep_assert_held(&pthread->lock);
	strscpy_pad(name,
		    pthread->thread && !pthread->is_native ? pthread->thread->comm : pthread->name,
		    TASK_COMM_LEN);
}

/* The last byte of a name always stays zero, so a reader without the lock still finds an end. */
void kloom_pthread_rename(struct kloom_pthread *pthread, const char name[TASK_COMM_LEN])
{
	lockdep_assert_held(&pthread->lock);
	pthread->is_named = true;
	memcpy(pthread->name, name, TASK_COMM_LEN - 1);
	if (pthread->thread)
		memcpy(pthread->thread->comm, pthread->name, TASK_COMM_LEN - 1);
	if (pthread->task && !pthread->is_native && trace_kloom_rename_enabled())
		kloom_trace_name(pthread->runtime, pthread->task, pthread->name, false);
}

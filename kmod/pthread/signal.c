// SPDX-License-Identifier: GPL-2.0-only
/*
 * Signals that are sent to the whole process. Linux gives such a signal to any thread that does not
 * block it, but knows nothing of the pthreads that are on no thread. A signal that every thread
 * blocks is called stranded here. The manager looks for a pthread that does not block it and wakes
 * that pthread, and Linux delivers the signal once the pthread is on a carrier.
 */
#include <linux/sched/signal.h>

#include "pthread/pthread.h"
#include "pthread/signal.h"

/*
 * Linux calls this through the signalfd wait queue, under the siglock, for each signal that is
 * sent. The signal is in the pending list by now, but not yet in the pending set.
 */
static int signal_sent(wait_queue_entry_t *entry, unsigned int mode, int sync, void *key)
{
	struct kloom_process *process = container_of(entry, struct kloom_process, signal_hook);
	const struct signal_struct *signal = entry->private;

	if (key_to_poll(key) & POLLFREE) {
		list_del_init(&entry->entry);
		/* Pairs with the acquire in kloom_signals_unwatch(). */
		smp_store_release(&process->signal_queue, NULL);
	} else if (!list_empty(&signal->shared_pending.list)) {
		kloom_manager_notify(&process->runtime->spares);
	}
	return 0;
}

void kloom_signals_watch(struct kloom_process *process)
{
	init_waitqueue_func_entry(&process->signal_hook, signal_sent);
	process->signal_hook.private = current->signal;
	process->signal_queue = &kloom_own_handlers()->signalfd_wqh;
	add_wait_queue(process->signal_queue, &process->signal_hook);
}

/*
 * After an exec the queue may belong to another process, which may free it at any time. The memory
 * stays for an RCU grace period after POLLFREE.
 */
void kloom_signals_unwatch(struct kloom_process *process)
{
	wait_queue_head_t *queue;

	rcu_read_lock();
	/* Pairs with the release in signal_sent(). */
	queue = smp_load_acquire(&process->signal_queue);
	if (queue)
		remove_wait_queue(queue, &process->signal_hook);
	rcu_read_unlock();
}

static void keep_those_blocked_by(const struct task_struct *thread, sigset_t *signals)
{
	/* If the mask changes meanwhile, the manager sees that when it next looks. */
	sigset_t blocked = { { data_race(thread->blocked.sig[0]) } };

	sigandsets(signals, signals, &blocked);
}

/*
 * Sets *stranded to the process's pending signals that every thread blocks. Returns whether any
 * other signal is pending for the process.
 */
static bool find_stranded(sigset_t *stranded)
{
	struct task_struct *thread;
	sigset_t pending;

	rcu_read_lock();
	spin_lock_irq(&kloom_own_handlers()->siglock);
	pending = current->signal->shared_pending.signal;
	spin_unlock_irq(&kloom_own_handlers()->siglock);
	*stranded = pending;
	for_each_thread(current, thread) {
		if (sigisemptyset(stranded))
			break;
		if (!(thread->flags & PF_EXITING))
			keep_those_blocked_by(thread, stranded);
	}
	rcu_read_unlock();
	return !sigequalsets(stranded, &pending);
}

/*
 * Wakes the pthread if it would take any stranded signal, and removes those signals from the set.
 */
static bool offer(struct kloom_pthread *pthread, sigset_t *stranded)
{
	sigset_t before = *stranded;

	mutex_lock(&pthread->lock);
	if (!pthread->thread)
		sigandsets(stranded, stranded, &pthread->identity.blocked);
	else
		keep_those_blocked_by(pthread->thread, stranded);
	if (!sigequalsets(stranded, &before))
		kloom_pthread_wake(pthread);
	mutex_unlock(&pthread->lock);
	return !sigequalsets(stranded, &before);
}

/*
 * Returns true if some thread or pthread is now expected to take a signal. It may yet block the
 * signal first, and the manager would not hear of that. So the manager then has to look again soon.
 */
bool kloom_signals_route(struct kloom_process *process)
{
	struct kloom_pthread *pthread;
	unsigned long slot;
	sigset_t stranded;
	bool is_wanted = find_stranded(&stranded);

	if (sigisemptyset(&stranded))
		return is_wanted;
	mutex_lock(&process->lock);
	xa_for_each(&process->tasks, slot, pthread) {
		is_wanted |= offer(pthread, &stranded);
		if (sigisemptyset(&stranded))
			break;
		cond_resched();
	}
	mutex_unlock(&process->lock);
	return is_wanted;
}

/*
 * Follows up a sigaction(). If the signal is now ignored, this discards it from the pthreads'
 * records, as Linux has done from the threads' queues.
 */
void kloom_signals_discard_if_ignored(struct kloom_process *process, int number)
{
	if (READ_ONCE(process->has_kept_signals) && number >= 1 && number <= _NSIG &&
	    kloom_signal_is_ignored(number))
		kloom_pthreads_discard_signal(process, number);
}

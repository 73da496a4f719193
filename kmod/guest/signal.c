// SPDX-License-Identifier: GPL-2.0-only
/*
 * Signals for the whole process. Linux gives each to a thread that does not block it, and knows
 * nothing of the guests that are on none. If only such a guest would take it, the manager has that
 * one put on a carrier.
 */
#include <linux/sched/signal.h>

#include "guest/guest.h"
#include "guest/signal.h"

/* Under the siglock. The signal is in its list by now, though not yet in its set. */
static int signal_sent(wait_queue_entry_t *entry, unsigned int mode, int sync, void *key)
{
	struct kloom_host *host = container_of(entry, struct kloom_host, signal_hook);
	const struct signal_struct *signal = entry->private;

	if (key_to_poll(key) & POLLFREE) {
		list_del_init(&entry->entry);
		/* Pairs with the acquire in kloom_signals_unwatch(). */
		smp_store_release(&host->signal_queue, NULL);
	} else if (!list_empty(&signal->shared_pending.list)) {
		kloom_manager_notify(&host->runtime->spares);
	}
	return 0;
}

void kloom_signals_watch(struct kloom_host *host)
{
	init_waitqueue_func_entry(&host->signal_hook, signal_sent);
	host->signal_hook.private = current->signal;
	host->signal_queue = &kloom_own_handlers()->signalfd_wqh;
	add_wait_queue(host->signal_queue, &host->signal_hook);
}

/* After an exec the queue may be another process's, which frees it only after a grace period. */
void kloom_signals_unwatch(struct kloom_host *host)
{
	wait_queue_head_t *queue;

	rcu_read_lock();
	/* Pairs with the release in signal_sent(). */
	queue = smp_load_acquire(&host->signal_queue);
	if (queue)
		remove_wait_queue(queue, &host->signal_hook);
	rcu_read_unlock();
}

static void keep_those_blocked_by(const struct task_struct *thread, sigset_t *signals)
{
	/* If the mask changes meanwhile, the next look sees that. */
	sigset_t blocked = { { data_race(thread->blocked.sig[0]) } };

	sigandsets(signals, signals, &blocked);
}

/* Gives those that every thread blocks, and says whether any other is pending. */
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

static bool offer(struct kloom_guest *guest, sigset_t *stranded)
{
	sigset_t before = *stranded;

	mutex_lock(&guest->lock);
	if (!guest->thread)
		sigandsets(stranded, stranded, &guest->identity.blocked);
	else
		keep_those_blocked_by(guest->thread, stranded);
	if (!sigequalsets(stranded, &before))
		kloom_guest_kick(guest);
	mutex_unlock(&guest->lock);
	return !sigequalsets(stranded, &before);
}

/*
 * True if someone should now take a signal. Nothing tells if that one blocks it first, so the caller
 * then looks again soon.
 */
bool kloom_signals_route(struct kloom_host *host)
{
	struct kloom_guest *guest;
	unsigned long slot;
	sigset_t stranded;
	bool is_wanted = find_stranded(&stranded);

	if (sigisemptyset(&stranded))
		return is_wanted;
	mutex_lock(&host->lock);
	xa_for_each(&host->tasks, slot, guest) {
		is_wanted |= offer(guest, &stranded);
		if (sigisemptyset(&stranded))
			break;
		cond_resched();
	}
	mutex_unlock(&host->lock);
	return is_wanted;
}

/* After a sigaction. Linux has done the same for the threads. */
void kloom_signals_discard_if_ignored(struct kloom_host *host, int number)
{
	if (READ_ONCE(host->has_kept_signals) && number >= 1 && number <= _NSIG &&
	    kloom_signal_is_ignored(number))
		kloom_guests_discard_signal(host, number);
}

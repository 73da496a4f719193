// SPDX-License-Identifier: GPL-2.0-only
/*
 * The reactor. A watch has entries on a file's wait queues on behalf of all the tasks that wait on
 * one descriptor, and its callback puts those tasks straight on a run queue. The callback runs with
 * interrupts off, so it wakes only a few tasks; each of those wakes some more.
 *
 * A watch holds a reference to its file only while tasks wait, or else close() would not release
 * the file. So a watch normally ends, or is "shut", when its last waiter leaves. Most sockets,
 * though, use a wait queue that is part of the file's inode. By holding the inode, a watch can stay
 * for the next wait, until another file takes the descriptor's number or a sweep finds the socket
 * closed. In both cases the watch leaves the wait queues before it drops the reference that keeps
 * them alive.
 */
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/net.h>
#include <linux/slab.h>
#include <net/sock.h>

#include "base/work.h"
#include "sched/wake.h"
#include "wait/watch.h"

#define WAKE_BATCH 8
#define FEW_WATCHES 256 /* up to this many are not worth a sweep */
#define SWEEP_BUDGET 16384 /* how many watches one sweep may look at and leave open */

static __always_inline void wake_first(struct list_head *waiters)
{
	if (!list_empty(waiters))
		kloom_task_signal(list_first_entry(waiters, struct kloom_waiter, link)->task,
				  KLOOM_EVENT_READY);
}

static noinline void wake_some_observers(struct kloom_watch *watch)
{
	lockdep_assert_held(&watch->lock);
	for (int i = 0; i < WAKE_BATCH && !list_empty(&watch->unwoken); i++) {
		wake_first(&watch->unwoken);
		list_move_tail(watch->unwoken.next, &watch->waiters[KLOOM_OBSERVER]);
	}
}

static __always_inline void announce(struct kloom_watch *watch, __poll_t events)
{
	const __poll_t always = EPOLLERR | EPOLLHUP;

	lockdep_assert_held(&watch->lock);
	if (events & (EPOLLIN | EPOLLRDHUP | always))
		wake_first(&watch->waiters[KLOOM_READER]);
	if (events & (EPOLLOUT | always))
		wake_first(&watch->waiters[KLOOM_WRITER]);
	if (events & watch->observed) {
		list_splice_tail_init(&watch->waiters[KLOOM_OBSERVER], &watch->unwoken);
		wake_some_observers(watch);
	}
}

static int file_woke(wait_queue_entry_t *entry, unsigned int mode, int sync, void *key)
{
	struct kloom_hook *hook = container_of(entry, struct kloom_hook, entry);
	struct kloom_watch *watch = entry->private;
	__poll_t events = key_to_poll(key);
	unsigned long flags;

	raw_spin_lock_irqsave(&watch->lock, flags);
	announce(watch, events ?: EPOLLHUP);
	raw_spin_unlock_irqrestore(&watch->lock, flags);

	if (unlikely(events & POLLFREE)) {
		list_del_init(&entry->entry);
		/* Pairs with the acquire in unhook(), after which the watch may be freed. */
		smp_store_release(&hook->queue, NULL);
	}
	return 0;
}

struct hooking {
	poll_table table;
	struct kloom_watch *watch;
	bool too_many;
};

static void add_hook(struct file *file, wait_queue_head_t *queue, poll_table *table)
{
	struct hooking *hooking = container_of(table, struct hooking, table);
	struct kloom_watch *watch = hooking->watch;
	struct kloom_hook *hook;

	if (watch->nr_hooks == KLOOM_WATCH_QUEUES) {
		hooking->too_many = true;
		return;
	}
	hook = &watch->hooks[watch->nr_hooks++];
	init_waitqueue_func_entry(&hook->entry, file_woke);
	hook->entry.private = watch;
	hook->queue = queue;
	add_wait_queue(queue, &hook->entry);
}

/* A queue that sends POLLFREE is freed only after a grace period. */
static void unhook(struct kloom_watch *watch)
{
	rcu_read_lock();
	for (unsigned int i = 0; i < watch->nr_hooks; i++) {
		/* Pairs with the release in file_woke(). */
		wait_queue_head_t *queue = smp_load_acquire(&watch->hooks[i].queue);

		if (queue)
			remove_wait_queue(queue, &watch->hooks[i].entry);
	}
	rcu_read_unlock();
}

/*
 * Returns the file's inode if the watch's only wait queue lies inside that inode, or else NULL.
 * Going by the file's socket would be wrong: after SMC has fallen back to TCP, that socket has
 * another inode, which close() frees.
 */
static struct inode *inode_with_queue(const struct kloom_watch *watch, struct file *file)
{
	/* In kernels that have SMC as an upper layer protocol of TCP, SMC replaces the inode. */
	struct inode *inode = READ_ONCE(file->f_inode);

	if (!sock_from_file(file) || watch->nr_hooks != 1)
		return NULL;
	return watch->hooks[0].queue == &SOCKET_I(inode)->wq.wait ? inode : NULL;
}

static struct kloom_watch *watch_new(struct kloom_watches *watches, struct kloom_waiter *waiter,
				     struct file *file)
{
	struct kloom_watch *watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	struct hooking hooking = { .watch = watch };

	if (!watch)
		return ERR_PTR(-ENOMEM);
	raw_spin_lock_init(&watch->lock);
	for (int role = 0; role < KLOOM_NR_ROLES; role++)
		INIT_LIST_HEAD(&watch->waiters[role]);
	INIT_LIST_HEAD(&watch->unwoken);
	watch->watches = watches;
	watch->fd = waiter->fd;

	init_poll_funcptr(&hooking.table, add_hook);
	hooking.table._key &= ~POLL_BUSY_LOOP;
	waiter->found = vfs_poll(file, &hooking.table) & waiter->events;
	if (hooking.too_many) {
		unhook(watch);
		kfree(watch);
		return ERR_PTR(-EOPNOTSUPP);
	}

	watch->socket = inode_with_queue(watch, file);
	if (watch->socket) {
		watch->stays = true;
		ihold(watch->socket);
	}
	return watch;
}

/* The caller must hold a reference to the file, unless the watch holds a socket's inode. */
static void detach(struct kloom_watch *watch)
{
	unhook(watch);
	iput(watch->socket);
}

/*
 * Marks the watch as shut, and wakes its waiters. The caller becomes a user of the watch, and must
 * call finish_shutting() after dropping the locks. Returns the watch's reference to the file, if
 * any.
 */
static struct file *begin_shutting(struct kloom_watch *watch)
{
	struct file *file = watch->file;

	lockdep_assert_held(&watch->lock);
	watch->shut = true;
	watch->file = NULL;
	watch->users++;
	announce(watch, EPOLLHUP);
	return file;
}

static void advance_epoch(struct kloom_watches *watches)
{
	lockdep_assert_held(&watches->by_fd.xa_lock);
	/* Pairs with the acquire in kloom_watch_join(). */
	smp_store_release(&watches->epoch, watches->epoch + 1);
}

static void unpublish(struct kloom_watch *watch)
{
	struct kloom_watches *watches = watch->watches;

	lockdep_assert_held(&watches->by_fd.xa_lock);
	if (list_empty(&watch->link))
		return;
	list_del_init(&watch->link);
	watches->nr_open--;
	if (xa_load(&watches->by_fd, watch->fd) == watch)
		__xa_erase(&watches->by_fd, watch->fd);
	advance_epoch(watches);
}

static void finish_shutting(struct kloom_watch *watch, struct file *file)
{
	bool unused;

	xa_lock(&watch->watches->by_fd);
	unpublish(watch);
	xa_unlock(&watch->watches->by_fd);
	detach(watch);
	if (file)
		fput(file);

	raw_spin_lock_irq(&watch->lock);
	unused = !--watch->users;
	raw_spin_unlock_irq(&watch->lock);
	if (unused)
		kfree_rcu(watch, rcu);
}

static __always_inline bool watches_file(const struct kloom_watch *watch, const struct file *file)
{
	lockdep_assert_held(&watch->lock);
	return !watch->shut &&
	       (watch->socket ? watch->socket == file_inode(file) : watch->file == file);
}

static __always_inline void add_waiter(struct kloom_watch *watch, struct kloom_waiter *waiter,
				       struct file *file)
{
	lockdep_assert_held(&watch->lock);
	if (!watch->users++)
		watch->file = get_file(file);
	if (waiter->role == KLOOM_OBSERVER)
		watch->observed |= waiter->events;
	list_add_tail(&waiter->link, &watch->waiters[waiter->role]);
	waiter->watch = watch;
}

/* entry is a value from watches->by_fd: NULL, a watch, or the mark of a close in progress. */
static __always_inline bool try_to_join(void *entry, struct kloom_waiter *waiter, struct file *file)
{
	struct kloom_watch *watch = entry;
	bool matches;

	if (!entry || xa_is_value(entry))
		return false;
	raw_spin_lock_irq(&watch->lock);
	matches = watches_file(watch, file);
	if (likely(matches))
		add_waiter(watch, waiter, file);
	raw_spin_unlock_irq(&watch->lock);
	return matches;
}

static void *closing_mark(struct file *file)
{
	return xa_tag_pointer(file, 1);
}

/* A watch whose shutting began under the lock of by_fd, and is finished once that is dropped. */
struct shutting {
	struct kloom_watch *watch;
	struct file *file;
};

/*
 * Deals with an entry that has just left by_fd. closing is the file that is being closed, or NULL.
 * If that is the watch's file, or the watch has no waiters, the watch is shut now. Otherwise its
 * waiters go on waiting for the file that they have, and the last of them to leave shuts the watch.
 */
static struct shutting evict(void *entry, const struct file *closing)
{
	struct kloom_watch *watch = entry;
	struct shutting shutting = {};

	if (!entry || xa_is_value(entry) || xa_is_err(entry))
		return shutting;
	advance_epoch(watch->watches);
	raw_spin_lock_irq(&watch->lock);
	watch->stays = false;
	if (!watch->shut && (!watch->users || (closing && watches_file(watch, closing))))
		shutting = (struct shutting){ watch, begin_shutting(watch) };
	raw_spin_unlock_irq(&watch->lock);
	return shutting;
}

/*
 * Returns 0 once the waiter has joined the new watch, or another watch that was published first.
 * -EAGAIN means that the caller must reserve the entry again, and retry.
 */
static int publish(struct kloom_watch *watch, struct kloom_waiter *waiter, struct file *file,
		   struct shutting *replaced)
{
	struct kloom_watches *watches = watch->watches;
	void *entry = xa_load(&watches->by_fd, watch->fd);

	lockdep_assert_held(&watches->by_fd.xa_lock);
	if (entry == closing_mark(file) || !kloom_fd_is_open_on(watch->fd, file))
		return -EBADF;
	if (try_to_join(entry, waiter, file))
		return 0;

	/* The new watch gets its waiter before anyone else can find the watch. */
	raw_spin_lock_irq(&watch->lock);
	add_waiter(watch, waiter, file);
	raw_spin_unlock_irq(&watch->lock);
	if (xa_is_err(__xa_store(&watches->by_fd, watch->fd, watch, GFP_NOWAIT | __GFP_NOWARN))) {
		raw_spin_lock_irq(&watch->lock);
		list_del(&waiter->link);
		watch->users = 0;
		raw_spin_unlock_irq(&watch->lock);
		waiter->watch = NULL;
		fput(file);
		return -EAGAIN;
	}
	list_add_tail(&watch->link, &watches->open);
	if (++watches->nr_open > FEW_WATCHES)
		kloom_sweep_later(&watches->sweep);
	*replaced = evict(entry, NULL);
	return 0;
}

static noinline int join_new_watch(struct kloom_watches *watches, struct kloom_waiter *waiter,
				   struct file *file)
{
	struct kloom_watch *watch = watch_new(watches, waiter, file);
	struct shutting replaced = {};
	int error;

	if (IS_ERR(watch))
		return PTR_ERR(watch);

	/*
	 * Reserve first, so that the xarray does not drop its lock between the checks and the
	 * store.
	 */
	do {
		error = xa_reserve(&watches->by_fd, waiter->fd, GFP_KERNEL_ACCOUNT);
		if (error)
			break;
		xa_lock(&watches->by_fd);
		error = publish(watch, waiter, file, &replaced);
		xa_unlock(&watches->by_fd);
	} while (error == -EAGAIN);

	if (replaced.watch)
		finish_shutting(replaced.watch, replaced.file);
	if (waiter->watch != watch) {
		/* If this releases another task's reservation, that task reserves again. */
		xa_release(&watches->by_fd, waiter->fd);
		detach(watch);
		kfree(watch);
	}
	return error;
}

/*
 * Adds the waiter to its descriptor's watch, which is made if need be. No later event is missed, so
 * the caller should poll next. Returns -EBADF if the file is being closed.
 */
int kloom_watch_join(struct kloom_watches *watches, struct kloom_waiter *waiter, struct file *file)
{
	bool joined;

	rcu_read_lock_sched();
	if (unlikely(!kloom_knows_watch(watches, waiter))) {
		void *entry;

		/* Pairs with the release in advance_epoch(). */
		waiter->epoch = smp_load_acquire(&watches->epoch);
		entry = xa_load(&watches->by_fd, waiter->fd);
		waiter->last = xa_is_value(entry) ? NULL : entry;
	}
	joined = try_to_join(waiter->last, waiter, file);
	rcu_read_unlock_sched();
	return likely(joined) ? 0 : join_new_watch(watches, waiter, file);
}

/*
 * Returns a new reference to a woken waiter's file, or NULL if the file was closed. This also wakes
 * the next batch of observers.
 */
struct file *kloom_watch_get_file(struct kloom_waiter *waiter)
{
	struct kloom_watch *watch = waiter->watch;
	struct file *file;

	if (unlikely(!watch))
		return NULL;
	raw_spin_lock_irq(&watch->lock);
	file = watch->file ? get_file(watch->file) : NULL;
	if (unlikely(!list_empty(&watch->unwoken)))
		wake_some_observers(watch);
	raw_spin_unlock_irq(&watch->lock);
	return file;
}

/* The waiter may have been woken on behalf of other waiters, so it passes the wake on to them. */
static __always_inline void remove_waiter(struct kloom_watch *watch, struct kloom_waiter *waiter)
{
	struct list_head *peers = &watch->waiters[waiter->role];
	bool was_first = peers->next == &waiter->link;

	lockdep_assert_held(&watch->lock);
	list_del(&waiter->link);
	waiter->watch = NULL;
	if (waiter->role == KLOOM_OBSERVER)
		wake_some_observers(watch);
	else if (was_first)
		wake_first(peers);
}

void kloom_watch_leave(struct kloom_waiter *waiter)
{
	struct kloom_watch *watch = waiter->watch;
	bool shuts = false, frees = false;
	struct file *file = NULL;

	if (!watch)
		return;
	raw_spin_lock_irq(&watch->lock);
	remove_waiter(watch, waiter);
	if (!--watch->users) {
		watch->observed = 0;
		if (unlikely(watch->shut)) {
			frees = true;
		} else if (watch->stays) {
			swap(file, watch->file);
		} else {
			file = begin_shutting(watch);
			shuts = true;
		}
	}
	raw_spin_unlock_irq(&watch->lock);

	if (shuts)
		finish_shutting(watch, file);
	else if (frees)
		kfree_rcu(watch, rcu);
	else if (file)
		fput(file);
}

/*
 * Closes fd, which is open on file, and ends the waits on it. Meanwhile a mark in by_fd turns away
 * any task that has looked fd up already and is about to wait.
 */
int kloom_watches_close_fd(struct kloom_watches *watches, int fd, struct file *file)
{
	struct shutting shutting;
	int error;

	xa_lock(&watches->by_fd);
	shutting = evict(__xa_store(&watches->by_fd, fd, closing_mark(file), GFP_KERNEL_ACCOUNT),
			 file);
	xa_unlock(&watches->by_fd);
	if (shutting.watch)
		finish_shutting(shutting.watch, shutting.file);

	error = close_fd(fd);
	xa_cmpxchg(&watches->by_fd, fd, closing_mark(file), NULL, 0);
	return error;
}

static struct shutting shut_first(struct kloom_watches *watches)
{
	struct kloom_watch *watch = list_first_entry(&watches->open, struct kloom_watch, link);
	struct shutting shutting = {};

	unpublish(watch);
	raw_spin_lock_irq(&watch->lock);
	if (!watch->shut)
		shutting = (struct shutting){ watch, begin_shutting(watch) };
	raw_spin_unlock_irq(&watch->lock);
	return shutting;
}

/* Shuts every watch, which drops its file. Watches that are made during the call may be missed. */
void kloom_watches_shut_all(struct kloom_watches *watches)
{
	xa_lock(&watches->by_fd);
	for (unsigned int left = watches->nr_open; left && watches->nr_open; left--) {
		struct shutting shutting = shut_first(watches);

		xa_unlock(&watches->by_fd);
		if (shutting.watch)
			finish_shutting(shutting.watch, shutting.file);
		cond_resched();
		xa_lock(&watches->by_fd);
	}
	xa_unlock(&watches->by_fd);
}

/* Shuts the first watch if its socket is closed, and otherwise moves it to the end. */
static struct shutting sweep_first(struct kloom_watches *watches)
{
	struct kloom_watch *watch = list_first_entry(&watches->open, struct kloom_watch, link);
	struct shutting shutting = {};

	lockdep_assert_held(&watches->by_fd.xa_lock);
	list_move_tail(&watch->link, &watches->open);
	/* The race is harmless, since a watch without waiters may be shut at any time. */
	if (!watch->socket || data_race(SOCKET_I(watch->socket)->file))
		return shutting;
	raw_spin_lock_irq(&watch->lock);
	if (!watch->shut && !watch->users)
		shutting = (struct shutting){ watch, begin_shutting(watch) };
	raw_spin_unlock_irq(&watch->lock);
	return shutting;
}

/*
 * The module is not told of a plain close(), so this looks for closed sockets. It queues itself
 * again for as long as there are many watches.
 */
static void sweep(struct work_struct *work)
{
	struct kloom_watches *watches = container_of(work, struct kloom_watches, sweep.work);
	unsigned int left, budget = SWEEP_BUDGET;

	xa_lock(&watches->by_fd);
	for (left = watches->nr_open; left && budget && watches->nr_open; left--) {
		struct shutting shutting = sweep_first(watches);

		xa_unlock(&watches->by_fd);
		if (shutting.watch)
			finish_shutting(shutting.watch, shutting.file);
		else
			budget--;
		cond_resched();
		xa_lock(&watches->by_fd);
	}
	if (watches->nr_open > FEW_WATCHES)
		kloom_sweep_later(&watches->sweep);
	xa_unlock(&watches->by_fd);
}

void kloom_watches_init(struct kloom_watches *watches)
{
	xa_init_flags(&watches->by_fd, XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&watches->open);
	INIT_DELAYED_WORK(&watches->sweep, sweep);
}

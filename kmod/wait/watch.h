/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_WATCH_H
#define _KLOOM_WATCH_H

#include <linux/file.h>
#include <linux/poll.h>

#include "base/runtime.h"

#define KLOOM_WATCH_QUEUES 4

/* A watch's entry on one of its file's wait queues. */
struct kloom_hook {
	wait_queue_entry_t entry;
	wait_queue_head_t *queue; /* NULL once the queue's owner has sent POLLFREE */
};

/*
 * A watch links one descriptor's wait queues to the tasks that wait on that descriptor; watch.c
 * explains its life. It is freed an RCU grace period after it is shut and has no users.
 */
struct kloom_watch {
	raw_spinlock_t lock; /* guards this group */
	unsigned int users; /* its waiters, and whoever is shutting it */
	bool shut; /* it takes no more waiters, and has given up its file */
	bool stays; /* it is not shut when its last waiter leaves */
	struct file *file; /* held while the watch has waiters and is not shut */
	struct list_head waiters[KLOOM_NR_ROLES];
	struct list_head unwoken; /* observers that have yet to be woken for an event */
	__poll_t observed; /* the events that any observer has asked for */

	/* These are fixed before the watch is published. */
	struct inode *socket; /* held, if the wait queue is in this inode; else NULL */
	struct kloom_watches *watches;
	int fd;
	unsigned int nr_hooks;
	struct kloom_hook hooks[KLOOM_WATCH_QUEUES];

	struct list_head link; /* in watches->open */
	struct rcu_head rcu;
};

void kloom_watches_init(struct kloom_watches *watches);
void kloom_watches_shut_all(struct kloom_watches *watches);
int kloom_watches_close_fd(struct kloom_watches *watches, int fd, struct file *file);

int kloom_watch_join(struct kloom_watches *watches, struct kloom_waiter *waiter, struct file *file);
struct file *kloom_watch_get_file(struct kloom_waiter *waiter);
void kloom_watch_leave(struct kloom_waiter *waiter);

/*
 * Whether waiter->last is still the descriptor's watch. If so, that watch is not freed before the
 * caller's rcu_read_unlock_sched().
 */
static __always_inline bool kloom_knows_watch(struct kloom_watches *watches,
					      const struct kloom_waiter *waiter)
{
	/* Pairs with the release in advance_epoch(). */
	return waiter->epoch == smp_load_acquire(&watches->epoch) && waiter->last &&
	       waiter->last->fd == waiter->fd;
}

/*
 * A short cut for a lone reader, which together with the next function saves 2% of a TCP round
 * trip. It joins the watch of a socket that the task has waited on before, and that nobody waits on
 * now. must_wait() is called under the watch's lock, and so replaces the poll that must otherwise
 * follow a join. If this returns true, the caller's reference to the file has passed to the watch.
 */
static __always_inline bool
kloom_watch_join_alone(struct kloom_watches *watches, struct kloom_task *task, struct file *file,
		       bool (*must_wait)(const struct kloom_task *task, const struct file *file))
{
	struct kloom_waiter *waiter = &task->waiter;
	struct kloom_watch *watch = waiter->last;
	bool joins = false;

	rcu_read_lock_sched();
	if (likely(kloom_knows_watch(watches, waiter))) {
		raw_spin_lock_irq(&watch->lock);
		if (likely(!watch->users && !watch->shut && watch->socket == file_inode(file) &&
			   must_wait(task, file))) {
			list_add(&waiter->link, &watch->waiters[KLOOM_READER]);
			waiter->watch = watch;
			watch->users = 1;
			watch->file = file;
			joins = true;
		}
		raw_spin_unlock_irq(&watch->lock);
	}
	rcu_read_unlock_sched();
	return joins;
}

/*
 * Returns a reference to a woken waiter's file, or NULL if the file was closed. Most reads succeed
 * after a wake, so a lone waiter leaves the watch at once, which saves locking the watch again.
 */
static __always_inline struct file *
kloom_watch_get_file_and_leave_if_alone(struct kloom_waiter *waiter)
{
	struct kloom_watch *watch = waiter->watch;
	struct file *file;

	raw_spin_lock_irq(&watch->lock);
	file = watch->file;
	if (likely(file && watch->users == 1 && watch->stays)) {
		list_del(&waiter->link);
		waiter->watch = NULL;
		watch->users = 0;
		watch->file = NULL;
	} else if (file) {
		get_file(file);
	}
	raw_spin_unlock_irq(&watch->lock);
	return file;
}

static inline bool kloom_fd_is_open_on(int fd, const struct file *file)
{
	struct file *now = fget(fd);

	if (now)
		fput(now);
	return now == file;
}

/* Returns those of the events that are ready, without joining any wait queue. */
static inline __poll_t kloom_poll_file(struct file *file, __poll_t events)
{
	poll_table table = { ._key = events };

	return vfs_poll(file, &table) & events;
}

#endif /* _KLOOM_WATCH_H */

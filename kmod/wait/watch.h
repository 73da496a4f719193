/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_WATCH_H
#define _KLOOM_WATCH_H

#include <linux/file.h>
#include <linux/poll.h>

#include "base/runtime.h"

#define KLOOM_WATCH_QUEUES 4

struct kloom_hook {
	wait_queue_entry_t entry;
	wait_queue_head_t *queue; /* NULL once its owner has freed it */
};

/* Freed, after an RCU grace period, once it is shut and has no users. */
struct kloom_watch {
	raw_spinlock_t lock; /* guards this group */
	unsigned int users; /* its waiters, and whoever is shutting it */
	bool shut;
	bool stays; /* when the last waiter leaves */
	struct file *file; /* held while it has waiters and is not shut */
	struct list_head waiters[KLOOM_NR_ROLES];
	struct list_head unwoken; /* observers that have yet to hear of an event */
	__poll_t observed;

	/* Fixed before it is published. */
	struct inode *socket; /* held, if the watch can stay */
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

/* Whether waiter->last is the descriptor's watch. It then stays until rcu_read_unlock_sched(). */
static __always_inline bool kloom_knows_watch(struct kloom_watches *watches,
					      const struct kloom_waiter *waiter)
{
	/* Pairs with the release in advance_epoch(). */
	return waiter->epoch == smp_load_acquire(&watches->epoch) && waiter->last &&
	       waiter->last->fd == waiter->fd;
}

/*
 * A short cut for a lone reader, which with the next function saves 2% of a TCP round trip. It joins
 * the watch of a socket that the task has waited on before and that nobody waits on now. must_wait()
 * is asked under the lock, and so stands in for the poll. If this gives true, the caller's reference
 * to the file has passed to the watch.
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

/* Most reads that are woken succeed, so the commonest waiter saves locking the watch again. */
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

/* Which of the events are ready. Joins no wait queue. */
static inline __poll_t kloom_poll_file(struct file *file, __poll_t events)
{
	poll_table table = { ._key = events };

	return vfs_poll(file, &table) & events;
}

#endif /* _KLOOM_WATCH_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_HOOKS_H
#define _KLOOM_HOOKS_H

#include <linux/net.h>
#include <linux/poll.h>

#include "sched/waker.h"

/* A call's entry on one wait queue. The queue's lock guards it. */
struct kloom_call_hook {
	wait_queue_entry_t entry;
	wait_queue_head_t *queue; /* NULL once the queue has sent POLLFREE */
	struct file *file; /* held, since it keeps the queue alive; or NULL if the call holds it */
	__poll_t events;
	bool took_wake; /* this hook consumed a wake that another exclusive waiter could have had */
};

/* All the hooks of one call. They stay on their queues until the wait ends, as in poll(2). */
struct kloom_call_hooks {
	poll_table table;
	const struct kloom_waker *waker;
	bool is_exclusive; /* the hooks are exclusive waiters, so an event wakes only one call */
	bool woken;
	bool failed; /* there was no memory for an entry */
	unsigned int count;
	struct kloom_call_hook first;
	/* The hooks after the first, with the newest page in front. */
	struct kloom_hook_page *pages;
};

void kloom_hooks_init(struct kloom_call_hooks *hooks, const struct kloom_waker *waker,
		      bool is_exclusive);
__poll_t kloom_hooks_add(struct kloom_call_hooks *hooks, struct file *file, __poll_t events);
void kloom_hooks_add_socket(struct kloom_call_hooks *hooks, struct socket *socket, __poll_t events);
void kloom_hooks_remove(struct kloom_call_hooks *hooks);

/* Call this before each check of the files, so that a later event wakes the call again. */
static inline void kloom_hooks_rearm(struct kloom_call_hooks *hooks)
{
	/* Pairs with the exchange in queue_woke(). */
	smp_store_mb(hooks->woken, false);
}

#endif /* _KLOOM_HOOKS_H */

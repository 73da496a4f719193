/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_HOOKS_H
#define _KLOOM_HOOKS_H

#include <linux/net.h>
#include <linux/poll.h>

#include "sched/waker.h"

/* A call's entry on one wait queue. The queue's lock guards it. */
struct kloom_call_hook {
	wait_queue_entry_t entry;
	wait_queue_head_t *queue; /* NULL once its owner has freed it */
	struct file *file; /* held, since it keeps the queue alive; or NULL if the call holds it */
	__poll_t events;
	bool took_wake; /* that another waiter in line might have had */
};

/* All the entries of one call. They stay until its wait ends, as those of poll(2) do. */
struct kloom_call_hooks {
	poll_table table;
	const struct kloom_waker *waker;
	bool in_line; /* a wake goes to one waiter only */
	bool woken;
	bool failed; /* there was no memory for an entry */
	unsigned int count;
	struct kloom_call_hook first;
	struct kloom_hook_page *pages; /* the newest first */
};

void kloom_hooks_init(struct kloom_call_hooks *hooks, const struct kloom_waker *waker,
		      bool in_line);
__poll_t kloom_hooks_add(struct kloom_call_hooks *hooks, struct file *file, __poll_t events);
void kloom_hooks_add_socket(struct kloom_call_hooks *hooks, struct socket *socket, __poll_t events);
void kloom_hooks_remove(struct kloom_call_hooks *hooks);

/* Before each look at the files, so that a later event wakes the call again. */
static inline void kloom_hooks_rearm(struct kloom_call_hooks *hooks)
{
	/* Pairs with the exchange in queue_woke(). */
	smp_store_mb(hooks->woken, false);
}

#endif /* _KLOOM_HOOKS_H */

/* SPDX-License-Identifier: MIT */
/* What select needs of a channel. */
#ifndef KLOOM_CHAN_H
#define KLOOM_CHAN_H

#include "userlib/core/wait.h"

/*
 * Senders wait only while the buffer is full and receivers only while it is empty. Whoever claims
 * a waiter moves its item for it, so nobody can get in between.
 */
struct kloom_chan {
	size_t item_size;
	unsigned int capacity;

	/* Under kloom__lock_of() the channel. */
	struct kloom__list senders, receivers;
	unsigned int head, count;
	bool closed;
	char buffer[] __attribute__((aligned(8)));
};

struct kloom__chan_waiter {
	struct kloom__waiter waiter;
	void *item;
	bool moved; /* one that is claimed without this was woken by the close */
};

static inline struct kloom__list *kloom__chan_side(struct kloom_chan *chan, bool sending)
{
	return sending ? &chan->senders : &chan->receivers;
}

/* Whether a send or a receive need not wait. Waiters of own do not count. Needs the lock. */
bool kloom__chan_ready(struct kloom_chan *chan, bool sending, const struct kloom__wait *own);

#endif /* KLOOM_CHAN_H */

/* SPDX-License-Identifier: MIT */
/* What select needs of a channel. */
#ifndef KLOOM_CHAN_H
#define KLOOM_CHAN_H

#include "userlib/core/wait.h"

/*
 * Senders wait only while the buffer is full, and receivers only while it is empty. Whoever claims
 * a waiter moves that waiter's item, so no other task can take the item or its place first.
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
	bool moved; /* if a waiter is claimed and this is false, the channel was closed */
};

static inline struct kloom__list *kloom__chan_side(struct kloom_chan *chan, bool sending)
{
	return sending ? &chan->senders : &chan->receivers;
}

/*
 * Whether a send or a receive could go ahead now. The waiters of the wait @own do not count as
 * peers. Needs the lock.
 */
bool kloom__chan_ready(struct kloom_chan *chan, bool sending, const struct kloom__wait *own);

#endif /* KLOOM_CHAN_H */

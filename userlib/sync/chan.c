// SPDX-License-Identifier: MIT
/* Channels. */
#include <string.h>

#include "chan.h"
#include "userlib/base/alloc.h"

int kloom_chan_new(struct kloom_chan **chan, size_t item_size, size_t capacity)
{
	struct kloom_chan *made;
	size_t size;

	if (kloom__is_forked(kloom__caller()))
		return -EPERM;
	if (!chan || capacity > INT_MAX)
		return -EINVAL;
	if (__builtin_mul_overflow(item_size, capacity, &size) || size > PTRDIFF_MAX)
		return -ENOMEM;
	made = kloom__alloc(sizeof(*made) + size);
	if (!made)
		return -ENOMEM;
	*made = (struct kloom_chan){ .item_size = item_size, .capacity = capacity };
	*chan = made;
	return 0;
}

void kloom_chan_free(struct kloom_chan *chan)
{
	free(chan);
}

static inline void copy_item(const struct kloom_chan *chan, void *to, const void *from)
{
	if (!to)
		return;
	/* Most items are pointers, and this spares them a call. */
	if (chan->item_size == sizeof(void *))
		memcpy(to, from, sizeof(void *));
	else if (chan->item_size)
		memcpy(to, from, chan->item_size);
}

/*
 * For ThreadSanitizer, each place in the buffer is a key, and so is each waiter. A receive is then
 * ordered after the send of its own item, and a send after the receive that made room for it.
 * Nothing else is ordered.
 */
static const void *key_of_place(const struct kloom_chan *chan, unsigned int place)
{
	return chan->item_size ? chan->buffer + place * chan->item_size : (const char *)chan;
}

static __attribute__((cold, noinline)) void copy_in_order(const struct kloom_chan *chan, void *to,
							  const void *from, unsigned int place,
							  const struct kloom__waiter *peer)
{
	if (peer)
		kloom__happens_after(peer);
	if (chan->capacity)
		kloom__happens_after(key_of_place(chan, place));
	copy_item(chan, to, from);
	if (chan->capacity)
		kloom__happens_before(key_of_place(chan, place));
	if (peer)
		kloom__happens_before(peer);
}

/*
 * Copies an item. place is its place in the buffer, if the channel has a buffer. peer is the waiter
 * that was claimed for it, or NULL. Both matter only to ThreadSanitizer.
 */
static inline void move_item(const struct kloom_chan *chan, void *to, const void *from,
			     unsigned int place, const struct kloom__waiter *peer)
{
	if (kloom__races_are_checked())
		copy_in_order(chan, to, from, place, peer);
	else
		copy_item(chan, to, from);
}

static inline void push_item(struct kloom_chan *chan, const void *item,
			     const struct kloom__waiter *sender)
{
	unsigned int tail = chan->head + chan->count++;

	if (tail >= chan->capacity)
		tail -= chan->capacity;
	move_item(chan, chan->buffer + tail * chan->item_size, item, tail, sender);
}

static inline void pop_item(struct kloom_chan *chan, void *item)
{
	move_item(chan, item, chan->buffer + chan->head * chan->item_size, chan->head, NULL);
	if (++chan->head == chan->capacity)
		chan->head = 0;
	chan->count--;
}

/*
 * Marks a claimed waiter as served, and gives its item's address. The caller must then move the
 * item.
 */
static inline void *serve(struct kloom__waiter *claimed)
{
	struct kloom__chan_waiter *waiter =
		kloom__container(claimed, struct kloom__chan_waiter, waiter);

	waiter->moved = true;
	return waiter->item;
}

static int closed_error(const struct kloom_chan *chan)
{
	kloom__happens_after(&chan->closed);
	return -EPIPE;
}

/*
 * Drops the lock. It is always inlined, or a tail call would take the public call out of
 * backtraces.
 */
__attribute__((always_inline)) static inline int await_peer(struct kloom_chan *chan, bool sending,
							    void *item, struct kloom__task *caller,
							    int64_t deadline)
{
	const void *on = kloom__on(chan, sending ? KLOOM__ON_SEND : KLOOM__ON_RECV);
	struct kloom__chan_waiter self;
	int error;

	self.item = item;
	self.moved = false;
	kloom__happens_before(&self.waiter);
	error = kloom__wait_in(kloom__chan_side(chan, sending), kloom__lock_of(chan), &self.waiter,
			       on, caller, deadline);
	kloom__unlock(kloom__lock_of(chan), caller);
	kloom__happens_after(&self.waiter);
	if (self.moved)
		return 0;
	return error ? kloom__die_if_killed(error) : -EPIPE;
}

int kloom_chan_send(struct kloom_chan *chan, const void *item, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__waiter *receiver = NULL;
	int error = kloom__may_wait(caller);

	if (error)
		return error;
	if (!chan || (!item && chan->item_size))
		return -EINVAL;

	kloom__lock(kloom__lock_of(chan), caller);
	if (chan->closed)
		error = closed_error(chan);
	else if ((receiver = kloom__waiter_claim(&chan->receivers)))
		move_item(chan, serve(receiver), item, chan->head, receiver);
	else if (chan->count < chan->capacity)
		push_item(chan, item, NULL);
	else
		return await_peer(chan, true, (void *)item, caller, deadline);
	kloom__unlock_and_wake(kloom__lock_of(chan), caller, receiver);
	return error;
}

int kloom_chan_recv(struct kloom_chan *chan, void *item, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__waiter *sender;
	int error = kloom__may_wait(caller);

	if (error)
		return error;
	if (!chan)
		return -EINVAL;

	kloom__lock(kloom__lock_of(chan), caller);
	sender = kloom__waiter_claim(&chan->senders);
	if (chan->count) {
		pop_item(chan, item);
		if (sender)
			push_item(chan, serve(sender), sender);
	} else if (sender) {
		move_item(chan, item, serve(sender), 0, sender);
	} else if (chan->closed) {
		error = closed_error(chan);
	} else {
		return await_peer(chan, false, item, caller, deadline);
	}
	kloom__unlock_and_wake(kloom__lock_of(chan), caller, sender);
	return error;
}

bool kloom__chan_ready(struct kloom_chan *chan, bool sending, const struct kloom__wait *own)
{
	const struct kloom__list *peers = kloom__chan_side(chan, !sending);

	if (chan->closed || (sending ? chan->count < chan->capacity : chan->count > 0))
		return true;
	for (struct kloom__link *link = peers->first; link; link = kloom__list_next(peers, link)) {
		struct kloom__wait *wait = kloom__container(link, struct kloom__waiter, link)->wait;

		if (wait != own && atomic_load(&wait->outcome) == KLOOM__PENDING &&
		    !kloom__pending(wait->task))
			return true;
	}
	return false;
}

int kloom_chan_count(struct kloom_chan *chan)
{
	struct kloom__task *caller = kloom__caller();
	int result = kloom__may_use(chan, caller);

	if (result)
		return result;
	kloom__lock(kloom__lock_of(chan), caller);
	result = chan->count;
	kloom__unlock(kloom__lock_of(chan), caller);
	return result;
}

int kloom_chan_close(struct kloom_chan *chan)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_use(chan, caller);

	if (error)
		return error;
	kloom__lock(kloom__lock_of(chan), caller);
	error = chan->closed ? -EPIPE : 0;
	kloom__happens_before(&chan->closed);
	chan->closed = true;
	kloom__list_splice(&chan->receivers, &chan->senders);
	kloom__unlock_and_wake_all(kloom__lock_of(chan), caller, &chan->receivers);
	return error;
}

/* SPDX-License-Identifier: MIT */
/* Channels: first-in, first-out queues of items of one size. Any thread. */
#ifndef KLOOM_CHAN_API_H
#define KLOOM_CHAN_API_H

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

struct kloom_chan;

/*
 * With capacity 0 a send waits for its receive. With item_size 0 items carry nothing, and may be
 * NULL. -EINVAL: the capacity is above INT_MAX. -ENOMEM.
 */
KLOOM_API int kloom_chan_new(struct kloom_chan **chan, size_t item_size, size_t capacity);

/* Waits. The item is sent if and only if this gives 0. -EPIPE: closed. */
KLOOM_WAIT_API int kloom_chan_send(struct kloom_chan *chan, const void *item, int64_t deadline);

/* Waits. If item is NULL, the received item is dropped. -EPIPE: closed and empty. */
KLOOM_WAIT_API int kloom_chan_recv(struct kloom_chan *chan, void *item, int64_t deadline);

/* How many items are in the buffer. */
KLOOM_API int kloom_chan_count(struct kloom_chan *chan);

/* Gives -EPIPE to all who wait. -EPIPE: closed already. */
KLOOM_API int kloom_chan_close(struct kloom_chan *chan);

/* Call this only once every other call on the channel has returned. chan may be NULL. */
KLOOM_API void kloom_chan_free(struct kloom_chan *chan);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_CHAN_API_H */

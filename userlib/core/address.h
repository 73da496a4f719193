/* SPDX-License-Identifier: MIT */
/* A futex for tasks, for locks whose memory has no room for a list, or is not ours to lay out. */
#ifndef KLOOM_ADDRESS_H
#define KLOOM_ADDRESS_H

#include "userlib/base/record.h"

/* Forgets the sleepers of a parent process. */
void kloom__addresses_init(void);

/* Besides the back end's flags: its waker may know nothing of tasks, so it looks now and then. */
#define KLOOM__WAIT_AND_LOOK (1U << 29)

/*
 * For a task, with the back end's flags. 0 once it is woken with one of the bits. -EAGAIN if the
 * word is not as expected, or the wait's error.
 */
int kloom__address_wait(const atomic_uint *word, unsigned int expected, uint32_t bits,
			int64_t deadline, uint32_t flags);

/* False if nobody sleeps there who could have missed what the caller has written. */
bool kloom__address_may_be_awaited(const atomic_uint *word);

/* In the order of their arrival. Gives how many. It does not touch the word. */
int kloom__address_wake(const atomic_uint *word, int most, uint32_t bits);

/* Has so many sleep on another word. Gives how many. */
int kloom__address_move(const atomic_uint *word, int most, const atomic_uint *other);

#endif /* KLOOM_ADDRESS_H */

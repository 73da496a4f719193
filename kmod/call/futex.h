/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_FUTEX_H
#define _KLOOM_FUTEX_H

#include <linux/mutex.h> /* which the next one needs, and does not include */
#include <linux/futex.h>

#include "call/call.h"

#define KLOOM_FUTEX_HASH_BITS 10

struct kloom_futex_bucket {
	spinlock_t lock; /* to lock two buckets, take the one at the lower address first */
	struct list_head waiters;
	atomic_t nr_stalled; /* waiters that have is_stalled set, and whose first key hashed here */
};

/* One process's waits on words in its private memory. Tasks and threads wait here alike. */
struct kloom_futexes {
	bool has_upcalls; /* some waiters may be native pthreads */
	/*
	 * Linux's own table may have waiters of this process, so wakes that are left over are
	 * passed on to Linux.
	 */
	bool linux_has_waiters;
	struct kloom_futex_bucket buckets[1 << KLOOM_FUTEX_HASH_BITS];
};

struct kloom_futexes *kloom_futexes_new(void);

static inline int kloom_futex_command(const struct kloom_call *call)
{
	return (int)call->args[1] & FUTEX_CMD_MASK;
}

static inline bool kloom_futex_waits_for_wake(const struct kloom_call *call)
{
	int command = kloom_futex_command(call);

	return call->nr == __NR_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

static inline bool kloom_futex_only_wakes(const struct kloom_call *call)
{
	int command = kloom_futex_command(call);

	return call->nr != __NR_futex || command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET;
}

/* Whether the word is a lock that has its owner's id in it. */
static inline bool kloom_futex_has_owner(const struct kloom_call *call)
{
	int command = kloom_futex_command(call);

	return call->nr == __NR_futex &&
	       (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
		command == FUTEX_TRYLOCK_PI || command == FUTEX_UNLOCK_PI);
}

/*
 * These two are for the probe, and do not sleep. The first returns KLOOM_MUST_WAIT if the call may
 * wake several waiters, which is left to kloom_futex_wake() in task work.
 */
long kloom_futex_wake_at_once(struct kloom_futexes *futexes, const struct kloom_call *call);
bool kloom_futex_is_served(struct kloom_futexes *futexes, const struct kloom_call *call);

long kloom_futex_wake(struct kloom_futexes *futexes, struct kloom_call *call);
void kloom_futex_wake_joiner(struct kloom_futexes *futexes, const void __user *word);

bool kloom_word_is_private(const void __user *word);
int kloom_word_exchange(u32 __user *word, u32 old, u32 new);

#endif /* _KLOOM_FUTEX_H */

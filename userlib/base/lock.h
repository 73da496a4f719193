/* SPDX-License-Identifier: MIT */
/*
 * The inner lock: a spin lock for the library's own short critical sections.
 *
 * A task that holds an inner lock is not preempted. If it were, every task that then wanted the
 * lock would spin and end up with a thread of its own. Never wait while holding an inner lock.
 */
#ifndef KLOOM_LOCK_H
#define KLOOM_LOCK_H

#include "thread.h"

#define KLOOM__OBJECT_LOCK_BITS 10

extern struct kloom__padded_lock {
	struct kloom__lock lock;
	/* Tasks that hold a read lock which hashes here: see core/loan.h. */
	struct kloom__list readers;
} __attribute__((aligned(64))) kloom__object_locks[1 << KLOOM__OBJECT_LOCK_BITS]
	__attribute__((visibility("hidden")));

static inline uint32_t kloom__hash(uint64_t key, unsigned int bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/*
 * The inner lock that guards a channel, a mutex or the like. It cannot be part of the object: a
 * woken waiter takes the lock once more, and by then the user may have freed the object. Different
 * objects may hash to the same lock, so never hold two of these locks at once.
 */
static inline struct kloom__lock *kloom__lock_of(const void *object)
{
	return &kloom__object_locks[kloom__hash((uintptr_t)object, KLOOM__OBJECT_LOCK_BITS)].lock;
}

void kloom__lock_contended(struct kloom__lock *lock, struct kloom__task *caller);

/*
 * Carries out a preemption that was deferred because the caller held an inner lock. A back end that
 * defers preemptions sets this pointer when it opens.
 */
extern void (*kloom__preempt_now)(struct kloom__task *caller) __attribute__((visibility("hidden")));

static inline void kloom__allow_preemption(struct kloom__task *caller)
{
	if (!--caller->locks_held && __builtin_expect(caller->preemption_deferred, 0))
		kloom__preempt_now(caller);
}

static inline void kloom__lock(struct kloom__lock *lock, struct kloom__task *caller)
{
	caller->locks_held++;
	if (__builtin_expect(atomic_exchange_explicit(&lock->held, 1, memory_order_acquire), 0))
		kloom__lock_contended(lock, caller);
}

static inline void kloom__unlock(struct kloom__lock *lock, struct kloom__task *caller)
{
	atomic_store_explicit(&lock->held, 0, memory_order_release);
	kloom__allow_preemption(caller);
}

#endif /* KLOOM_LOCK_H */

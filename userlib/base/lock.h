/* SPDX-License-Identifier: MIT */
/*
 * The lock of the library's own short sections. Its holder is not preempted, for every task that
 * then wanted the lock would take a thread. Never wait while holding one.
 */
#ifndef KLOOM_LOCK_H
#define KLOOM_LOCK_H

#include "thread.h"

#define KLOOM__OBJECT_LOCK_BITS 10

extern struct kloom__padded_lock {
	struct kloom__lock lock;
	struct kloom__list sharers; /* see core/loan.h */
} __attribute__((aligned(64))) kloom__object_locks[1 << KLOOM__OBJECT_LOCK_BITS]
	__attribute__((visibility("hidden")));

static inline uint32_t kloom__hash(uint64_t key, unsigned int bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/*
 * The lock for an object that its user may free while waiters are still on their way out. They take
 * it once more, so it cannot be part of the object. Objects share these, so never hold two.
 */
static inline struct kloom__lock *kloom__lock_of(const void *object)
{
	return &kloom__object_locks[kloom__hash((uintptr_t)object, KLOOM__OBJECT_LOCK_BITS)].lock;
}

void kloom__lock_contended(struct kloom__lock *lock, struct kloom__task *caller);

/* Carries out a preemption that was put off. A back end that puts any off sets this first. */
extern void (*kloom__preempt_now)(struct kloom__task *caller) __attribute__((visibility("hidden")));

static inline void kloom__allow_preemption(struct kloom__task *caller)
{
	if (!--caller->locks_held && __builtin_expect(caller->preemption_put_off, 0))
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

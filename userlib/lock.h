/* SPDX-License-Identifier: MIT */
/*
 * The lock of the library's own short sections. Its holder is not preempted, for every task that
 * then wanted the lock would take a thread. Never wait while holding one.
 */
#ifndef KLOOM_LOCK_H
#define KLOOM_LOCK_H

#include "task.h"

void kloom__lock_contended(struct kloom__lock *lock, struct kloom__task *caller);
void kloom__preempt_now(struct kloom__task *caller);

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

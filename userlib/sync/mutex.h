/* SPDX-License-Identifier: MIT */
/* What a struct kloom_mutex holds. */
#ifndef KLOOM_MUTEX_H
#define KLOOM_MUTEX_H

#include "userlib/core/wait.h"

/*
 * Only the owner uses stride and countdown. The other fields are under kloom__lock_of() the mutex.
 */
struct __attribute__((may_alias)) kloom__mutex {
	_Atomic uint64_t owner; /* an id, or 0; KLOOM__MUTEX_CONTENDED is set under the lock */
	struct kloom__list waiters;
	/* The last hand-over, and the last reading of the clock, in microseconds. */
	_Atomic uint32_t handed_at, looked_at;
	uint8_t stride; /* unlocks between two readings of the clock; 0 if no waiter needs them */
	uint8_t countdown; /* unlocks until the next reading */
	uint8_t heaviest; /* the class of the heaviest waiter */
	bool lent; /* the owner has a loan to repay */
};

_Static_assert(sizeof(struct kloom__mutex) <= sizeof(struct kloom_mutex), "the public size");
_Static_assert(offsetof(struct kloom__mutex, owner) == 0, "tools read it there");

/* Set while a cooperative runtime runs, whose order of tasks must not depend on the clock. */
extern atomic_bool kloom__mutex_order_is_strict __attribute__((visibility("hidden")));

static inline bool kloom__mutex_is_owner(struct kloom_mutex *mutex, const struct kloom__task *task)
{
	uint64_t owner =
		atomic_load_explicit(&((struct kloom__mutex *)mutex)->owner, memory_order_relaxed);

	return (owner & ~KLOOM__MUTEX_CONTENDED) == task->id;
}

/* Locks with no deadline, even in a cancelled task. Only a kill ends the wait. */
void kloom__mutex_relock(struct kloom_mutex *mutex, struct kloom__task *caller);

#endif /* KLOOM_MUTEX_H */

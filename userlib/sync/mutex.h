/* SPDX-License-Identifier: MIT */
/* What a struct kloom_mutex holds. */
#ifndef KLOOM_MUTEX_H
#define KLOOM_MUTEX_H

#include "userlib/core/wait.h"

/* No id has this bit. It is set under the lock, and sends the owner's unlock there too. */
#define KLOOM__MUTEX_CONTENDED (1ULL << 63)

struct __attribute__((may_alias)) kloom__mutex {
	_Atomic uint64_t owner; /* an id, or 0 */
	struct kloom__lock lock;
	struct kloom__list waiters;
};

_Static_assert(sizeof(struct kloom__mutex) <= sizeof(struct kloom_mutex), "the public size");

static inline bool kloom__mutex_is_owner(struct kloom_mutex *mutex, const struct kloom__task *task)
{
	uint64_t owner =
		atomic_load_explicit(&((struct kloom__mutex *)mutex)->owner, memory_order_relaxed);

	return (owner & ~KLOOM__MUTEX_CONTENDED) == task->id;
}

/* Locks with no deadline and whatever a cancel says. Only a kill ends the wait. */
void kloom__mutex_relock(struct kloom_mutex *mutex, struct kloom__task *caller);

#endif /* KLOOM_MUTEX_H */

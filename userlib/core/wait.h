/* SPDX-License-Identifier: MIT */
/*
 * Waiting for another task or thread. Joins, channels, locks and select are all made of this.
 *
 * A wait is one sleep of one caller. A waiter is its entry in one object's list, so a select has
 * one wait and several waiters. To wait, add a waiter to each object's list under that object's
 * lock, block, and then take each lock again to remove the waiters. To end a wait, claim a waiter
 * and do its work under the object's lock, and then wake it.
 *
 * The outcome of a wait is set only once, by compare-and-exchange. That decides between claims, the
 * deadline and a cancel. A waiter that has been taken off its list no longer touches the object.
 */
#ifndef KLOOM_WAIT_H
#define KLOOM_WAIT_H

#include <limits.h>

#include "end.h"
#include "userlib/backend/backend.h"
#include "userlib/base/check.h"
#include "userlib/base/lock.h"
#include "userlib/base/race.h"

/* An outcome is one of these, a negative errno, or the index of the waiter that was claimed. */
#define KLOOM__PENDING INT_MIN
#define KLOOM__FDS_READY INT_MAX

struct kloom__wait {
	atomic_int outcome;
	uint32_t flags; /* for the back end */
	struct kloom__task *task;
};

struct kloom__waiter {
	struct kloom__link link;
	struct kloom__wait *wait;
	int index;
};

/* Whom to wake. Unlike the waiter, it stays safe to use after the object's lock is dropped. */
typedef uint64_t kloom__wakee;

#define KLOOM__WAKEE_FUTEX (1ULL << 63)

static inline void kloom__wait_init(struct kloom__wait *wait, struct kloom__task *caller)
{
	atomic_init(&wait->outcome, KLOOM__PENDING);
	wait->flags = KLOOM__WAIT_WAKE;
	wait->task = caller;
}

static inline bool kloom__wait_set_outcome(struct kloom__wait *wait, int outcome)
{
	int pending = KLOOM__PENDING;

	return atomic_compare_exchange_strong(&wait->outcome, &pending, outcome);
}

static inline void kloom__waiter_add(struct kloom__list *list, struct kloom__waiter *waiter,
				     struct kloom__wait *wait, int index)
{
	waiter->wait = wait;
	waiter->index = index;
	kloom__list_append(list, &waiter->link);
}

/*
 * Removes waiters from the list until it finds one whose wait is still pending, and sets that
 * wait's outcome. NULL if there is none. A task that has been cancelled or killed is passed over,
 * or it could be handed a lock that it never uses.
 */
static inline struct kloom__waiter *kloom__waiter_claim(struct kloom__list *list)
{
	while (list->first) {
		struct kloom__waiter *waiter =
			kloom__container(list->first, struct kloom__waiter, link);
		const struct kloom__task *task = waiter->wait->task;

		kloom__list_remove(&waiter->link);
		if (!kloom__pending(task) && kloom__wait_set_outcome(waiter->wait, waiter->index))
			return waiter;
	}
	return NULL;
}

static inline kloom__wakee kloom__wakee_of(const struct kloom__waiter *waiter)
{
	const struct kloom__wait *wait = waiter->wait;

	if (kloom__is_plain(wait->task))
		return KLOOM__WAKEE_FUTEX | (uintptr_t)&wait->outcome;
	return wait->task->id;
}

/* Never waits or changes thread, so it may be called under a lock. */
void kloom__wake(kloom__wakee wakee);

/*
 * Blocks until the wait has an outcome, and gives it. The errors include -ETIME, -ECANCELED and
 * -EOWNERDEAD. Pass the last on to kloom__die_if_killed(). Only a task may pass descriptors.
 */
int kloom__wait_block(struct kloom__wait *wait, struct pollfd *fds, unsigned int nr_fds,
		      int64_t deadline);

/* Makes the value for a record's waits_on, which tools read. The kind is one of KLOOM__ON_*. */
static inline const void *kloom__on(const void *object, uint64_t kind)
{
	return (const void *)((uintptr_t)object + kind);
}

/*
 * A whole wait on one list. The list's lock is held before and after, and dropped meanwhile. Gives
 * 0 if the waiter was claimed.
 */
static inline int kloom__wait_in(struct kloom__list *list, struct kloom__lock *lock,
				 struct kloom__waiter *waiter, const void *on,
				 struct kloom__task *caller, int64_t deadline)
{
	struct kloom__wait wait;
	int outcome;

	if (deadline <= 0)
		return -ETIME;
	kloom__wait_init(&wait, caller);
	kloom__waiter_add(list, waiter, &wait, 0);
	kloom__unlock(lock, caller);
	caller->waits_on = on;
	outcome = kloom__wait_block(&wait, NULL, 0, deadline);
	caller->waits_on = NULL;
	kloom__lock(lock, caller);
	kloom__list_remove(&waiter->link);
	return outcome;
}

/* Drops the lock, and then wakes the waiter that was claimed under it, unless that is NULL. */
static inline void kloom__unlock_and_wake(struct kloom__lock *lock, struct kloom__task *caller,
					  const struct kloom__waiter *claimed)
{
	kloom__wakee wakee = claimed ? kloom__wakee_of(claimed) : 0;

	kloom__unlock(lock, caller);
	if (claimed)
		kloom__wake(wakee);
}

/*
 * Drops the lock, wakes every waiter in the list, and gives how many. The list is emptied before
 * the first wake, since a woken task may free the object. For ThreadSanitizer, the address of each
 * waiter is a key.
 */
int kloom__unlock_and_wake_all(struct kloom__lock *lock, struct kloom__task *caller,
			       struct kloom__list *list);

#endif /* KLOOM_WAIT_H */

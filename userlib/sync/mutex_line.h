/* SPDX-License-Identifier: MIT */
/* A mutex's owner and its line of waiters, for mutex.c and mutex_loan.c alone. */
#ifndef KLOOM_MUTEX_LINE_H
#define KLOOM_MUTEX_LINE_H

#include "mutex.h"

struct waiter {
	struct kloom__waiter waiter;
	struct kloom__wait wait;
	bool owns;
};

static inline bool change_owner(struct kloom__mutex *mutex, uint64_t from, uint64_t to)
{
	return atomic_compare_exchange_strong(&mutex->owner, &from, to);
}

static inline struct waiter *waiter_at(struct kloom__link *link)
{
	return link ? kloom__container(link, struct waiter, waiter.link) : NULL;
}

static inline void give(struct waiter *next_owner)
{
	next_owner->owns = true;
	kloom__list_remove(&next_owner->waiter.link);
}

/*
 * If the mutex is free, takes it for the task and gives true. Otherwise marks it as contended.
 * Needs the inner lock.
 */
static inline bool take_or_mark(struct kloom__mutex *mutex, const struct kloom__task *task)
{
	uint64_t owner;

	do {
		owner = atomic_load(&mutex->owner);
	} while (!change_owner(mutex, owner, owner ? owner | KLOOM__MUTEX_CONTENDED : task->id));
	return !owner;
}

#endif /* KLOOM_MUTEX_LINE_H */

/* SPDX-License-Identifier: MIT */
/* Lending the class of a mutex's heaviest waiter to its owner. */
#ifndef KLOOM_MUTEX_LOAN_H
#define KLOOM_MUTEX_LOAN_H

#include "mutex.h"
#include "userlib/core/loan.h"

/*
 * These two need the mutex's inner lock. The first gives the owner's record, as kloom__lend() does.
 */
static inline struct kloom__task *kloom__mutex_lend(struct kloom__mutex *mutex)
{
	return kloom__lend(mutex->owner & ~KLOOM__MUTEX_CONTENDED, mutex->heaviest, &mutex->lent);
}

static inline void kloom__mutex_note_class(struct kloom__mutex *mutex, unsigned int class)
{
	if (kloom__is_heavier(class, mutex->heaviest))
		mutex->heaviest = class;
}

/*
 * Passes an owner's class on to the owner of the mutex that it waits for, and so on. Call it with
 * no inner lock held.
 */
void kloom__mutex_lend_along_chain(struct kloom__task *owner, struct kloom__task *caller);

#endif /* KLOOM_MUTEX_LOAN_H */

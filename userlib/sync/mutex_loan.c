// SPDX-License-Identifier: MIT
/* Lending along a chain of owners, each of which waits for the next one's mutex. */
#include "mutex_line.h"
#include "mutex_loan.h"

/* A deadlock makes a chain endless. */
#define MAX_CHAIN 16

/*
 * A waiter of this mutex has become heavier, so lend its class to the owner. If the mutex is free,
 * the first waiter, which has been woken, is made the owner.
 */
static struct kloom__task *pass_loan_on(struct kloom__mutex *mutex, unsigned int class)
{
	struct waiter *first = waiter_at(mutex->waiters.first);

	if (!first)
		return NULL;
	kloom__mutex_note_class(mutex, class);
	if (take_or_mark(mutex, first->wait.task)) {
		give(first);
		atomic_fetch_or(&mutex->owner, KLOOM__MUTEX_CONTENDED);
	}
	return kloom__mutex_lend(mutex);
}

/*
 * A mutex cannot be freed while a task waits for it. waits_on changes under that mutex's inner
 * lock, so it is checked again there before the mutex is touched.
 */
void kloom__mutex_lend_along_chain(struct kloom__task *owner, struct kloom__task *caller)
{
	for (int i = 0; owner && i < MAX_CHAIN; i++) {
		const char *on = __atomic_load_n(&owner->waits_on, __ATOMIC_SEQ_CST);
		struct kloom__mutex *mutex;

		if (((uintptr_t)on & KLOOM__ON_MASK) != KLOOM__ON_MUTEX)
			return;
		mutex = (struct kloom__mutex *)(on - KLOOM__ON_MUTEX);
		kloom__lock(kloom__lock_of(mutex), caller);
		owner = owner->waits_on == on ? pass_loan_on(mutex, owner->class) : NULL;
		kloom__unlock(kloom__lock_of(mutex), caller);
	}
}

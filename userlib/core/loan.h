/* SPDX-License-Identifier: MIT */
/*
 * Priority inheritance. A task that holds a lock borrows the class of a heavier task that waits for
 * the lock. It keeps the heaviest class that it has borrowed until it has repaid all its loans.
 */
#ifndef KLOOM_LOAN_H
#define KLOOM_LOAN_H

#include "class.h"

/*
 * Lends a class to the holder of a lock. Needs kloom__lock_of() that lock. *lent is a field of the
 * lock, and is set if there is now a loan to repay. A holder that is queued gets a short turn at
 * once, whatever its class.
 *
 * Gives the holder's record if it is a live task, and otherwise NULL. The record may be used only
 * inside kloom__runtime_enter().
 */
struct kloom__task *kloom__lend(kloom_task_t holder, unsigned int class, bool *lent);

/*
 * The class of the heaviest waiter in the list. The caller knows that none is heavier than at_most.
 */
unsigned int kloom__heaviest_waiter(const struct kloom__list *waiters, unsigned int at_most);

/*
 * Repays one loan. Call this after waking the next holder, since the caller may lose the CPU here.
 */
void kloom__repay(struct kloom__task *caller);

/*
 * A read-write lock has no room to list all its readers, so they are listed beside its inner lock.
 * A task is listed for one lock at a time. These three calls need kloom__lock_of() the object.
 */
void kloom__reader_add(const void *object, struct kloom__task *caller);
void kloom__lend_to_readers(const void *object, unsigned int class);

/* True if there is a loan to repay. */
bool kloom__reader_remove(struct kloom__task *task);

/* For a task that ends while it is listed as a reader. */
void kloom__reader_abandon(struct kloom__task *task);

#endif /* KLOOM_LOAN_H */

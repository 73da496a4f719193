/* SPDX-License-Identifier: MIT */
/*
 * A task that holds a lock borrows the class of a heavier one that waits for it, and keeps the
 * heaviest that it has borrowed until it has repaid all its loans.
 */
#ifndef KLOOM_LOAN_H
#define KLOOM_LOAN_H

#include "class.h"

/*
 * Under kloom__lock_of() a lock that holder has. *lent is the lock's, and says that there is a loan
 * to repay. A holder that has stalled is hurried, whatever its class. Gives its record, if it is a
 * live task, which is of use only inside kloom__runtime_enter().
 */
struct kloom__task *kloom__lend(kloom_task_t holder, unsigned int class, bool *lent);

/* The class of the heaviest in a list of waiters, which is known to be no heavier than at_most. */
unsigned int kloom__heaviest_waiter(const struct kloom__list *waiters, unsigned int at_most);

/* Best done after waking the next holder, since the caller may lose the CPU by it. */
void kloom__repay(struct kloom__task *caller);

/*
 * A lock with many holders does not know them, so they are listed by its address. A task is listed
 * for one lock at a time. These three need kloom__lock_of() the object.
 */
void kloom__share_begin(const void *object, struct kloom__task *caller);
void kloom__lend_to_sharers(const void *object, unsigned int class);

/* Whether there is a loan to repay. */
bool kloom__share_end(struct kloom__task *task);

/* For a task that ends while it is listed. */
void kloom__share_abandon(struct kloom__task *task);

#endif /* KLOOM_LOAN_H */

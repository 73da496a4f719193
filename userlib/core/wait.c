// SPDX-License-Identifier: MIT
/* Tasks wait in the back end, and plain threads on a futex. */
#include "gate.h"
#include "userlib/base/futex.h"
#include "wait.h"

/*
 * The wait may be over by now. The wake is then spurious, which both tasks and plain threads
 * tolerate.
 */
void kloom__wake(kloom__wakee wakee)
{
	if (wakee & KLOOM__WAKEE_FUTEX) {
		kloom__futex_wake((void *)(wakee & ~KLOOM__WAKEE_FUTEX));
	} else if (kloom__runtime_enter()) {
		kloom__backend->wake(wakee);
		kloom__runtime_leave();
	}
}

/* The lock is dropped for each wake, so that the caller can be preempted. */
int kloom__unlock_and_wake_all(struct kloom__lock *lock, struct kloom__task *caller,
			       struct kloom__list *list)
{
	struct kloom__list leaving = { 0 };

	kloom__list_splice(&leaving, list);
	for (int woken = 0;; kloom__lock(lock, caller)) {
		const struct kloom__waiter *waiter = kloom__waiter_claim(&leaving);
		bool more = leaving.first;

		if (waiter)
			kloom__happens_before(waiter);
		kloom__unlock_and_wake(lock, caller, waiter);
		woken += !!waiter;
		if (!more)
			return woken;
	}
}

/* Not inlined, since that would make the frame larger for tasks too. */
static __attribute__((noinline)) int sleep_on_futex(struct kloom__wait *wait, int64_t deadline)
{
	return kloom__futex_wait(&wait->outcome, KLOOM__PENDING, deadline);
}

int kloom__wait_block(struct kloom__wait *wait, struct pollfd *fds, unsigned int nr_fds,
		      int64_t deadline)
{
	const struct kloom__task *task = wait->task;
	int outcome;

	while ((outcome = atomic_load(&wait->outcome)) == KLOOM__PENDING) {
		int result;

		if (!kloom__is_plain(task))
			result = kloom__suspend(task, wait->flags, fds, nr_fds, deadline);
		else
			result = nr_fds ? -EPERM : sleep_on_futex(wait, deadline);
		if (result)
			kloom__wait_set_outcome(wait, result > 0 ? KLOOM__FDS_READY : result);
	}
	return outcome;
}

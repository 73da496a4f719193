// SPDX-License-Identifier: MIT
/* The two events that wake a joiner: the task ends, or another caller joins or detaches it. */
#include "handle.h"
#include "slot.h"
#include "wait.h"

/*
 * With but_one, one joiner is not woken and its id is the result. The request that ends the task
 * wakes that joiner, which saves a kernel entry.
 */
static inline kloom_task_t wake_joiners(struct kloom__task *task, bool but_one)
{
	const struct kloom__waiter *waiter;
	kloom_task_t left_out = 0;

	while ((waiter = kloom__waiter_claim(&task->joiners))) {
		kloom__wakee wakee = kloom__wakee_of(waiter);

		if (but_one && !left_out && !(wakee & KLOOM__WAKEE_FUTEX))
			left_out = wakee;
		else
			kloom__wake(wakee);
	}
	return left_out;
}

/*
 * Records are reused, so ThreadSanitizer must forget the end of the previous task in this record,
 * and any cancel of this task.
 */
static __attribute__((cold, noinline)) void declare_end(const struct kloom__task *task)
{
	kloom__forget_order(&task->state);
	kloom__forget_order(&task->joiners);
	kloom__happens_before(&task->joiners);
}

kloom_task_t kloom__announce_end(struct kloom__task *task)
{
	struct kloom__task *caller = kloom__caller();
	kloom_task_t joiner;

	if (kloom__races_are_checked())
		declare_end(task);
	kloom__lock(&task->lock, caller);
	atomic_fetch_or(&task->state, KLOOM__ENDED);
	joiner = wake_joiners(task, true);
	kloom__unlock(&task->lock, caller);
	return joiner;
}

void kloom__end_handle(struct kloom__task *task)
{
	atomic_fetch_xor(&task->state, KLOOM__JOINABLE | KLOOM__REVOKED);
	if (task->joiners.first)
		wake_joiners(task, false);
}

int kloom__revoke(struct kloom__task *task, kloom_task_t id)
{
	struct kloom__task *caller = kloom__caller();
	bool joinable;

	kloom__lock(&task->lock, caller);
	joinable = kloom__task_joinable(task, id);
	if (joinable)
		kloom__end_handle(task);
	kloom__unlock(&task->lock, caller);
	if (!joinable)
		return -ESRCH;
	kloom__slot_put(task);
	return 0;
}

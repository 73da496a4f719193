// SPDX-License-Identifier: MIT
/* Handles: join and detach. */
#include "gate.h"
#include "handle.h"
#include "slot.h"
#include "wait.h"

/* The one that is left out is woken by the ioctl that ends the task, which saves a kernel entry. */
static kloom_task_t wake_joiners(struct kloom__task *task, bool but_one)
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

kloom_task_t kloom__announce_end(struct kloom__task *task)
{
	struct kloom__task *caller = kloom__caller();
	kloom_task_t joiner;

	kloom__lock(&task->lock, caller);
	atomic_fetch_or(&task->state, KLOOM__ENDED);
	joiner = wake_joiners(task, true);
	kloom__unlock(&task->lock, caller);
	return joiner;
}

/* Under the lock. The caller then drops the handle's reference. */
static void end_handle(struct kloom__task *task)
{
	atomic_fetch_xor(&task->state, KLOOM__JOINABLE | KLOOM__REVOKED);
	wake_joiners(task, false);
}

int kloom__revoke(struct kloom__task *task, kloom_task_t id)
{
	struct kloom__task *caller = kloom__caller();
	bool joinable;

	kloom__lock(&task->lock, caller);
	joinable = kloom__task_joinable(task, id);
	if (joinable)
		end_handle(task);
	kloom__unlock(&task->lock, caller);
	if (!joinable)
		return -ESRCH;
	kloom__slot_put(task);
	return 0;
}

int kloom_detach(kloom_task_t id)
{
	struct kloom__task *task;
	int error;

	if (!kloom__runtime_enter())
		return kloom__no_runtime();
	task = kloom__task_find(id);
	error = task ? kloom__revoke(task, id) : -ESRCH;
	kloom__runtime_leave();
	return error;
}

/* Under the lock, which it drops meanwhile. 0 once the task has ended and the handle is good. */
static int await_end(struct kloom__task *task, kloom_task_t id, struct kloom__task *caller,
		     int64_t deadline)
{
	while (kloom__task_joinable(task, id)) {
		struct kloom__waiter waiter;
		int outcome;

		if (kloom__flags(task) & KLOOM__ENDED)
			return 0;
		outcome = kloom__wait_in(&task->joiners, &task->lock, &waiter,
					 kloom__on(task, KLOOM__ON_TASK), caller, deadline);
		if (outcome < 0)
			return outcome;
	}
	return -ESRCH;
}

static int join(struct kloom__task *task, kloom_task_t id, struct kloom__task *caller,
		void **result, int64_t deadline)
{
	int error;

	kloom__lock(&task->lock, caller);
	error = await_end(task, id, caller, deadline);
	if (!error)
		end_handle(task);
	kloom__unlock(&task->lock, caller);
	if (error)
		return (int)kloom__heed_kill(error);

	if (kloom__flags(task) & KLOOM__DIED)
		error = -EOWNERDEAD;
	else if (result)
		*result = task->value;
	kloom__slot_put(task);
	return error;
}

int kloom_join(kloom_task_t id, void **result, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller(), *task;
	int error = kloom__may_wait(caller);

	if (error)
		return error;
	if (!kloom__runtime_enter())
		return kloom__no_runtime();
	task = kloom__task_find(id);
	if (!task)
		error = -ESRCH;
	else if (id == caller->id)
		error = -EDEADLK;
	else
		error = join(task, id, caller, result, deadline);
	kloom__runtime_leave();
	return error;
}

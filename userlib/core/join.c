// SPDX-License-Identifier: MIT
/* Join and detach. */
#include "end.h"
#include "gate.h"
#include "handle.h"
#include "slot.h"
#include "wait.h"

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

/*
 * Needs task->lock, and drops it while it waits. Gives 0 once the task has ended, if the handle is
 * still valid.
 */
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
		kloom__end_handle(task);
	kloom__unlock(&task->lock, caller);
	if (error)
		return (int)kloom__die_if_killed(error);

	kloom__after_end(task);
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

// SPDX-License-Identifier: MIT
/*
 * Cancel and kill. Each sets a flag in the record, which the task checks when it begins a wait.
 * Each also tells the back end, which ends a wait that has begun.
 */
#include "cancel.h"
#include "gate.h"
#include "slot.h"
#include "userlib/backend/backend.h"
#include "userlib/base/race.h"

/*
 * A task that was spawned detached never had a handle to lose, so its id is valid for as long as it
 * runs.
 */
static bool is_reachable(uint64_t state)
{
	return (state & KLOOM__JOINABLE) || !(state & (KLOOM__REVOKED | KLOOM__ENDED));
}

static int interrupt(kloom_task_t id, uint32_t flag, bool needs_handle)
{
	struct kloom__task *task = kloom__task_find(id);
	uint64_t state;

	if (!task)
		return -ESRCH;
	state = atomic_load(&task->state);
	do {
		if (((state ^ id) & ~KLOOM__SLOT_MASK) || (needs_handle && !is_reachable(state)))
			return -ESRCH;
		if (!(state & KLOOM__ENDED))
			kloom__happens_before(&task->state);
	} while (!atomic_compare_exchange_weak(&task->state, &state, state | flag));

	/*
	 * The back end does not know a task that has ended or has yet to begin, but neither of
	 * those is waiting.
	 */
	if (!(state & KLOOM__ENDED))
		kloom__backend->interrupt(id, flag);
	return 0;
}

int kloom__task_interrupt(kloom_task_t id, uint32_t flag)
{
	return interrupt(id, flag, false);
}

static int interrupt_by_handle(kloom_task_t id, uint32_t flag)
{
	int error;

	if (!kloom__runtime_enter())
		return kloom__no_runtime();
	error = interrupt(id, flag, id != kloom_self());
	kloom__runtime_leave();
	return error;
}

int kloom_cancel(kloom_task_t task)
{
	return interrupt_by_handle(task, KLOOM__CANCELLED);
}

int kloom_kill(kloom_task_t task)
{
	return interrupt_by_handle(task, KLOOM__KILLED);
}

bool kloom_cancelled(void)
{
	const struct kloom__task *task = kloom__current();

	if (!task || !(kloom__flags(task) & KLOOM__CANCELLED))
		return false;
	kloom__happens_after(&task->state);
	return true;
}

void kloom_shield(void)
{
	struct kloom__task *task = kloom__current();

	if (task && !task->shields++)
		task->interruptible &= ~KLOOM__CANCELLED;
}

/* If not even a kill interrupts the task, it is running its hooks, and those stay shielded. */
void kloom_unshield(void)
{
	struct kloom__task *task = kloom__current();

	if (task && task->shields && !--task->shields && (task->interruptible & KLOOM__KILLED))
		task->interruptible |= KLOOM__CANCELLED;
}

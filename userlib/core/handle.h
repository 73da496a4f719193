/* SPDX-License-Identifier: MIT */
/* A task's handle. */
#ifndef KLOOM_HANDLE_H
#define KLOOM_HANDLE_H

#include "userlib/base/race.h"
#include "userlib/base/record.h"

/* Whether the record still belongs to that id, and state & flags equals wanted. */
static inline bool kloom__task_is(const struct kloom__task *task, kloom_task_t id, uint32_t flags,
				  uint32_t wanted)
{
	uint64_t state = atomic_load(&task->state);

	return !((state ^ id) & ~KLOOM__SLOT_MASK) && (state & flags) == wanted;
}

/* Whether id is a live handle to this record. Stable under task->lock. */
static inline bool kloom__task_joinable(const struct kloom__task *task, kloom_task_t id)
{
	return kloom__task_is(task, id, KLOOM__JOINABLE, KLOOM__JOINABLE);
}

/*
 * Orders the caller after the task's end. For a caller that has seen that end through a valid
 * handle.
 */
static inline void kloom__after_end(const struct kloom__task *task)
{
	kloom__happens_after(&task->joiners);
}

/* Marks the task as ended and wakes its joiners, except one task. Gives that task's id, or 0. */
kloom_task_t kloom__announce_end(struct kloom__task *task);

/* Makes the handle invalid. Needs task->lock. The caller then drops the handle's reference. */
void kloom__end_handle(struct kloom__task *task);

/* Makes the handle id invalid, and drops its reference. -ESRCH if it was not a valid handle. */
int kloom__revoke(struct kloom__task *task, kloom_task_t id);

#endif /* KLOOM_HANDLE_H */

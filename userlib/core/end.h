/* SPDX-License-Identifier: MIT */
/* A task's end, and the checks by which a kill or a cancel reaches a call that waits. */
#ifndef KLOOM_END_H
#define KLOOM_END_H

#include "userlib/base/thread.h"

/* Ends the calling task as killed. The caller holds no lock and is in no list of waiters. */
_Noreturn void kloom__die(void);

int kloom__interruption(struct kloom__task *task);

/* Opens every call that may wait: 0, -ECANCELED or -EPERM. A killed task does not return. */
static inline int kloom__may_wait(struct kloom__task *task)
{
	return __builtin_expect(kloom__pending(task), 0) ? kloom__interruption(task) : 0;
}

/* As kloom__may_wait(), for the calls that only a task may make. */
static inline int kloom__task_may_wait(struct kloom__task *task)
{
	return task ? kloom__may_wait(task) : -EPERM;
}

/* Closes every call that waited, once it has tidied up: -EOWNERDEAD from a wait means a kill. */
static inline long kloom__die_if_killed(long result)
{
	if (__builtin_expect(result == -EOWNERDEAD, 0))
		kloom__die();
	return result;
}

static inline void kloom__hook_push(struct kloom__task *task, struct kloom__hook *hook)
{
	hook->next = task->hooks;
	task->hooks = hook;
}

/* Upcalls: see backend.h. */
_Noreturn void kloom__task_main(void);
void kloom__task_abandon(struct kloom__task *task);

#endif /* KLOOM_END_H */

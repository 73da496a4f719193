/* SPDX-License-Identifier: MIT */
/* A task's end, and the checks by which a kill or a cancel reaches a call that waits. */
#ifndef KLOOM_END_H
#define KLOOM_END_H

#include "userlib/base/thread.h"

/* Ends the calling task as killed. The caller holds no lock and is in no list of waiters. */
_Noreturn void kloom__die(void);

int kloom__interruption(struct kloom__task *task);

/* Begins every call that may wait. Gives 0, -ECANCELED or -EPERM. A killed task does not return. */
static inline int kloom__may_wait(struct kloom__task *task)
{
	return __builtin_expect(kloom__pending(task), 0) ? kloom__interruption(task) : 0;
}

/* As kloom__may_wait(), for the calls that only a task may make. */
static inline int kloom__task_may_wait(struct kloom__task *task)
{
	return task ? kloom__may_wait(task) : -EPERM;
}

/*
 * The flags that end a wait for a mutex or a read-write lock. With no deadline a cancel is not among
 * them, since the clean-up that follows a cancel needs its locks.
 */
static inline uint32_t kloom__ends_lock_wait(const struct kloom__task *task, int64_t deadline)
{
	return task->interruptible & ~(deadline == KLOOM_NEVER ? KLOOM__CANCELLED : 0);
}

/* As kloom__may_wait(), for a wait for a mutex or a read-write lock. */
static inline int kloom__may_wait_for_lock(struct kloom__task *task, int64_t deadline)
{
	if (__builtin_expect(!kloom__pending(task), 1))
		return 0;
	return kloom__flags(task) & kloom__ends_lock_wait(task, deadline) ?
		       kloom__interruption(task) :
		       0;
}

/* Ends every call that waited, once it has tidied up. -EOWNERDEAD from a wait means a kill. */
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

/* Only the task itself may call this, or its spawner before it has started. */
static inline struct kloom__hook *kloom__hook_find(const struct kloom__task *task,
						   void (*run)(struct kloom__hook *hook,
							       struct kloom__task *task))
{
	struct kloom__hook *hook = task->hooks;

	while (hook && hook->run != run)
		hook = hook->next;
	return hook;
}

/*
 * A special hook for a task that is spawned detached. It is pushed first, so it runs last. It gives
 * the id of a task to wake, or 0. The request that ends this task carries that wake, as it would
 * the wake of a joiner.
 */
struct kloom__last_hook {
	struct kloom__hook hook; /* is zeroed: a NULL function marks the last hook */
	kloom_task_t (*run)(struct kloom__last_hook *last_hook, struct kloom__task *task);
};

/* NULL if the caller has no such hook. */
static inline struct kloom__last_hook *kloom__last_hook_of(const struct kloom__task *caller)
{
	struct kloom__hook *hook = kloom__hook_find(caller, NULL);

	return hook ? kloom__container(hook, struct kloom__last_hook, hook) : NULL;
}

/* Callbacks: see backend.h. */
_Noreturn void kloom__task_main(void);
_Noreturn void kloom__end(void *result);
void kloom__task_abandon(struct kloom__task *task);

#endif /* KLOOM_END_H */

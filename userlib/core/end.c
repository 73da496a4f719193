// SPDX-License-Identifier: MIT
/* A task runs its function and ends: by returning, by a kill, or because its thread exits. */
#include <stdlib.h>

#include "end.h"
#include "handle.h"
#include "loan.h"
#include "userlib/backend/backend.h"
#include "userlib/base/race.h"

static void run_hooks_but_last(struct kloom__task *task)
{
	while (task->hooks && task->hooks->run) {
		struct kloom__hook *hook = task->hooks;

		task->hooks = hook->next;
		hook->run(hook, task);
	}
}

/* Gives a task to wake, or 0. */
static kloom_task_t run_hooks(struct kloom__task *task)
{
	struct kloom__last_hook *last_hook;

	run_hooks_but_last(task);
	if (task->read_lock)
		kloom__reader_abandon(task);
	last_hook = kloom__last_hook_of(task);
	task->hooks = NULL;
	return last_hook ? last_hook->run(last_hook, task) : 0;
}

/* Gives a task to wake, or 0. */
static inline kloom_task_t finish_task(struct kloom__task *task, void *result)
{
	kloom_task_t waiter = 0;

	task->interruptible = KLOOM__FORKED;
	if (task->hooks || task->read_lock)
		waiter = run_hooks(task);
	task->value = result;
	if (task->binds)
		kloom__backend->release_thread();
	return kloom__announce_end(task) ?: waiter;
}

__attribute__((always_inline)) static inline _Noreturn void end(struct kloom__task *task,
								void *result)
{
	kloom_task_t waiter;

	/*
	 * In the child of a fork this task is the only thread, so its end is the end of the
	 * process.
	 */
	if (kloom__flags(task) & KLOOM__FORKED)
		exit(0);

	/* The hooks come first, since they may use the thread-locals that glibc is about to destroy. */
	if (task->ends_as_pthread) {
		task->interruptible = KLOOM__FORKED;
		run_hooks_but_last(task);
		kloom__backend->end_pthread(task, result);
	}
	waiter = finish_task(task, result);
	kloom__backend->exit(task, waiter);

	/* The back end returns only in the child of a fork that bypassed libc's handlers. */
	_Exit(127);
}

_Noreturn void kloom__end(void *result)
{
	end(kloom__current(), result);
}

_Noreturn void kloom__die(void)
{
	struct kloom__task *task = kloom__current();

	atomic_fetch_or(&task->state, KLOOM__DIED);
	end(task, NULL);
}

/* The back end has ended the task already, so its hooks run as a plain thread's code. */
void kloom__task_abandon(struct kloom__task *task)
{
	kloom_task_t waiter;

	atomic_fetch_or(&task->state, KLOOM__DIED);
	waiter = finish_task(task, NULL);
	if (waiter)
		kloom__backend->wake(waiter);
}

_Noreturn void kloom__task_main(void)
{
	struct kloom__task *task = kloom__current();

	/* Forces a frame record, so that a backtrace by frame pointers reaches the task's entry. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	/* The back end may not have heard of a kill that came before the spawn. */
	if (kloom__flags(task) & KLOOM__KILLED)
		kloom__die();
	end(task, task->fn(task->value));
}

int kloom__interruption(struct kloom__task *task)
{
	uint32_t flags = kloom__pending(task);

	if (flags & KLOOM__FORKED)
		return -EPERM;
	if (flags & KLOOM__KILLED)
		kloom__die();
	kloom__happens_after(&task->state);
	return -ECANCELED;
}

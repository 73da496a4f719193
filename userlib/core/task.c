// SPDX-License-Identifier: MIT
/* A task's life: spawn, yield and end. */
#include <stdlib.h>
#include <string.h>

#include "gate.h"
#include "handle.h"
#include "slot.h"
#include "userlib/backend/device/manager.h"
#include "userlib/backend/device/sanitizer.h"
#include "userlib/backend/device/sys.h"
#include "userlib/base/thread.h"

static const struct kloom_attr default_attr;

/* Not in line, so that no caller keeps the thread-local's address across a switch. */
__attribute__((noinline)) static void replace_ended_task(struct kloom__task *task)
{
	struct kloom__task *previous = kloom__thread.ended;

	kloom__thread.ended = task;
	if (previous) {
		kloom__stack_put(&previous->stack);
		kloom__slot_put(previous);
	}
}

void kloom__task_reap(void)
{
	replace_ended_task(NULL);
}

static void run_hooks(struct kloom__task *task)
{
	task->heeds = KLOOM__FORKED;
	while (task->hooks) {
		struct kloom__hook *hook = task->hooks;

		task->hooks = hook->next;
		hook->run(hook, task);
	}
}

static _Noreturn void end(struct kloom__task *task)
{
	kloom_task_t joiner;

	/* In the child of a fork this task is all there is, as the last thread would be. */
	if (kloom__flags(task) & KLOOM__FORKED)
		exit(0);

	run_hooks(task);
	if (task->binds)
		kloom__manager_unbind();
	joiner = kloom__announce_end(task);
	replace_ended_task(task);
	kloom__switch(joiner, KLOOM_IOC_EXIT);

	/* This is a fork that libc did not hear of. */
	_Exit(127);
}

_Noreturn void kloom__die(void)
{
	struct kloom__task *task = kloom__current();

	atomic_fetch_or(&task->state, KLOOM__DIED);
	end(task);
}

/* The module has ended the task already, so its hooks run as a plain thread's code. */
void kloom__task_abandon(struct kloom__task *task)
{
	kloom_task_t joiner;

	atomic_fetch_or(&task->state, KLOOM__DIED);
	run_hooks(task);
	if (task->binds)
		kloom__manager_unbind();
	joiner = kloom__announce_end(task);
	if (joiner)
		kloom__request(KLOOM_IOC_WAKE, joiner);
	replace_ended_task(task);
}

/* Called by the stub only. */
_Noreturn void kloom__task_main(void);

_Noreturn void kloom__task_main(void)
{
	struct kloom__task *task = kloom__current();

	/* Makes a frame record, so that those who follow frame pointers end at the task's entry. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	if (kloom__sanitized)
		kloom__sanitizer_enter(task);
	if (task->binds)
		kloom__request(KLOOM_IOC_BIND, 1);
	/* The module may not have heard of a kill that came before the spawn. */
	if (kloom__flags(task) & KLOOM__KILLED)
		kloom__die();
	task->value = task->fn(task->value);
	end(task);
}

static bool attr_is_valid(const struct kloom_attr *attr)
{
	return !(attr->flags & ~(KLOOM_EAGER | KLOOM_BOUND)) &&
	       attr->stack_size <= KLOOM__STACK_MAX &&
	       kloom__all_zero(attr->reserved, sizeof(attr->reserved));
}

static void fill_in(struct kloom__task *task, bool joinable, const struct kloom_attr *attr)
{
	task->heeds = KLOOM__CANCELLED | KLOOM__KILLED | KLOOM__FORKED;
	task->shields = 0;
	task->binds = !!(attr->flags & KLOOM_BOUND);
	task->hooks = NULL;
	task->belongings = NULL;
	task->group = NULL;
	task->waits_on = NULL;
	task->name[0] = '\0';
	if (attr->name)
		strncat(task->name, attr->name, KLOOM_NAME_MAX);
	atomic_store_explicit(&task->references, 1 + joinable, memory_order_relaxed);
	atomic_store_explicit(&task->state,
			      (task->id & ~KLOOM_SLOT_MASK) | (joinable ? KLOOM__JOINABLE : 0),
			      memory_order_release);
}

int kloom__task_new(struct kloom__task **created, bool joinable, const struct kloom_attr *attr,
		    kloom_fn fn, void *arg)
{
	struct kloom__stack stack;
	struct kloom__task *task;
	int error;

	if (!fn || (attr && !attr_is_valid(attr)))
		return -EINVAL;
	attr = attr ?: &default_attr;

	kloom__task_reap();
	error = kloom__stack_get(&stack, attr->stack_size);
	if (error)
		return error;
	error = attr->flags & KLOOM_BOUND ? kloom__manager_bind() : 0;
	if (error)
		goto put_stack;
	error = kloom__slot_get(&task);
	if (error)
		goto unbind;

	task->stack = stack;
	task->fn = fn;
	task->value = arg;
	fill_in(task, joinable, attr);
	*created = task;
	return 0;

unbind:
	if (attr->flags & KLOOM_BOUND)
		kloom__manager_unbind();
put_stack:
	kloom__stack_put(&stack);
	return error;
}

static void discard(struct kloom__task *task)
{
	if (task->binds)
		kloom__manager_unbind();
	kloom__stack_put(&task->stack);
	kloom__revoke(task, task->id);
	atomic_fetch_or(&task->state, KLOOM__ENDED);
	kloom__slot_put(task);
}

/* perf's copy of a stack lacks the last word, and on arm64 the last 64 bytes as well. */
#define STACK_HEADROOM 80

int kloom__task_start(struct kloom__task *task, const struct kloom_attr *attr)
{
	struct kloom__frame *frame = (struct kloom__frame *)(task->stack.top - STACK_HEADROOM) - 1;
	struct kloom_ioc_spawn spawn = {
		.id = task->id,
		.sp = (uintptr_t)frame,
		.cookie = (uintptr_t)task,
		.name = (uintptr_t)task->name,
	};
	int error;

	*frame = (struct kloom__frame){ .task = task, .resume = kloom__task_entry };
	kloom__frame_inherit_floating_point(frame);
	task->sp = frame;
	if (kloom__sanitized)
		kloom__sanitizer_set_aside(task);

	/* A plain thread has no executor to lend, so there an eager spawn is an ordinary one. */
	if (attr && (attr->flags & KLOOM_EAGER) && kloom__current()) {
		spawn.flags = KLOOM_SPAWN_EAGER;
		error = (int)kloom__switch((uintptr_t)&spawn, KLOOM_IOC_SPAWN);
	} else {
		error = kloom__request(KLOOM_IOC_SPAWN, (uintptr_t)&spawn);
	}
	if (error)
		discard(task);
	return error == -ESHUTDOWN ? -EPERM : error;
}

int kloom_spawn(kloom_task_t *handle, const struct kloom_attr *attr, kloom_fn fn, void *arg)
{
	struct kloom__task *task;
	int error;

	if (!kloom__runtime_enter())
		return -EPERM;
	error = kloom__task_new(&task, handle, attr, fn, arg);
	if (!error) {
		if (handle)
			*handle = task->id;
		error = kloom__task_start(task, attr);
	}
	kloom__runtime_leave();
	return error;
}

kloom_task_t kloom_self(void)
{
	const struct kloom__task *task = kloom__current();

	return task && !(kloom__flags(task) & KLOOM__FORKED) ? task->id : 0;
}

int kloom_yield(void)
{
	if (kloom__task_may_wait(kloom__current()) == -EPERM)
		return -EPERM;
	return (int)kloom__switch(0, KLOOM_IOC_YIELD);
}

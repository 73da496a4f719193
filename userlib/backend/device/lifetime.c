// SPDX-License-Identifier: MIT
/* A task's stack, its first frame and its last switch. */
#include "carrier.h"
#include "glibc.h"
#include "husks.h"
#include "lifetime.h"
#include "stub.h"
#include "switch.h"
#include "sys.h"

/* perf's copy of a stack lacks the last word, and on arm64 the last 64 bytes as well. */
#define STACK_HEADROOM 80

/* The stack of the task that ended here last is free by now, and likely still in the cache. */
static inline void reap_last_task(void)
{
	const struct kloom__task *caller = kloom__current();

	if (caller && caller->carrier->ended)
		kloom__carrier_replace_ended(caller->carrier, NULL);
}

struct kloom__task *kloom__device_take_ended(size_t stack_size)
{
	const struct kloom__task *caller = kloom__current();
	struct kloom__task *ended = caller ? caller->carrier->ended : NULL;

	if (!ended || ended->references != 1 || !kloom__stack_suits(&ended->stack, stack_size))
		return NULL;
	caller->carrier->ended = NULL;
	return ended;
}

int kloom__device_get_stack(struct kloom__stack *stack, size_t size)
{
	reap_last_task();
	return kloom__stack_get(stack, size);
}

int kloom__device_get_own_stack(struct kloom__stack *stack, size_t size)
{
	int error = kloom__glibc_check();

	if (error)
		return error;
	kloom__glibc_wrap_setxid();
	kloom__switch_expect_own_tls();
	reap_last_task();
	return kloom__husks_get(stack, size);
}

int kloom__device_spawn(struct kloom__task *task, uint32_t family, bool eager)
{
	struct kloom__frame *frame = (struct kloom__frame *)(task->stack.top - STACK_HEADROOM) - 1;
	struct kloom_ioc_spawn spawn = {
		.id = task->id,
		.sp = (uintptr_t)frame,
		.cookie = (uintptr_t)task,
		.name = (uintptr_t)task->name,
		.class_id = task->own_class,
		.family = family,
	};
	int error;

	*frame = (struct kloom__frame){ .task = task, .resume = kloom__task_entry };
	kloom__frame_inherit_floating_point(frame);
	task->sp = frame;
	if (kloom__sanitized)
		kloom__sanitizer_set_aside(task);

	if (eager) {
		spawn.flags = KLOOM_SPAWN_EAGER;
		error = (int)kloom__switch((uintptr_t)&spawn, KLOOM_IOC_SPAWN);
	} else {
		error = kloom__request(KLOOM_IOC_SPAWN, (uintptr_t)&spawn);
	}
	return error == -ESHUTDOWN ? -EPERM : error;
}

void kloom__device_exit(struct kloom__task *task, kloom_task_t joiner)
{
	kloom__carrier_replace_ended(task->carrier, task);
	kloom__switch(joiner, KLOOM_IOC_EXIT);
}

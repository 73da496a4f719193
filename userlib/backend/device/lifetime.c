// SPDX-License-Identifier: MIT
/* Starts and ends a task: its first frame, and its last switch. */
#include "lifetime.h"
#include "userlib/backend/device/carrier/carrier.h"
#include "userlib/backend/device/carrier/entry.h"
#include "userlib/backend/device/carrier/stack.h"
#include "userlib/backend/device/carrier/switch.h"
#include "userlib/backend/device/carrier/sys.h"
#include "userlib/backend/device/pthread/intercept.h"
#include "userlib/backend/device/pthread/own_tls.h"
#include "userlib/backend/device/pthread/upcall.h"

/*
 * Room above the first frame. perf's copy of a stack lacks the last word, and on arm64 the last 64
 * bytes as well.
 */
#define STACK_HEADROOM 80

static bool runs_cooperatively;

void kloom__lifetimes_init(bool is_cooperative)
{
	runs_cooperatively = is_cooperative;
}

/*
 * The task that ended last on this carrier has left its stack, which is likely still in the CPU's
 * cache.
 */
struct kloom__task *kloom__device_take_ended(size_t stack_size, bool has_own_tls)
{
	struct kloom__task *ended = kloom__carrier_take_ended(kloom__current());

	if (!ended)
		return NULL;
	if (ended->references != 1 || !kloom__stack_suits(&ended->stack, stack_size, has_own_tls)) {
		kloom__carrier_reap(ended);
		return NULL;
	}
	if (ended->is_pthread)
		kloom__pthread_join(ended);
	return ended;
}

static inline int spawn_with_frame(struct kloom__task *task, struct kloom_ioc_spawn *spawn)
{
	struct kloom__frame *frame = (struct kloom__frame *)(task->stack.top - STACK_HEADROOM) - 1;

	*frame = (struct kloom__frame){ .task = task, .resume = kloom__task_entry };
	kloom__frame_inherit_floating_point(frame);
	task->sp = frame;
	spawn->sp = (uintptr_t)frame;
	if (kloom__sanitized)
		kloom__sanitizer_set_aside(task);
	return spawn->flags & KLOOM_SPAWN_EAGER ?
		       (int)kloom__switch((uintptr_t)spawn, KLOOM_IOC_SPAWN) :
		       kloom__request(KLOOM_IOC_SPAWN, (uintptr_t)spawn);
}

/* When the task begins, it takes a new carrier's thread for its own. */
static int spawn_for_thread(struct kloom__task *task, struct kloom_ioc_spawn *spawn)
{
	*kloom__first_mask_of(task) = kloom__mask_for_child();
	return spawn_with_frame(task, spawn);
}

/*
 * A robust lock that another process shares needs the id of a real thread. libkloom-posix arranges
 * that when the lock is used. Without it, a program asks for a real thread with KLOOM_BOUND.
 */
static __attribute__((noinline)) int spawn_with_own_tls(struct kloom__task *task,
							struct kloom_ioc_spawn *spawn,
							unsigned int flags)
{
	int error;

	if (!kloom__calls_are_intercepted() || (flags & KLOOM_BOUND && !kloom__has_posix_library))
		return spawn_for_thread(task, spawn);
	task->is_pthread = task->ends_as_pthread = true;
	spawn->flags |= KLOOM_SPAWN_PTHREAD;
	if (runs_cooperatively && !(flags & KLOOM_OWN_TLS && kloom__has_posix_library))
		spawn->flags |= KLOOM_SPAWN_BLOCKS;
	error = kloom__pthread_spawn(task, spawn);
	if (!error && flags & KLOOM_EAGER)
		kloom__switch(0, KLOOM_IOC_START);
	return error;
}

int kloom__device_spawn(struct kloom__task *task, uint32_t family, unsigned int flags)
{
	struct kloom_ioc_spawn spawn = {
		.id = task->id,
		.cookie = (uintptr_t)task,
		.flags = flags & KLOOM_EAGER ? KLOOM_SPAWN_EAGER : 0,
		.name = (uintptr_t)task->name,
		.class_id = task->own_class,
		.family = family,
	};
	int error = task->has_own_tls ? spawn_with_own_tls(task, &spawn, flags) :
					spawn_with_frame(task, &spawn);

	return error == -ESHUTDOWN ? -EPERM : error;
}

void kloom__device_exit(struct kloom__task *task, kloom_task_t joiner)
{
	kloom__carrier_replace_ended(task->carrier, task);
	kloom__switch(joiner, KLOOM_IOC_EXIT);
}

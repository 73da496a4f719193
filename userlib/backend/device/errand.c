// SPDX-License-Identifier: MIT
/*
 * libc's waits in a task that is a pthread. The module has caught the system call and holds its
 * registers. The task waits here as it would for anything, and the module then returns from the call.
 */
#include "bell.h"
#include "errand.h"
#include "switch.h"
#include "sys.h"

const int *kloom__bell;
bool kloom__has_layer;

/*
 * Not in a coroutine, in a handler that has its own stack, or in one that has interrupted a switch.
 * Nor under one of the library's locks.
 */
static bool may_switch(const struct kloom__task *task)
{
	return !task->locks_held && !kloom__thread.is_switching &&
	       !(kloom__flags(task) & KLOOM__ENDED) &&
	       (uintptr_t)task->stack.top - (uintptr_t)__builtin_frame_address(0) <
		       task->stack.size;
}

/* 0 has the module look again, for a signal too. Most errors have the call block its thread. */
static long await_event(bool may_fail)
{
	struct kloom__task *task = kloom__current();
	struct kloom__wait_args args = { .deadline = KLOOM_NEVER, .flags = KLOOM_WAIT_CALL };
	long result = -ECANCELED;

	if (!may_switch(task))
		return -EBUSY;
	if (may_fail && kloom__has_layer)
		args.flags |= kloom__wait_flags(task);
	/* The module has not heard of what came before the spawn. */
	if (!(kloom__flags(task) & args.flags & (KLOOM__CANCELLED | KLOOM__KILLED)))
		result = kloom__switch_wait(&args);
	if (result != -ECANCELED && result != -EOWNERDEAD)
		return result == -EINTR ? 0 : result;

	/* libc may hold a lock, so a kill too only has the call fail. The task ends later, as killed. */
	if (kloom__pending(task) & KLOOM__KILLED)
		atomic_fetch_or(&task->state, KLOOM__DIED);
	return -ECANCELED;
}

/* The ring comes back only if the call has to wait on, or if the module has no record of it. */
void kloom__errand_run(uint32_t token, bool may_fail)
{
	while (kloom__ring(kloom__bell, KLOOM_RING_RESUME, token, await_event(may_fail)) == -EAGAIN)
		;
	kloom__upcalls->die();
	__builtin_unreachable();
}

// SPDX-License-Identifier: MIT
/*
 * libc's waits in a task that is a pthread. The module has caught the system call and holds its
 * registers. The task waits here as it would for anything, and the module then returns from the call.
 * A preemption comes here in the same way.
 */
#include "doorbell.h"
#include "upcall.h"
#include "preempt.h"
#include "switch.h"
#include "sys.h"

const int *kloom__doorbell;
bool kloom__has_layer;

/* 0 has the module look again, for a signal too. Most errors have the call block its thread. */
static long await_event(bool may_fail)
{
	struct kloom__task *task = kloom__current();
	struct kloom__wait_args args = { .deadline = KLOOM_NEVER, .flags = KLOOM_WAIT_CALL };
	long result = -ECANCELED;

	if (!kloom__may_change_thread(task))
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

static long take_turn(unsigned int kind)
{
	struct kloom__task *task = kloom__current();

	if (kind != KLOOM_UPCALL_PREEMPTED && kind != KLOOM_UPCALL_YIELDS)
		return await_event(kind == KLOOM_UPCALL_MAY_FAIL);
	if (kind == KLOOM_UPCALL_YIELDS)
		return kloom__may_change_thread(task) ? kloom__switch_yield() : 0;
	if (task->locks_held)
		task->preemption_put_off = true;
	else
		kloom__preempt_overdue(task);
	return 0;
}

/* The ring comes back only if the call has to wait on, or if the module has no record of it. */
void kloom__upcall_run(uint32_t token, unsigned int kind)
{
	while (kloom__ring_doorbell(kloom__doorbell, KLOOM_DOORBELL_RESUME, token,
				    take_turn(kind)) == -EAGAIN)
		;
	kloom__callbacks->die();
	__builtin_unreachable();
}

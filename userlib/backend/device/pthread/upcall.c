// SPDX-License-Identifier: MIT
/*
 * Upcalls: how a default task waits inside libc. The module has intercepted a system call that
 * would block, has saved the task's registers, and has sent the task here. The task waits as it
 * does in any call of kloom's. Then it asks the module to resume, and the module finishes the
 * system call. A preemption and sched_yield() come here in the same way.
 */
#include "doorbell.h"
#include "upcall.h"
#include "userlib/backend/device/carrier/preempt.h"
#include "userlib/backend/device/carrier/switch.h"
#include "userlib/backend/device/carrier/sys.h"

const int *kloom__doorbell;
bool kloom__has_posix_library;

/*
 * The result goes to the module. With 0 it tries the call again, and looks for a signal. With most
 * errors it lets the call block its thread.
 */
static long await_event(bool may_fail)
{
	struct kloom__task *task = kloom__current();
	struct kloom__wait_args args = { .deadline = KLOOM_NEVER, .flags = KLOOM_WAIT_CALL };
	long result = -ECANCELED;

	if (!kloom__may_change_thread(task))
		return -EBUSY;
	if (may_fail && kloom__has_posix_library)
		args.flags |= kloom__wait_flags(task);
	/* The module does not know of a cancel or a kill that came before the spawn. */
	if (!(kloom__flags(task) & args.flags & (KLOOM__CANCELLED | KLOOM__KILLED)))
		result = kloom__switch_wait(&args);
	if (result != -ECANCELED && result != -EOWNERDEAD)
		return result == -EINTR ? 0 : result;

	/*
	 * libc may hold a lock here, so even a kill only makes the call fail. The task ends later,
	 * and counts as killed.
	 */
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
		task->preemption_deferred = true;
	else
		kloom__run_deferred_preemption(task);
	return 0;
}

/*
 * The request to resume returns only if the call has to wait again, or if the module does not know
 * the token.
 */
void kloom__upcall_run(uint32_t token, unsigned int kind)
{
	while (kloom__ring_doorbell(kloom__doorbell, KLOOM_DOORBELL_RESUME, token,
				    take_turn(kind)) == -EAGAIN)
		;
	kloom__callbacks->die();
	__builtin_unreachable();
}

// SPDX-License-Identifier: MIT
/*
 * The task's side of preemption. A default task is queued as at a yield, and gives up its thread.
 * Any other task keeps its thread, which sleeps until the task's next turn.
 */
#include "kill.h"
#include "preempt.h"
#include "switch.h"
#include "sys.h"
#include "userlib/backend/alarm.h"
#include "userlib/base/cpus.h"

/*
 * The caller must have other signals blocked: a handler that jumped away would leave the task
 * queued.
 */
static void wait_for_executor(void)
{
	struct kloom__task *task = kloom__current();
	int result;

	if (task)
		atomic_store_explicit(&task->needs_turn, true, memory_order_relaxed);
	while ((result = kloom__request(KLOOM_IOC_PREEMPT, 0)) == -EINTR || result > 0)
		if (result > 0)
			kloom__cpus_pin(result - KLOOM_RUN_MOVED);
	if (task)
		atomic_store_explicit(&task->needs_turn, false, memory_order_relaxed);
}

/*
 * Only a default task may, and only on its own stack: not in a coroutine, or in a handler with a
 * stack of its own. It may not in a handler that interrupted a switch, under an inner lock, during
 * a fork or an alarm, or once it has ended.
 */
bool kloom__may_change_thread(const struct kloom__task *caller)
{
	return kloom__thread.stack_top && !caller->locks_held && !kloom__thread.is_switching &&
	       !kloom__thread.keeps_thread && !(kloom__flags(caller) & KLOOM__ENDED) &&
	       (uintptr_t)caller->stack.top - (uintptr_t)__builtin_frame_address(0) <
		       caller->stack.size;
}

void kloom__run_deferred_preemption(struct kloom__task *caller)
{
	sigset_t others, mask;

	caller->preemption_deferred = false;
	/*
	 * To make a thread, the manager needs the locks that glibc holds while it makes or joins a
	 * pthread. So a task that may hold them keeps its thread, and needs no rescuer.
	 */
	if (kloom__may_change_thread(caller) && !kloom__thread.birth && !kloom__thread.is_joining) {
		atomic_store_explicit(&caller->needs_turn, true, memory_order_relaxed);
		kloom__switch(0, KLOOM_IOC_GIVE_WAY);
		atomic_store_explicit(&caller->needs_turn, false, memory_order_relaxed);
		return;
	}
	kloom__asynchronous_signals(&others);
	kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, &others, &mask, KLOOM__SIGSET_SIZE);
	wait_for_executor();
	kloom__syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, KLOOM__SIGSET_SIZE);
}

static bool preempt_if_asked(const siginfo_t *info, void *context)
{
	struct kloom__task *task = kloom__current();

	if (info->si_code != SI_KERNEL || info->si_errno != KLOOM_PREEMPT_MARK)
		return kloom__handle_alarm(info, context);

	/*
	 * If the signal interrupted the stub, task may be the task that left. At worst the module
	 * has to signal again.
	 */
	if (task && task->locks_held) {
		task->preemption_deferred = true;
		return true;
	}
	wait_for_executor();
	if (task && (kloom__pending(task) & KLOOM__KILLED))
		kloom__kill_if_safe(task, context);
	return true;
}

static void handle_urgent(int number, siginfo_t *info, void *context)
{
	(void)number;
	if (!preempt_if_asked(info, context))
		kloom__handler_pass_on(&kloom__preempt_handler, info, context);
}

/*
 * SIGURG is blocked in its own handler. Otherwise, on a slow machine, each repeated request to
 * preempt would add a frame to the signal stack.
 */
struct kloom__handler kloom__preempt_handler = {
	.signal = SIGURG,
	.flags = SA_RESTART,
	.blocks_others = true,
	.handle = handle_urgent,
};

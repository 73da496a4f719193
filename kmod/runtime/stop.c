// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stops a task on its way back to user mode, from an interrupt or from any system call. The call is
 * over by then, so the task never sees EINTR. A task that is a pthread gets an upcall into the
 * library, which queues the task without its thread. Any other task gets the preemption signal, and
 * keeps its thread.
 */
#include <linux/module.h>
#include <linux/sched/signal.h>

#include "base/compat.h"
#include "runtime/stop.h"
#include "sched/preempt.h"
#include "sched/executor.h"

/*
 * Whether this task work is being run from get_signal(), where Linux may already have decided
 * whether to restart the system call. TIF_NOTIFY_RESUME is still set in that case, unlike on the
 * ordinary way out. For a traced thread, Linux runs the work before it makes any such decision.
 */
bool kloom_is_looking_for_signal(void)
{
	return test_thread_flag(TIF_NOTIFY_RESUME) && !current->ptrace;
}

/*
 * Whether the thread is about to restart a system call. That includes restart_syscall(), with which
 * a timed sleep goes on after the process was stopped, and which finds its state in the thread.
 */
static bool is_about_to_restart(struct pt_regs *regs)
{
	long result = syscall_get_return_value(current, regs);
	u32 instruction = 0;

	if (syscall_get_nr(current, regs) != -1 && kloom_asks_for_restart(result))
		return true;
	return kloom_next_syscall(regs) == __NR_restart_syscall &&
	       !copy_from_user(&instruction, (const void __user *)instruction_pointer(regs),
			       KLOOM_CALL_INSTRUCTION_SIZE) &&
	       instruction == KLOOM_CALL_INSTRUCTION;
}

/*
 * Whether the thread has no state of a system call left, so that its task could leave the thread.
 */
bool kloom_is_between_calls(void)
{
	struct pt_regs *regs = current_pt_regs();

	return !kloom_regs_in_call(regs) && !test_restore_sigmask() &&
	       current_cred() == current_real_cred() && !is_about_to_restart(regs);
}

static bool send_signal(int number)
{
	struct kernel_siginfo info;

	if (sigismember(&current->blocked, number))
		return false;
	clear_siginfo(&info);
	info.si_signo = number;
	info.si_code = SI_KERNEL;
	info.si_errno = KLOOM_PREEMPT_MARK;
	return !send_sig_info(number, &info, current);
}

/*
 * Whether the thread is just returning from a switch. Any task that is stopped there has to keep
 * its thread, and a better place to stop is only a few instructions away.
 */
static bool is_arriving(const struct kloom_carrier *carrier)
{
	return instruction_pointer(current_pt_regs()) == carrier->switch_ip;
}

/*
 * Returns whether the task has been sent on its way to stop. A killed task always gets the signal,
 * because only the signal's handler can tell whether the task may safely end at this instruction.
 */
static bool try_to_stop(struct kloom_carrier *carrier)
{
	struct kloom_runtime *runtime = carrier->runtime;

	if (!kloom_is_between_calls() || is_arriving(carrier))
		return false;
	if (carrier->identity && !(kloom_task_events(carrier->task) & KLOOM_EVENT_KILL)) {
		int error = runtime->send_to_library(carrier, KLOOM_UPCALL_PREEMPTED);

		if (!error || error == -EAGAIN)
			return !error;
	}
	return send_signal(runtime->preempt_signal);
}

static bool is_due(const struct kloom_carrier *carrier)
{
	return kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) && carrier->task &&
	       kloom_should_preempt(carrier);
}

/*
 * Other task work calls this when it is done, since it may have kept kloom_stop_task() from acting.
 */
void kloom_stop_if_due(struct kloom_carrier *carrier)
{
	if (unlikely(is_due(carrier)))
		try_to_stop(carrier);
}

void kloom_stop_task(struct callback_head *work)
{
	struct kloom_carrier *carrier = container_of(work, struct kloom_carrier, stop);
	bool is_ours;

	WRITE_ONCE(carrier->stop_is_queued, false);
	preempt_disable();
	is_ours = kloom_this_carrier() == carrier && carrier->runtime->mm == current->mm;
	preempt_enable();
	if (is_ours && is_due(carrier) && (kloom_is_looking_for_signal() || !try_to_stop(carrier)))
		kloom_kick_soon(carrier);
	kloom_carrier_put(carrier);
	module_put(THIS_MODULE);
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting a running carrier to stop. A nudge is an interrupt on its CPU. One that finds it in user
 * mode sends a signal, which is then delivered before any system call could be interrupted by it.
 * Nudges repeat until it stops, and if that takes long it loses the executor anyway.
 *
 * A nudge acts on whichever carrier it interrupts, so nothing here refers to one that may be gone.
 */
#include <linux/sched/signal.h>
#include <linux/unistd.h>
#include <asm/irq_regs.h>

#include "base/compat.h"
#include "sched/balance.h"
#include "sched/nudge.h"
#include "sched/poke.h"

#define GRACE (50 * NSEC_PER_USEC) /* to run without an executor */
#define FOR_NEXT_CALL (5 * NSEC_PER_USEC)
#define FIRST_RETRY (15 * NSEC_PER_USEC)
#define QUICK_RETRY (80 * NSEC_PER_USEC)
#define SLOW_RETRY NSEC_PER_MSEC
#define NUDGES_BEFORE_HAND_OFF 2
#define QUICK_NUDGES 64

/*
 * After a stop, a timed sleep goes on by way of user mode, and the return from a handler there would
 * make it fail. A loop may hold the same number, so this is believed only for a while.
 */
static bool may_be_restarting(const struct pt_regs *regs, unsigned int nudges)
{
	return kloom_next_syscall(regs) == __NR_restart_syscall && nudges < QUICK_NUDGES;
}

static bool send_signal_if_safe(int signal, unsigned int nudges)
{
	struct pt_regs *regs = get_irq_regs();
	struct kernel_siginfo info;

	if (!regs || !user_mode(regs) || may_be_restarting(regs, nudges))
		return false;
	clear_siginfo(&info);
	info.si_signo = signal;
	info.si_code = SI_KERNEL;
	info.si_errno = KLOOM_PREEMPT_MARK;
	return !send_sig_info(signal, &info, current);
}

/* The work runs at the next return to user mode. True if that is now. */
static bool ask_by_task_work(const struct kloom_carrier *carrier)
{
	struct pt_regs *regs = get_irq_regs();

	carrier->ask_to_stop();
	return regs && user_mode(regs);
}

/* After that no tick charges its task, so the nudges do. */
static void take_executor_from(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;
	bool held;

	raw_spin_lock(&executor->lock);
	held = executor->holder == carrier;
	if (held)
		kloom_executor_hand_off(executor);
	else
		kloom_charge_if_running(carrier);
	raw_spin_unlock(&executor->lock);
	if (held)
		kloom_seek_work(carrier->runtime);
}

/* A task that stopped in a call last time may be about to make another, which costs no thread. */
static bool waits_for_next_call(struct kloom_task *task)
{
	if (!task || !READ_ONCE(task->usage.stopped_in_call))
		return false;
	WRITE_ONCE(task->usage.stopped_in_call, false);
	kloom_poke_after(FOR_NEXT_CALL);
	return true;
}

static void ask_to_stop(struct kloom_carrier *carrier)
{
	unsigned int nudges = READ_ONCE(carrier->nudges);
	int signal = carrier->runtime->preempt_signal;
	bool masked = !carrier->ask_to_stop && sigismember(&current->blocked, signal);
	bool sent = carrier->ask_to_stop ? ask_by_task_work(carrier) :
					   !masked && send_signal_if_safe(signal, nudges);

	WRITE_ONCE(carrier->nudges, min(nudges + 1, (unsigned int)QUICK_NUDGES));
	if (nudges >= NUDGES_BEFORE_HAND_OFF)
		take_executor_from(carrier);

	/* glibc blocks all signals for a moment, as it makes or ends a pthread. */
	if (sent || (masked && nudges >= NUDGES_BEFORE_HAND_OFF) || nudges == QUICK_NUDGES)
		kloom_poke_after(SLOW_RETRY);
	else
		kloom_poke_after(nudges < NUDGES_BEFORE_HAND_OFF ? FIRST_RETRY << nudges : QUICK_RETRY);
}

/* On the holder's CPU: brings the tick here, so that it stops waking a CPU that may be idle. */
static void fetch_tick(struct kloom_executor *executor)
{
	raw_spin_lock(&executor->lock);
	WRITE_ONCE(executor->tick_elsewhere, false);
	if (executor->ticking)
		hrtimer_start(&executor->tick, hrtimer_get_expires(&executor->tick),
			      HRTIMER_MODE_ABS_PINNED);
	raw_spin_unlock(&executor->lock);
}

/* Only a timer's interrupt is sure to record the registers that it interrupted. */
enum hrtimer_restart kloom_nudge(struct hrtimer *timer)
{
	struct kloom_carrier *carrier = kloom_this_carrier();

	lockdep_assert_irqs_disabled();
	if (!carrier || !kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) ||
	    current->mm != carrier->runtime->mm)
		return HRTIMER_NORESTART;

	if (!kloom_must_stop(carrier)) {
		if (READ_ONCE(carrier->executor->tick_elsewhere))
			fetch_tick(carrier->executor);
	} else if (!waits_for_next_call(READ_ONCE(carrier->task))) {
		ask_to_stop(carrier);
	}
	return HRTIMER_NORESTART;
}

/* For a running carrier that has just got the CPU, and may have missed a nudge. */
void kloom_nudge_if_due(struct kloom_carrier *carrier)
{
	lockdep_assert_preemption_disabled();
	if (kloom_must_stop(carrier))
		kloom_poke_after(GRACE);
}

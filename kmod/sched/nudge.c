// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting a running carrier to stop. A nudge is an interrupt on its CPU. One that finds it in user
 * mode sends SIGURG, which is then delivered before any system call could be interrupted by it.
 * Nudges repeat until it stops, and if that takes long it loses the executor anyway.
 *
 * A nudge acts on whichever carrier it interrupts, so nothing here refers to one that may be gone.
 */
#include <linux/sched/signal.h>
#include <linux/smp.h>
#include <linux/unistd.h>
#include <asm/irq_regs.h>

#include "base/compat.h"
#include "sched/nudge.h"

#define GRACE (50 * NSEC_PER_USEC) /* to run without an executor */
#define FIRST_RETRY (15 * NSEC_PER_USEC)
#define QUICK_RETRY (80 * NSEC_PER_USEC)
#define SLOW_RETRY NSEC_PER_MSEC
#define NUDGES_BEFORE_HAND_OFF 2
#define QUICK_NUDGES 64

struct nudger {
	struct hrtimer timer;
	call_single_data_t call;
	atomic_t call_in_use;
};

static DEFINE_PER_CPU(struct nudger, nudgers);

static void nudge_after(ktime_t delay)
{
	hrtimer_start(&this_cpu_ptr(&nudgers)->timer, delay, HRTIMER_MODE_REL_PINNED);
}

/*
 * After a stop, a timed sleep goes on by way of user mode, and the return from a handler there would
 * make it fail. A loop may hold the same number, so this is believed only for a while.
 */
static bool may_be_restarting(const struct pt_regs *regs, unsigned int nudges)
{
	return kloom_next_syscall(regs) == __NR_restart_syscall && nudges < QUICK_NUDGES;
}

static bool send_signal_if_safe(unsigned int nudges)
{
	struct pt_regs *regs = get_irq_regs();
	struct kernel_siginfo info;

	if (!regs || !user_mode(regs) || may_be_restarting(regs, nudges))
		return false;
	clear_siginfo(&info);
	info.si_signo = SIGURG;
	info.si_code = SI_KERNEL;
	info.si_errno = KLOOM_PREEMPT_MARK;
	return !send_sig_info(SIGURG, &info, current);
}

static void take_executor_from(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;

	raw_spin_lock(&executor->lock);
	if (executor->holder == carrier)
		kloom_executor_hand_off(executor);
	raw_spin_unlock(&executor->lock);
	kloom_executors_seek_work(carrier->runtime);
}

static void ask_to_stop(struct kloom_carrier *carrier)
{
	unsigned int nudges = READ_ONCE(carrier->nudges);
	bool masked = sigismember(&current->blocked, SIGURG);
	bool sent = !masked && send_signal_if_safe(nudges);

	WRITE_ONCE(carrier->nudges, min(nudges + 1, (unsigned int)QUICK_NUDGES));
	if ((masked || nudges >= NUDGES_BEFORE_HAND_OFF) && kloom_holds_executor(carrier))
		take_executor_from(carrier);

	if (sent || masked || nudges == QUICK_NUDGES)
		nudge_after(SLOW_RETRY);
	else
		nudge_after(nudges < NUDGES_BEFORE_HAND_OFF ? FIRST_RETRY << nudges : QUICK_RETRY);
}

static void nudge(void)
{
	struct kloom_carrier *carrier = kloom_this_carrier();
	struct kloom_executor *executor;

	lockdep_assert_irqs_disabled();
	if (!carrier || READ_ONCE(carrier->state) != KLOOM_CARRIER_RUNNING ||
	    carrier->runtime->cooperative || current->mm != carrier->runtime->mm)
		return;

	executor = carrier->executor;
	if (kloom_must_stop(carrier)) {
		ask_to_stop(carrier);
	} else if (READ_ONCE(executor->slice.astray)) {
		raw_spin_lock(&executor->lock);
		kloom_slice_follow_holder(executor);
		raw_spin_unlock(&executor->lock);
	}
}

/* Only a timer's interrupt is sure to record the registers that it interrupted. */
static enum hrtimer_restart nudge_timer(struct hrtimer *hrtimer)
{
	nudge();
	return HRTIMER_NORESTART;
}

/* With no carrier here, this may be a CPU that is going offline and takes no timers. */
static void nudge_this_cpu(void)
{
	if (kloom_this_carrier())
		nudge_after(0);
}

static void poked(void *data)
{
	struct nudger *nudger = data;

	atomic_xchg(&nudger->call_in_use, 0);
	nudge_this_cpu();
}

/* Nudges whatever runs on a CPU. */
void kloom_preempt_poke(int cpu)
{
	struct nudger *nudger = per_cpu_ptr(&nudgers, cpu);

	lockdep_assert_irqs_disabled();
	if (cpu == smp_processor_id())
		nudge_this_cpu();
	else if (!atomic_xchg(&nudger->call_in_use, 1) &&
		 smp_call_function_single_async(cpu, &nudger->call))
		atomic_set(&nudger->call_in_use, 0);
}

void kloom_preempt_holder(struct kloom_executor *executor)
{
	struct kloom_carrier *holder = executor->holder;

	lockdep_assert_held(&executor->lock);
	if (executor->slice.preempt)
		return;
	WRITE_ONCE(holder->nudges, 0);
	WRITE_ONCE(executor->slice.preempt, true);
	/* Pairs with the scheduler's: a holder that moves from this CPU finds the flag set. */
	smp_mb();
	kloom_preempt_poke(task_cpu(holder->thread));
}

/* For a running carrier that has just got the CPU, and may have missed a nudge. */
void kloom_preempt_soon(struct kloom_carrier *carrier)
{
	lockdep_assert_preemption_disabled();
	if (kloom_must_stop(carrier))
		nudge_after(GRACE);
}

void __init kloom_preempt_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct nudger *nudger = per_cpu_ptr(&nudgers, cpu);

		kloom_hrtimer_setup(&nudger->timer, nudge_timer);
		INIT_CSD(&nudger->call, poked, nudger);
	}
}

/* No carrier is left, so what is in flight starts nothing new. */
void kloom_preempt_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct nudger *nudger = per_cpu_ptr(&nudgers, cpu);

		while (atomic_read(&nudger->call_in_use))
			cond_resched();
	}
	/* Out of poked(), which runs with interrupts off. */
	synchronize_rcu();
	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu_ptr(&nudgers, cpu)->timer);
}

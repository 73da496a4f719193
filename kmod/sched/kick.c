// SPDX-License-Identifier: GPL-2.0-only
/* Reaching whichever carrier a CPU runs: at once, or by a timer interrupt in which it is kicked. */
#include <linux/smp.h>
#include <asm/irq_regs.h>

#include "base/compat.h"
#include "sched/executor.h"
#include "sched/kick.h"

/* Most system calls are over by then. */
#define TIME_FOR_CALL (100 * NSEC_PER_USEC)

struct kicker {
	struct hrtimer timer;
	call_single_data_t call;
	atomic_t call_in_use;
};

static DEFINE_PER_CPU(struct kicker, kickers);

void kloom_kick_after(ktime_t delay)
{
	hrtimer_start(&this_cpu_ptr(&kickers)->timer, delay, HRTIMER_MODE_REL_PINNED);
}

static bool will_soon_be_in_user_mode(void)
{
	return in_task() || (get_irq_regs() && user_mode(get_irq_regs()));
}

/*
 * With no carrier here, this may be a CPU that is going offline and takes no timers. Setting one is
 * dear, so the first try goes without where it can, and the tick sees whether that was enough.
 */
static void kick_this_cpu(void)
{
	struct kloom_carrier *carrier = kloom_this_carrier();

	if (!carrier)
		return;
	if (READ_ONCE(carrier->kicks) || !kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) ||
	    current->mm != carrier->runtime->mm || !kloom_should_preempt(carrier)) {
		kloom_kick_after(0);
		return;
	}
	WRITE_ONCE(carrier->kicks, 1);
	kloom_carrier_ask_to_stop(carrier);
	if (!will_soon_be_in_user_mode())
		kloom_kick_after(TIME_FOR_CALL);
}

static void kicked(void *data)
{
	struct kicker *kicker = data;

	atomic_xchg(&kicker->call_in_use, 0);
	kick_this_cpu();
}

/* Kicks whatever runs on a CPU. */
void kloom_kick_cpu(int cpu)
{
	struct kicker *kicker = per_cpu_ptr(&kickers, cpu);

	lockdep_assert_irqs_disabled();
	if (cpu == smp_processor_id())
		kick_this_cpu();
	else if (!atomic_xchg(&kicker->call_in_use, 1) &&
		 smp_call_function_single_async(cpu, &kicker->call))
		atomic_set(&kicker->call_in_use, 0);
}

void __init kloom_kicks_init(enum hrtimer_restart (*kick)(struct hrtimer *timer))
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct kicker *kicker = per_cpu_ptr(&kickers, cpu);

		kloom_hrtimer_setup(&kicker->timer, kick);
		INIT_CSD(&kicker->call, kicked, kicker);
	}
}

/* No carrier is left, so what is in flight starts nothing new. */
void kloom_kicks_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct kicker *kicker = per_cpu_ptr(&kickers, cpu);

		while (atomic_read(&kicker->call_in_use))
			cond_resched();
	}
	/* Out of kicked(), which runs with interrupts off. */
	synchronize_rcu();
	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu_ptr(&kickers, cpu)->timer);
}

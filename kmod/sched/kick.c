// SPDX-License-Identifier: GPL-2.0-only
/*
 * A kick makes whichever carrier is running on a CPU check whether it should stop. It is delivered
 * either at once, or by a per-CPU timer whose handler is in preempt.c. Another CPU is reached by an
 * IPI.
 */
#include <linux/smp.h>
#include <asm/irq_regs.h>

#include "base/compat.h"
#include "sched/executor.h"
#include "sched/kick.h"

/* Most system calls are over within this time. */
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
 * If no carrier is running here, no timer is set: the CPU may be going offline, and then takes no
 * timers. Setting a timer is also costly, so the first kick of a preemption asks the carrier to
 * stop directly where it can. If that is not enough, the next tick kicks again.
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

/* Kicks whichever carrier is running on the CPU. */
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

/* No carrier is left, so the IPIs and timers that are still pending start no new kicks. */
void kloom_kicks_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct kicker *kicker = per_cpu_ptr(&kickers, cpu);

		while (atomic_read(&kicker->call_in_use))
			cond_resched();
	}
	/* Wait for kicked() to return. It runs with interrupts off, so a grace period covers it. */
	synchronize_rcu();
	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu_ptr(&kickers, cpu)->timer);
}

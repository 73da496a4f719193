// SPDX-License-Identifier: GPL-2.0-only
/* Reaching whichever carrier a CPU runs: at once, or by a timer interrupt in which it is nudged. */
#include <linux/smp.h>
#include <asm/irq_regs.h>

#include "base/compat.h"
#include "sched/executor.h"
#include "sched/poke.h"

/* Most system calls are over by then. */
#define TIME_FOR_CALL (100 * NSEC_PER_USEC)

struct nudger {
	struct hrtimer timer;
	call_single_data_t call;
	atomic_t call_in_use;
};

static DEFINE_PER_CPU(struct nudger, nudgers);

void kloom_poke_after(ktime_t delay)
{
	hrtimer_start(&this_cpu_ptr(&nudgers)->timer, delay, HRTIMER_MODE_REL_PINNED);
}

static bool will_soon_be_in_user_mode(void)
{
	return in_task() || (get_irq_regs() && user_mode(get_irq_regs()));
}

/*
 * With no carrier here, this may be a CPU that is going offline and takes no timers. Setting one is
 * dear, so the first try goes without where it can, and the tick sees whether that was enough.
 */
static void nudge_this_cpu(void)
{
	struct kloom_carrier *carrier = kloom_this_carrier();

	if (!carrier)
		return;
	if (READ_ONCE(carrier->nudges) || !kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) ||
	    current->mm != carrier->runtime->mm || !kloom_must_stop(carrier)) {
		kloom_poke_after(0);
		return;
	}
	WRITE_ONCE(carrier->nudges, 1);
	kloom_carrier_ask_to_stop(carrier);
	if (!will_soon_be_in_user_mode())
		kloom_poke_after(TIME_FOR_CALL);
}

static void poked(void *data)
{
	struct nudger *nudger = data;

	atomic_xchg(&nudger->call_in_use, 0);
	nudge_this_cpu();
}

/* Nudges whatever runs on a CPU. */
void kloom_poke(int cpu)
{
	struct nudger *nudger = per_cpu_ptr(&nudgers, cpu);

	lockdep_assert_irqs_disabled();
	if (cpu == smp_processor_id())
		nudge_this_cpu();
	else if (!atomic_xchg(&nudger->call_in_use, 1) &&
		 smp_call_function_single_async(cpu, &nudger->call))
		atomic_set(&nudger->call_in_use, 0);
}

void __init kloom_pokes_init(enum hrtimer_restart (*nudge)(struct hrtimer *timer))
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct nudger *nudger = per_cpu_ptr(&nudgers, cpu);

		kloom_hrtimer_setup(&nudger->timer, nudge);
		INIT_CSD(&nudger->call, poked, nudger);
	}
}

/* No carrier is left, so what is in flight starts nothing new. */
void kloom_pokes_exit(void)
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

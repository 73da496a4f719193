// SPDX-License-Identifier: GPL-2.0-only
/* Having a CPU take a timer interrupt, in which it nudges whichever carrier it runs. */
#include <linux/smp.h>

#include "base/carrier.h"
#include "base/compat.h"
#include "sched/poke.h"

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

/* With no carrier here, this may be a CPU that is going offline and takes no timers. */
static void nudge_this_cpu(void)
{
	if (kloom_this_carrier())
		kloom_poke_after(0);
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

// SPDX-License-Identifier: GPL-2.0-only
/* Changes a carrier's state, and queues the task work that stops the carrier's task. */
#include <linux/bits.h>
#include <linux/bug.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "base/carrier.h"
#include "base/compat.h"

#define FROM(state) BIT(KLOOM_CARRIER_##state)

DEFINE_PER_CPU(struct kloom_carrier *, kloom_cpu_carrier);

/* For each state, the states from which a carrier may enter it. */
static const u8 may_follow[] = {
	[KLOOM_CARRIER_HOME] = FROM(HOME) | FROM(SPARE) | FROM(RUNNING),
	[KLOOM_CARRIER_SPARE] = FROM(HOME),
	[KLOOM_CARRIER_CALLED] = FROM(SPARE) | FROM(HOME),
	[KLOOM_CARRIER_RUNNING] = FROM(CALLED) | FROM(BLOCKED) | FROM(BOUND) | FROM(PREEMPTED),
	[KLOOM_CARRIER_BLOCKED] = FROM(RUNNING),
	[KLOOM_CARRIER_BOUND] = FROM(RUNNING),
	[KLOOM_CARRIER_PREEMPTED] = FROM(RUNNING),
};

/*
 * Preempt notifiers and kicks may interrupt the thread at any point, and they act on the state. So
 * no memory access may be moved across the change of state, in either direction.
 */
void kloom_carrier_enter(struct kloom_carrier *carrier, enum kloom_carrier_state state)
{
	WARN_ON_ONCE(!(may_follow[state] & BIT(READ_ONCE(carrier->state))));
	/* Pairs with the acquire in kloom_spare_sleep(). */
	smp_store_release(&carrier->state, state);
	barrier();
}

/*
 * Has the carrier try to stop its task on its next way back to user mode. The carrier must be that
 * of the calling or interrupted thread, which must still have the runtime's address space.
 */
void kloom_carrier_ask_to_stop(struct kloom_carrier *carrier)
{
	if (carrier->ask_to_stop) {
		carrier->ask_to_stop();
	} else if (!xchg(&carrier->stop_is_queued, true)) {
		__module_get(THIS_MODULE);
		refcount_inc(&carrier->refs);
		kloom_add_own_task_work(&carrier->stop);
	}
}

/*
 * The carrier is freed only after a grace period, because its irq_work, hand_off(), can run on two
 * CPUs at once, and the irq_work_sync() in dismiss() waits for only one of those runs.
 */
void kloom_carrier_put(struct kloom_carrier *carrier)
{
	if (refcount_dec_and_test(&carrier->refs))
		kfree_rcu(carrier, rcu);
}

// SPDX-License-Identifier: GPL-2.0-only
/* A carrier's state, and its task work. */
#include <linux/bits.h>
#include <linux/bug.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "base/carrier.h"
#include "base/compat.h"

#define FROM(state) BIT(KLOOM_CARRIER_##state)

DEFINE_PER_CPU(struct kloom_carrier *, kloom_cpu_carrier);

static const u8 may_follow[] = {
	[KLOOM_CARRIER_HOME] = FROM(HOME) | FROM(SPARE) | FROM(RUNNING),
	[KLOOM_CARRIER_SPARE] = FROM(HOME),
	[KLOOM_CARRIER_CALLED] = FROM(SPARE),
	[KLOOM_CARRIER_RUNNING] = FROM(CALLED) | FROM(BLOCKED) | FROM(BOUND) | FROM(PREEMPTED),
	[KLOOM_CARRIER_BLOCKED] = FROM(RUNNING),
	[KLOOM_CARRIER_BOUND] = FROM(RUNNING),
	[KLOOM_CARRIER_PREEMPTED] = FROM(RUNNING),
};

/* Notifiers and kicks on the thread's CPU act on the state, so no access may move past this. */
void kloom_carrier_enter(struct kloom_carrier *carrier, enum kloom_carrier_state state)
{
	WARN_ON_ONCE(!(may_follow[state] & BIT(READ_ONCE(carrier->state))));
	/* Pairs with the acquire in kloom_spare_sleep(). */
	smp_store_release(&carrier->state, state);
	barrier();
}

/* For the calling or interrupted thread, while it has the runtime's address space. */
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

/* hand_off() can run on two CPUs at once, and a dismissal waits for only one of them. */
void kloom_carrier_put(struct kloom_carrier *carrier)
{
	if (refcount_dec_and_test(&carrier->refs))
		kfree_rcu(carrier, rcu);
}

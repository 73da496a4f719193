// SPDX-License-Identifier: GPL-2.0-only
/* A carrier's state. */
#include <linux/bits.h>
#include <linux/bug.h>

#include "base/carrier.h"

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

/* Notifiers and nudges on the thread's CPU act on the state, so no access may move past this. */
void kloom_carrier_enter(struct kloom_carrier *carrier, enum kloom_carrier_state state)
{
	WARN_ON_ONCE(!(may_follow[state] & BIT(READ_ONCE(carrier->state))));
	/* Pairs with the acquire in kloom_spare_sleep(). */
	smp_store_release(&carrier->state, state);
	barrier();
}

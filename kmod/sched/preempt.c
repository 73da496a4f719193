// SPDX-License-Identifier: GPL-2.0-only
/*
 * Getting a running carrier to stop. A kick is a timer interrupt on its CPU, which asks once more
 * for its task work. Kicks repeat until it stops, and if that takes long it loses the executor anyway.
 *
 * A kick acts on whichever carrier it interrupts, so nothing here refers to one that may be gone.
 */
#include "sched/balance.h"
#include "sched/preempt.h"
#include "sched/kick.h"

#define TIME_FOR_SWITCH (6 * NSEC_PER_USEC)
#define FIRST_RETRY (15 * NSEC_PER_USEC)
#define SLOW_RETRY NSEC_PER_MSEC
#define KICKS_BEFORE_HAND_OFF 3

static bool has_been_kicked_enough(const struct kloom_carrier *carrier)
{
	return READ_ONCE(carrier->kicks) >= KICKS_BEFORE_HAND_OFF;
}

/* For the calling or interrupted thread's carrier, which has yet to stop. */
static void kick_again(const struct kloom_carrier *carrier)
{
	preempt_disable();
	kloom_kick_after(has_been_kicked_enough(carrier) ? SLOW_RETRY :
								 FIRST_RETRY << READ_ONCE(carrier->kicks));
	preempt_enable();
}

/* For one that was caught in the middle of a switch, which is over in a moment. */
void kloom_kick_soon(const struct kloom_carrier *carrier)
{
	if (READ_ONCE(carrier->kicks) > 1) {
		kick_again(carrier);
		return;
	}
	preempt_disable();
	kloom_kick_after(TIME_FOR_SWITCH);
	preempt_enable();
}

/* After that no tick charges its task, so the kicks do. */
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

static void insist(struct kloom_carrier *carrier)
{
	kloom_carrier_ask_to_stop(carrier);
	if (has_been_kicked_enough(carrier))
		take_executor_from(carrier);
	else
		WRITE_ONCE(carrier->kicks, carrier->kicks + 1);
	kick_again(carrier);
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

enum hrtimer_restart kloom_handle_kick(struct hrtimer *timer)
{
	struct kloom_carrier *carrier = kloom_this_carrier();

	lockdep_assert_irqs_disabled();
	if (!carrier || !kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) ||
	    current->mm != carrier->runtime->mm)
		return HRTIMER_NORESTART;

	if (kloom_should_preempt(carrier))
		insist(carrier);
	else if (READ_ONCE(carrier->executor->tick_elsewhere))
		fetch_tick(carrier->executor);
	return HRTIMER_NORESTART;
}

/* For a running carrier that has just got the CPU, and may have missed a kick. */
void kloom_kick_if_due(struct kloom_carrier *carrier)
{
	lockdep_assert_preemption_disabled();
	if (kloom_should_preempt(carrier))
		kloom_kick_after(KLOOM_GRACE);
}

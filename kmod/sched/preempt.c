// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gets a running carrier to stop its task. A kick is a timer interrupt on the carrier's CPU, which
 * queues the task work in runtime/stop.c. Kicks repeat until the task stops. If that takes too many
 * kicks, the executor is handed off anyway, and the task runs on without it.
 *
 * A kick acts on whichever carrier it interrupts, so the timers point to no carrier that could have
 * been freed.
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

/* Schedules the next kick for the carrier of this thread, whose task has yet to stop. */
static void kick_again(const struct kloom_carrier *carrier)
{
	preempt_disable();
	kloom_kick_after(has_been_kicked_enough(carrier) ?
				 SLOW_RETRY :
				 FIRST_RETRY << READ_ONCE(carrier->kicks));
	preempt_enable();
}

/*
 * Retries for a carrier that could not stop just now. It is probably in the middle of a switch,
 * which is over in a moment.
 */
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

/* Hands the executor off. No tick charges a task that has no executor, so later kicks do that. */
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

static void kick_to_stop(struct kloom_carrier *carrier)
{
	kloom_carrier_ask_to_stop(carrier);
	if (has_been_kicked_enough(carrier))
		take_executor_from(carrier);
	else
		WRITE_ONCE(carrier->kicks, carrier->kicks + 1);
	kick_again(carrier);
}

/* Moves the tick to this CPU, the holder's, so that it stops waking a CPU that may be idle. */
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
		kick_to_stop(carrier);
	else if (READ_ONCE(carrier->executor->tick_elsewhere))
		fetch_tick(carrier->executor);
	return HRTIMER_NORESTART;
}

/* For a running carrier that has just got the CPU, and may have missed a kick meanwhile. */
void kloom_kick_if_due(struct kloom_carrier *carrier)
{
	lockdep_assert_preemption_disabled();
	if (kloom_should_preempt(carrier))
		kloom_kick_after(KLOOM_GRACE);
}

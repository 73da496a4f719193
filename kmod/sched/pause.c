// SPDX-License-Identifier: GPL-2.0-only
/*
 * Linux favours a thread that has just woken, and while kept tasks take turns there always is one.
 * A thread that a light task needs could wait behind them for several of Linux's ticks, so a
 * carrier that gets its task back may sleep for a moment first.
 */
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>

#include "sched/executor.h"
#include "sched/pause.h"

/* About what it takes to make a thread. */
#define FOR_NEW_THREAD (300 * NSEC_PER_USEC)

/* One that is back from a blocking call needs about this long to get its task queued. */
#define FOR_WOKEN_THREAD (80 * NSEC_PER_USEC)

/* Enough for Linux to choose another thread, such as the client that a light task just answered. */
#define FOR_ANY_THREAD (10 * NSEC_PER_USEC)

static bool has_waited_enough(const struct kloom_carrier *carrier, unsigned int spares_before)
{
	unsigned int spares = READ_ONCE(carrier->runtime->spares.count);

	return spares > spares_before || (spares && kloom_must_stop(carrier));
}

/* The task that it stood in for can have a thread now. */
static void stand_down(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;

	raw_spin_lock_irq(&executor->lock);
	if (executor->holder == carrier)
		kloom_executor_review(executor);
	raw_spin_unlock_irq(&executor->lock);
}

static bool wait_for_new_thread(struct kloom_carrier *carrier)
{
	struct kloom_spares *spares = &carrier->runtime->spares;
	int count = kloom_spares_ask_pause(spares);

	if (count < 0)
		return false;
	if (!wait_event_interruptible_hrtimeout(spares->pausing, has_waited_enough(carrier, count),
						FOR_NEW_THREAD) &&
	    carrier->stands_in)
		stand_down(carrier);
	return true;
}

static void let_waiting_thread_run(struct kloom_carrier *carrier)
{
	ktime_t pause = carrier->crowded ? FOR_WOKEN_THREAD : FOR_ANY_THREAD;

	if (single_task_running())
		return;
	set_current_state(TASK_INTERRUPTIBLE);
	if (kloom_must_stop(carrier))
		__set_current_state(TASK_RUNNING);
	else
		schedule_hrtimeout(&pause, HRTIMER_MODE_REL);
}

void kloom_pause_for_others(struct kloom_carrier *carrier)
{
	bool paused = (carrier->stands_in || carrier->unhurried) && wait_for_new_thread(carrier);

	might_sleep();
	if (carrier->patient && !paused)
		let_waiting_thread_run(carrier);
	carrier->stands_in = false;
	carrier->unhurried = false;
	carrier->patient = false;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * The tick is an executor's timer interrupt. It asks the policy whether the running task should
 * stop, delivers the mailbox's wake, and balances the load with another executor.
 */
#include "base/compat.h"
#include "sched/balance.h"
#include "sched/mailbox.h"
#include "sched/kick.h"
#include "sched/tick.h"

/* A killed task that never waits has to be interrupted, even if no other task wants to run. */
static bool runs_killed_task(const struct kloom_carrier *carrier)
{
	const struct kloom_task *task = READ_ONCE(carrier->task);

	return task && (kloom_task_events(task) & KLOOM_EVENT_KILL);
}

/*
 * Whether the holder is in a state in which neither its notifier nor a kick would free the
 * executor. That happens if the executor was given to a thread that was asleep already, or that was
 * busy at home, for example in a signal handler.
 */
static bool is_out_of_reach(const struct kloom_carrier *carrier)
{
	if (!kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING))
		return true;
	/* A thread may set a sleeping state and stay on the CPU, as in waitpid() with WNOHANG. */
	return !task_is_running(carrier->thread) && !READ_ONCE(carrier->on_cpu);
}

/* Acts on the policy's verdict about the running task. Returns the time until the next tick. */
static s64 review(struct kloom_executor *executor)
{
	struct kloom_carrier *holder = executor->holder;
	bool stood_still = kloom_rq_has_not_switched(&executor->rq);
	struct kloom_tick verdict;

	kloom_charge_if_running(holder);
	verdict = kloom_rq_tick(&executor->rq);
	if (stood_still && is_out_of_reach(holder)) {
		kloom_executor_hand_off(executor);
	} else if (executor->preempt_requested) {
		kloom_kick_cpu(task_cpu(holder->thread));
	} else if (verdict.stops || runs_killed_task(holder)) {
		kloom_executor_request_preempt(executor);
	} else if (task_cpu(holder->thread) != smp_processor_id()) {
		WRITE_ONCE(executor->tick_elsewhere, true);
		kloom_kick_cpu(task_cpu(holder->thread));
	}
	return verdict.again;
}

/*
 * Decides whether there is to be another tick. A holder that is waiting for a CPU gets no ticks, or
 * else one CPU could have to take the ticks of a thousand executors. The holder's notifier starts
 * the tick again when the holder gets a CPU.
 */
static bool keeps_ticking(struct kloom_executor *executor)
{
	const struct kloom_carrier *holder = executor->holder;

	WRITE_ONCE(executor->ticking, false);
	/* Pairs with the barrier in resume_tick(). */
	smp_mb();
	if (!holder || (task_is_running(holder->thread) && !READ_ONCE(holder->on_cpu)))
		return false;
	WRITE_ONCE(executor->ticking, true);
	return true;
}

/*
 * Another CPU may arm this timer at any time, under the executor's lock. So the handler also arms
 * it under that lock, and never returns HRTIMER_RESTART.
 */
static enum hrtimer_restart tick(struct hrtimer *hrtimer)
{
	struct kloom_executor *executor = container_of(hrtimer, struct kloom_executor, tick);
	unsigned long flags;
	unsigned int round;
	s64 delay = 0;
	bool active;

	kloom_mailbox_close(executor);
	raw_spin_lock_irqsave(&executor->lock, flags);
	round = executor->ticks++;
	if (executor->holder)
		delay = review(executor);
	active = keeps_ticking(executor);
	if (active)
		kloom_executor_tick_after(executor, delay);
	else
		kloom_rq_stop_ticking(&executor->rq);
	if (active && kloom_rq_lets_wakes_wait(&executor->rq))
		kloom_mailbox_open(executor);
	raw_spin_unlock_irqrestore(&executor->lock, flags);

	if (active)
		kloom_balance(executor, round);
	else
		kloom_seek_work(executor->runtime);
	return HRTIMER_NORESTART;
}

void kloom_tick_init(struct kloom_executor *executor)
{
	kloom_hrtimer_setup(&executor->tick, tick);
}

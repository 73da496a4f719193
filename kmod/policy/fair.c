// SPDX-License-Identifier: GPL-2.0-only
/*
 * The tick, which decides who has had enough. A switch reads no clock: a task has used up its
 * slice when two ticks in a row find it running, and shares are kept by what the ticks find.
 */
#include <linux/hash.h>

#include "base/compat.h"
#include "sched/executor.h"
#include "sched/nudge.h"

/* A queue that is passed over runs up debt. These figures assure it of one tick in four. */
#define DEBT_REPAID 3
#define DEBT_FOR_TURN 6
#define DEBT_MAX 12

/*
 * Each preempted task keeps a thread. So after a new task turns out to be long, the next has to
 * wait while this part of the spent ones run. Tasks of n slices then need about 8n threads.
 */
#define SPENT_PER_ADMISSION 8
#define SPENT_PER_WAKE 64 /* the same for woken tasks, which it should hold up far less often */

/*
 * Nor may it take the last spare, which woken tasks need. CFS lets a new thread run only after
 * each spent one has had a turn. This many ticks for each bound the wait, in case none is coming.
 */
#define SPARE_WAITS_PER_SPENT 4

/* How long a ready task may keep a woken one waiting, where others have proved to be long. */
#define SHORT_SLICE (30 * NSEC_PER_USEC)

#define BRISK_SWITCHES 8
#define BACKLOG_TO_NEST 256

static void arm_tick(struct kloom_executor *executor)
{
	struct kloom_slice *slice = &executor->slice;
	ktime_t period = executor->runtime->slice;

	/* An even period could fall in step with a task's own, and always find that task. */
	if (++slice->ticks & 1)
		period += period / 8;
	hrtimer_start(&slice->tick, period, HRTIMER_MODE_REL_PINNED);
}

bool kloom_slice_should_yield(const struct kloom_executor *executor)
{
	const struct kloom_slice *slice = &executor->slice;

	lockdep_assert_held(&executor->lock);
	if (slice->running != KLOOM_QUEUE_SPENT || !executor->nr_queued)
		return false;
	return kloom_next_queue(executor, true) != KLOOM_QUEUE_SPENT ||
	       (slice->used_up && executor->lengths[KLOOM_QUEUE_SPENT]);
}

/* Ready and spent tasks take turns, except that new tasks slow down when many are spent. */
static void pace_ready_tasks(struct kloom_executor *executor, bool ran_throughout)
{
	unsigned int spent = executor->lengths[KLOOM_QUEUE_SPENT];
	struct kloom_slice *slice = &executor->slice;

	if (!spent) {
		slice->ready_waits = 0;
	} else if (slice->running == KLOOM_QUEUE_READY) {
		slice->ready_waits = 1 + (ran_throughout ? spent / SPENT_PER_ADMISSION : 0);
		slice->spare_waits = ran_throughout ? (spent + 1) * SPARE_WAITS_PER_SPENT : 0;
	} else if (slice->running == KLOOM_QUEUE_SPENT && slice->ready_waits) {
		if (slice->ready_waits == 1 && slice->spare_waits &&
		    kloom_spares_are_short(&executor->runtime->spares))
			slice->spare_waits--;
		else
			slice->ready_waits--;
	}
}

static bool is_passed_over(const struct kloom_executor *executor, enum kloom_queue queue)
{
	const struct kloom_slice *slice = &executor->slice;

	if (queue == KLOOM_QUEUE_READY && slice->ready_waits)
		return false;
	return queue != slice->running && executor->lengths[queue];
}

static void settle_debts(struct kloom_executor *executor)
{
	struct kloom_slice *slice = &executor->slice;
	enum kloom_queue worst = KLOOM_QUEUE_WOKEN;

	for (enum kloom_queue queue = KLOOM_QUEUE_WOKEN; queue < KLOOM_NR_QUEUES; queue++) {
		int change = -DEBT_REPAID;

		if (is_passed_over(executor, queue))
			change = queue == KLOOM_QUEUE_WOKEN ? DEBT_REPAID : 1;
		slice->debts[queue] = clamp(slice->debts[queue] + change, 0, DEBT_MAX);
		if (slice->debts[queue] >= slice->debts[worst])
			worst = queue;
	}

	if (slice->turn != KLOOM_NO_TURN) {
		if (slice->turn_ticks && slice->running == slice->turn)
			slice->turn_ticks--;
		else if (!is_passed_over(executor, slice->turn))
			slice->turn = KLOOM_NO_TURN;
	} else if (slice->debts[worst] >= DEBT_FOR_TURN) {
		slice->turn = worst;
		slice->turn_ticks = 0;
	}
}

static void pace_woken_tasks(struct kloom_executor *executor, bool ran_throughout)
{
	unsigned int ticks = executor->lengths[KLOOM_QUEUE_SPENT] / SPENT_PER_WAKE;
	struct kloom_slice *slice = &executor->slice;

	if (ticks && ran_throughout && slice->running == KLOOM_QUEUE_WOKEN &&
	    slice->turn == KLOOM_NO_TURN) {
		slice->turn = KLOOM_QUEUE_SPENT;
		slice->turn_ticks = ticks - 1;
	}
}

/* A killed task that never waits has to be interrupted, even if it keeps nobody waiting. */
static bool runs_killed_task(const struct kloom_carrier *carrier)
{
	const struct kloom_task *task = READ_ONCE(carrier->task);

	return task && (kloom_task_events(task) & KLOOM_EVENT_KILL);
}

/*
 * Whether neither a notifier nor a nudge would free the executor. It was given to a thread that was
 * asleep already, or busy at home, as in a signal handler.
 */
static bool is_out_of_reach(const struct kloom_carrier *carrier)
{
	if (READ_ONCE(carrier->state) != KLOOM_CARRIER_RUNNING)
		return true;
	/* A thread may set its state and never sleep, as in waitpid() with WNOHANG. */
	return !task_is_running(carrier->thread) && !READ_ONCE(carrier->on_cpu);
}

static void review(struct kloom_executor *executor)
{
	struct kloom_carrier *holder = executor->holder;
	struct kloom_slice *slice = &executor->slice;
	u64 switches = executor->switches - slice->switches_at_tick;

	slice->switches_at_tick = executor->switches;
	WRITE_ONCE(slice->brisk, switches >= BRISK_SWITCHES);
	pace_ready_tasks(executor, !switches);
	settle_debts(executor);
	pace_woken_tasks(executor, !switches);
	if (!switches)
		slice->running = KLOOM_QUEUE_SPENT;
	slice->used_up = slice->running == KLOOM_QUEUE_SPENT && !slice->hurried;
	slice->hurried = false;

	if (!switches && is_out_of_reach(holder)) {
		kloom_executor_hand_off(executor);
	} else if (kloom_slice_should_yield(executor) || runs_killed_task(holder)) {
		kloom_preempt_holder(executor);
	} else if (task_cpu(holder->thread) != smp_processor_id()) {
		WRITE_ONCE(slice->astray, true);
		kloom_preempt_poke(task_cpu(holder->thread));
	}
}

/*
 * A holder that waits for a CPU gets no ticks, or one CPU could take those of a thousand. Then
 * kloom_slice_resume() starts them again.
 */
static bool keeps_ticking(struct kloom_executor *executor)
{
	const struct kloom_carrier *holder = executor->holder;

	WRITE_ONCE(executor->slice.ticking, false);
	/* Pairs with the one in carrier_sched_in(). */
	smp_mb();
	if (!holder || (task_is_running(holder->thread) && !READ_ONCE(holder->on_cpu)))
		return false;
	WRITE_ONCE(executor->slice.ticking, true);
	return true;
}

/* It is armed anew under the lock, and never restarted, since another CPU may arm it too. */
static enum hrtimer_restart tick(struct hrtimer *hrtimer)
{
	struct kloom_executor *executor = container_of(hrtimer, struct kloom_executor, slice.tick);
	unsigned long flags;
	bool active;

	raw_spin_lock_irqsave(&executor->lock, flags);
	if (executor->holder)
		review(executor);
	active = keeps_ticking(executor);
	if (active) {
		arm_tick(executor);
	} else {
		executor->slice.hurried = false;
		WRITE_ONCE(executor->slice.brisk, false);
	}
	raw_spin_unlock_irqrestore(&executor->lock, flags);

	if (active)
		kloom_executor_balance(executor);
	else
		kloom_executors_seek_work(executor->runtime);
	return HRTIMER_NORESTART;
}

void kloom_slice_resume(struct kloom_executor *executor)
{
	lockdep_assert_held(&executor->lock);
	if (!executor->slice.ticking && !executor->runtime->cooperative) {
		WRITE_ONCE(executor->slice.ticking, true);
		arm_tick(executor);
	}
}

/* For a new holder. The tick stops only when it finds none, so short idle spells cost nothing. */
void kloom_slice_start(struct kloom_executor *executor, enum kloom_queue running)
{
	lockdep_assert_held(&executor->lock);
	kloom_slice_switch(executor, running);
	if (executor->slice.switches_at_tick == executor->switches)
		executor->slice.switches_at_tick--;
	kloom_slice_resume(executor);
}

/* Of a batch of long tasks only the first gets a whole slice ahead of a task that has woken. */
void kloom_slice_hurry(struct kloom_executor *executor)
{
	struct kloom_slice *slice = &executor->slice;

	lockdep_assert_held(&executor->lock);
	if (slice->hurried || !slice->ticking || slice->turn != KLOOM_NO_TURN)
		return;
	slice->hurried = true;
	slice->switches_at_tick = executor->switches;
	hrtimer_start(&slice->tick, SHORT_SLICE, HRTIMER_MODE_REL_PINNED);
}

/*
 * Whether a task that the holder spawns goes ahead of the ready ones. Taken in order, a tree of
 * spawns would have all its leaves alive at once. One parent in 256 is left out, at uneven
 * intervals, so that an endless line of them cannot keep the backlog waiting.
 */
bool kloom_slice_nests(struct kloom_executor *executor)
{
	struct kloom_slice *slice = &executor->slice;

	lockdep_assert_held(&executor->lock);
	if (slice->nest_switches != executor->switches) {
		slice->nest_switches = executor->switches;
		slice->nests = !executor->runtime->cooperative &&
			       slice->running == KLOOM_QUEUE_READY &&
			       executor->lengths[KLOOM_QUEUE_READY] > BACKLOG_TO_NEST &&
			       hash_32(++slice->nested, 8);
	}
	return slice->nests;
}

/* On the holder's CPU: brings the tick here, so that it stops waking a CPU that may be idle. */
void kloom_slice_follow_holder(struct kloom_executor *executor)
{
	struct kloom_slice *slice = &executor->slice;

	lockdep_assert_held(&executor->lock);
	WRITE_ONCE(slice->astray, false);
	if (slice->ticking)
		hrtimer_start(&slice->tick, hrtimer_get_expires(&slice->tick),
			      HRTIMER_MODE_ABS_PINNED);
}

void kloom_slice_init(struct kloom_executor *executor)
{
	kloom_hrtimer_setup(&executor->slice.tick, tick);
}

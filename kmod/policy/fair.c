// SPDX-License-Identifier: GPL-2.0-only
/*
 * The default policy: who has had enough. A switch reads no clock: a task has used up its slice
 * when two ticks in a row find it running, and shares are kept by what the ticks find.
 */
#include <linux/hash.h>

#include "policy/fair.h"

/* A queue that is passed over runs up debt. These figures assure it of one tick in four. */
#define DEBT_REPAID 3
#define DEBT_FOR_FAVOUR 6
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

/* In one tick. With so many, a queued task waits less than it takes to wake a thread for it. */
#define FREQUENT_SWITCHES 8

/* Below this, the stacks of a backlog are not worth giving up the order of spawns. */
#define BACKLOG_TO_NEST 256

bool kloom_fair_should_yield(const struct kloom_rq *rq)
{
	if (rq->running != KLOOM_QUEUE_SPENT || !rq->nr_queued)
		return false;
	return kloom_fair_next_queue(rq, true) != KLOOM_QUEUE_SPENT ||
	       (rq->used_up && rq->queues[KLOOM_QUEUE_SPENT].length);
}

/* Ready and spent tasks take turns, except that new tasks slow down when many are spent. */
static void pace_ready_tasks(struct kloom_rq *rq, bool ran_throughout, bool threads_short)
{
	unsigned int spent = rq->queues[KLOOM_QUEUE_SPENT].length;

	if (!spent) {
		rq->ready_waits = 0;
	} else if (rq->running == KLOOM_QUEUE_READY) {
		rq->ready_waits = 1 + (ran_throughout ? spent / SPENT_PER_ADMISSION : 0);
		rq->spare_waits = ran_throughout ? (spent + 1) * SPARE_WAITS_PER_SPENT : 0;
	} else if (rq->running == KLOOM_QUEUE_SPENT && rq->ready_waits) {
		if (rq->ready_waits == 1 && rq->spare_waits && threads_short)
			rq->spare_waits--;
		else
			rq->ready_waits--;
	}
}

static bool is_passed_over(const struct kloom_rq *rq, unsigned int queue)
{
	if (queue == KLOOM_QUEUE_READY && rq->ready_waits)
		return false;
	return queue != rq->running && rq->queues[queue].length;
}

static void settle_debts(struct kloom_rq *rq)
{
	unsigned int worst = KLOOM_QUEUE_WOKEN;

	for (unsigned int queue = KLOOM_QUEUE_WOKEN; queue < KLOOM_NR_QUEUES; queue++) {
		int change = -DEBT_REPAID;

		if (is_passed_over(rq, queue))
			change = queue == KLOOM_QUEUE_WOKEN ? DEBT_REPAID : 1;
		rq->debts[queue] = clamp(rq->debts[queue] + change, 0, DEBT_MAX);
		if (rq->debts[queue] >= rq->debts[worst])
			worst = queue;
	}

	if (rq->favoured != KLOOM_NONE_FAVOURED) {
		if (rq->favoured_ticks && rq->running == rq->favoured)
			rq->favoured_ticks--;
		else if (!is_passed_over(rq, rq->favoured))
			rq->favoured = KLOOM_NONE_FAVOURED;
	} else if (rq->debts[worst] >= DEBT_FOR_FAVOUR) {
		rq->favoured = worst;
		rq->favoured_ticks = 0;
	}
}

static void pace_woken_tasks(struct kloom_rq *rq, bool ran_throughout)
{
	unsigned int ticks = rq->queues[KLOOM_QUEUE_SPENT].length / SPENT_PER_WAKE;

	if (ticks && ran_throughout && rq->running == KLOOM_QUEUE_WOKEN &&
	    rq->favoured == KLOOM_NONE_FAVOURED) {
		rq->favoured = KLOOM_QUEUE_SPENT;
		rq->favoured_ticks = ticks - 1;
	}
}

enum kloom_verdict kloom_fair_tick(struct kloom_rq *rq, bool threads_short)
{
	u64 switches = rq->switches - rq->switches_at_tick;

	rq->switches_at_tick = rq->switches;
	WRITE_ONCE(rq->switches_often, switches >= FREQUENT_SWITCHES);
	pace_ready_tasks(rq, !switches, threads_short);
	settle_debts(rq);
	pace_woken_tasks(rq, !switches);
	if (!switches)
		rq->running = KLOOM_QUEUE_SPENT;
	rq->used_up = rq->running == KLOOM_QUEUE_SPENT && !rq->hurried;
	rq->hurried = false;
	return kloom_fair_should_yield(rq) ? KLOOM_PREEMPT : KLOOM_RUN_ON;
}

/* An even period could fall in step with a task's own, and always find that task. */
s64 kloom_fair_next_tick(struct kloom_rq *rq)
{
	return rq->slice + (++rq->ticks & 1 ? rq->slice / 8 : 0);
}

/* Of a batch of long tasks only the first gets a whole slice ahead of a task that has woken. */
enum kloom_verdict kloom_fair_make_way(struct kloom_rq *rq, enum kloom_reason why, bool ticking)
{
	if (kloom_fair_should_yield(rq))
		return KLOOM_PREEMPT;
	if (why != KLOOM_WOKEN || rq->running != KLOOM_QUEUE_READY ||
	    !rq->queues[KLOOM_QUEUE_SPENT].length || rq->hurried || !ticking ||
	    rq->favoured != KLOOM_NONE_FAVOURED)
		return KLOOM_RUN_ON;
	rq->hurried = true;
	rq->switches_at_tick = rq->switches;
	return KLOOM_TICK_SOON;
}

/*
 * Whether a task that the running one spawns goes ahead of the ready ones. Taken in order, a tree
 * of spawns would have all its leaves alive at once. One parent in 256 is left out, at uneven
 * intervals, so that an endless line of them cannot keep the backlog waiting.
 */
bool kloom_fair_nests(struct kloom_rq *rq)
{
	if (rq->nest_switches != rq->switches) {
		rq->nest_switches = rq->switches;
		rq->nests = rq->running == KLOOM_QUEUE_READY &&
			    rq->queues[KLOOM_QUEUE_READY].length > BACKLOG_TO_NEST &&
			    hash_32(++rq->nested, 8);
	}
	return rq->nests;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * The default policy. A task's level is the measured length of its bursts. Within a class, the
 * level whose next burst would end first in virtual time goes: so light tasks go first, and levels
 * that all want the CPU share it.
 */
#include <linux/hash.h>

#include "policy/class.h"
#include "policy/fair.h"

/* A burst may be this many times its level's bound before it falls, so that noise costs no thread. */
#define OVERRUN 2

/*
 * Admission. Each spent task keeps a thread. So when one more turns out long, the next has to wait
 * while this part of them have a turn. Tasks of n slices then need fewer than 8n threads.
 */
#define SPENT_PER_ADMISSION 8

/*
 * Nor should a heavy task begin while spares are short, since light tasks need the last, or while
 * others sleep on a lock, since it would join them. This bounds how long it is held back.
 */
#define SLICES_FOR_A_THREAD 32
#define CONTENDED_TICKS 8

/* Bounds the time with interrupts off. Sifting goes on at the next choice. */
#define SIFT_BATCH 512

/* A loan is enough to leave a short critical section. A few in a row find the right holder. */
#define LOANS_PER_SLICE 20
#define MAX_LOANS 4

/* After an overrun, the next task is likely to be of the same kind. */
#define WARY_TICKS 2

/* In one slice. With so many, a queued task waits less than it takes to wake a thread for it. */
#define FREQUENT_SWITCHES 8

/* Below this, the stacks of a backlog are not worth giving up the order of spawns. */
#define BACKLOG_TO_NEST 256

void kloom_fair_init(struct kloom_rq *rq, s64 slice)
{
	rq->slice = slice;
	rq->bounds[KLOOM_LEVEL_EAGER] = slice / 8;
	rq->bounds[KLOOM_LEVEL_TINY] = slice / 32;
	rq->bounds[KLOOM_LEVEL_SMALL] = slice / 8;
	rq->bounds[KLOOM_LEVEL_NEW] = slice / 8;
	rq->bounds[KLOOM_LEVEL_MEDIUM] = slice / 2;
	rq->bounds[KLOOM_LEVEL_LARGE] = 2 * slice;
	rq->bounds[KLOOM_LEVEL_LONG] = 2 * slice;
	rq->bounds[KLOOM_LEVEL_SPENT] = slice; /* for each turn */
	rq->busy_classes = BIT(0);
	kloom_family_init(rq);
}

/* Measuring */

static unsigned int level_of(const struct kloom_rq *rq, s64 burst)
{
	unsigned int level = KLOOM_LEVEL_TINY;

	while (level < KLOOM_LEVEL_LONG && burst >= rq->bounds[level])
		level++;
	return level;
}

/* That is, it did only light work for each. */
static bool was_spent_on_spawns(const struct kloom_rq *rq, const struct kloom_entity *entity)
{
	return entity->burst < entity->spawns * rq->bounds[KLOOM_LEVEL_NEW];
}

/* The usual level goes half way to each burst's, so that one odd burst does a task little harm. */
void kloom_fair_learn(struct kloom_rq *rq, struct kloom_entity *entity)
{
	unsigned int measured, level;

	if (entity->held_up)
		return;
	measured = level_of(rq, entity->burst);
	/* A first burst is often spent in setting up, so it is given the benefit of the doubt. */
	level = (entity->usual + measured + (entity->age && measured > entity->usual)) / 2;
	if (level == KLOOM_LEVEL_NEW)
		level = measured > level ? KLOOM_LEVEL_MEDIUM : KLOOM_LEVEL_SMALL;
	entity->spawner = level > KLOOM_LEVEL_NEW && was_spent_on_spawns(rq, entity);
	kloom_family_learn(rq, entity, measured);
	entity->usual = level;
	entity->level = level;
	entity->spawns = 0;
	entity->overran = false;
	entity->fell = false;
	entity->passed = false;
	entity->burst = 0;
}

/* The burst at which a task falls from its level, or at which a spent task's turn is over. */
static s64 limit_of(const struct kloom_rq *rq, unsigned int level)
{
	return OVERRUN * rq->bounds[min_t(unsigned int, level, KLOOM_LEVEL_LONG)];
}

/* The task joins the spent ones, and the next one on the level waiting has to wait for that. */
static void admit(struct kloom_rq *rq, struct kloom_entity *entity, unsigned int waiting)
{
	struct kloom_class_rq *class = rq->classes[entity->counted_in];
	struct kloom_queue *queue = &class->queues[waiting];
	s64 delay = rq->slice / SPENT_PER_ADMISSION * class->queues[KLOOM_LEVEL_SPENT].length;

	queue->time = max(queue->time, class->least_time) + delay * queue->price;
	entity->level = KLOOM_LEVEL_SPENT;
}

/* Behind a backlog of heavy tasks that have no thread, each would come to keep one. */
static bool is_better_admitted(const struct kloom_rq *rq, const struct kloom_entity *entity)
{
	const struct kloom_queue *queues = rq->classes[entity->counted_in]->queues;

	return entity->level >= KLOOM_LEVEL_LARGE &&
	       queues[entity->level].length > queues[KLOOM_LEVEL_SPENT].length;
}

static void fall_if_overrun(struct kloom_rq *rq, struct kloom_entity *entity)
{
	while (entity->level < KLOOM_LEVEL_SPENT && entity->burst >= limit_of(rq, entity->level)) {
		entity->overran = true;
		entity->fell = true;
		if (entity->level < KLOOM_LEVEL_MEDIUM) {
			entity->level = KLOOM_LEVEL_MEDIUM;
			rq->wary_ticks = WARY_TICKS;
		} else if (entity->level == KLOOM_LEVEL_MEDIUM) {
			entity->level = KLOOM_LEVEL_LARGE;
		} else {
			admit(rq, entity, KLOOM_LEVEL_LONG);
		}
	}
}

/* Choosing */

/* Whether serving a level means starting a heavy task, which is likely to need a thread. */
static bool would_start_heavy(const struct kloom_rq *rq, const struct kloom_class_rq *class,
			      unsigned int level)
{
	if (level != KLOOM_LEVEL_LARGE && level != KLOOM_LEVEL_LONG)
		return false;
	if (rq->running && class == rq->serving && rq->running->level == level)
		return false;
	return !kloom_has_begun(rq, kloom_queue_first(class, level));
}

/* How far into virtual time a level's next burst would reach. An eager spawn should not wait. */
static s64 reach_of(const struct kloom_rq *rq, const struct kloom_class_rq *class,
		    unsigned int level)
{
	s64 reach = rq->bounds[level];

	if ((rq->threads_short || rq->contended_ticks) && would_start_heavy(rq, class, level))
		reach += SLICES_FOR_A_THREAD * rq->slice;
	reach *= class->queues[level].price;
	return level == KLOOM_LEVEL_EAGER ? -reach : reach;
}

static unsigned int earliest_of(struct kloom_rq *rq, struct kloom_class_rq *class,
				unsigned int levels)
{
	unsigned int best = __ffs(levels);
	s64 earliest = 0;

	for (unsigned int rest = levels; rest; rest &= rest - 1) {
		unsigned int level = __ffs(rest);
		struct kloom_queue *queue = &class->queues[level];
		s64 end;

		/* A level saves nothing up while it has no tasks. */
		queue->time = max(queue->time, class->least_time);
		end = queue->time + reach_of(rq, class, level);
		if (rest == levels || end < earliest) {
			earliest = end;
			best = level;
		}
	}
	return best;
}

static void advance_least_time(struct kloom_class_rq *class, unsigned int levels)
{
	s64 least = class->queues[__ffs(levels)].time;

	for (; levels; levels &= levels - 1)
		least = min(least, class->queues[__ffs(levels)].time);
	class->least_time = max(class->least_time, least);
}

/* A level that still has suspects in front is passed over, unless there is no other. */
static unsigned int choose_level(struct kloom_rq *rq, struct kloom_class_rq *class)
{
	unsigned int passed_over = 0, levels = kloom_class_levels(rq, class), level;
	int budget = SIFT_BATCH;

	for (;;) {
		level = earliest_of(rq, class, levels & ~passed_over ?: levels);
		if (passed_over & BIT(level) || !class->queues[level].length ||
		    kloom_family_sift(rq, class, level, &budget))
			break;
		if (class->queues[level].length) {
			passed_over |= BIT(level);
			rq->wary_ticks = WARY_TICKS;
		}
		levels = kloom_class_levels(rq, class);
	}
	advance_least_time(class, levels);
	return level;
}

/* Some task must be queued, and none running. */
struct kloom_entity *kloom_fair_choose(struct kloom_rq *rq)
{
	struct kloom_class_rq *class = kloom_class_choose(rq);

	return rq->borrower ?: kloom_queue_first(class, choose_level(rq, class));
}

/*
 * Whether a task that a new one spawns goes ahead of the other new ones. Taken in order, a tree of
 * spawns would have all its leaves alive at once. One parent in 256 is left out, at uneven
 * intervals, so that an endless line of them cannot keep the backlog waiting.
 */
bool kloom_fair_nests(struct kloom_rq *rq)
{
	if (rq->nest_switches != rq->switches) {
		rq->nest_switches = rq->switches;
		rq->nests = rq->serving->queues[KLOOM_LEVEL_NEW].length > BACKLOG_TO_NEST &&
			    hash_32(++rq->nested, 8);
	}
	return rq->nests;
}

/* Preempting */

/* A tick that comes a little early should not need another. */
static s64 rest_of_turn(const struct kloom_rq *rq, const struct kloom_entity *entity)
{
	s64 rest = limit_of(rq, entity->level) - entity->burst;

	return entity->level == KLOOM_LEVEL_SPENT && rest < rq->slice / 16 ? 0 : rest;
}

/* Each task on a level lets only one that falls to it go ahead, or a stream of them would starve it. */
static bool may_pass_first(struct kloom_rq *rq, struct kloom_entity *entity, unsigned int class)
{
	struct kloom_queue *queue = &rq->classes[class]->queues[entity->level];

	if (!queue->length)
		return true;
	if (kloom_queue_head(queue)->passed)
		return false;
	kloom_queue_head(queue)->passed = true;
	entity->passed = true;
	return true;
}

/*
 * One that only makes way for another goes on afterwards, or its thread would have to wait behind
 * all that have yet to begin. What a turn overshot, the next lacks.
 */
static void requeue_in_burst(struct kloom_rq *rq, struct kloom_entity *entity, enum kloom_reason why)
{
	bool out_of_turn = rq->loan_ends && entity->level == KLOOM_LEVEL_SPENT;
	bool goes_on = why == KLOOM_PREEMPTED ? !out_of_turn : entity->held_up;
	unsigned int class = READ_ONCE(entity->class);

	entity->held_up = false;
	fall_if_overrun(rq, entity);
	if (entity->overran)
		kloom_family_blame(rq, entity);
	if (!rest_of_turn(rq, entity)) {
		entity->burst = min(entity->burst, limit_of(rq, entity->level) + 2 * rq->slice) -
				rq->slice;
		goes_on = false;
	}
	if (why == KLOOM_UNBLOCKED && !goes_on && is_better_admitted(rq, entity))
		admit(rq, entity, entity->level);
	if (goes_on && entity->fell)
		goes_on = may_pass_first(rq, entity, class);
	entity->fell = false;
	kloom_queue_add(rq, entity, class, entity->level, goes_on);
}

/*
 * The longer a listener is kept waiting, the more it has to accept, so by its bursts alone it would
 * stay behind the heavy tasks for good. It may queue with its children instead.
 */
static void wake_spawner(struct kloom_rq *rq, struct kloom_entity *entity)
{
	unsigned int class = READ_ONCE(entity->class), level = entity->level;
	const struct kloom_queue *queues = rq->classes[class]->queues;

	if (queues[KLOOM_LEVEL_NEW].length < queues[level].length)
		level = KLOOM_LEVEL_NEW;
	kloom_queue_add(rq, entity, class, level, false);
}

void kloom_fair_enqueue_slowly(struct kloom_rq *rq, struct kloom_entity *entity,
			       enum kloom_reason why)
{
	if (why != KLOOM_PREEMPTED && entity->spawner && !entity->held_up &&
	    !kloom_has_begun(rq, entity))
		wake_spawner(rq, entity);
	else
		requeue_in_burst(rq, entity, why);
}

/* A preemption costs a thread, so a task that may be about to wait gets as long as the other would. */
static s64 grace_before(const struct kloom_rq *rq, unsigned int level)
{
	const struct kloom_entity *running = rq->running;

	return running->level >= KLOOM_LEVEL_LARGE ? 0 : max(rq->bounds[level] - running->burst, 0LL);
}

/* How long the running task may go on before this should be asked again. 0: it should stop now. */
s64 kloom_fair_patience(struct kloom_rq *rq)
{
	struct kloom_entity *running = rq->running;
	struct kloom_class_rq *class;
	unsigned int level;
	s64 rest;

	if (!running)
		return rq->slice;
	fall_if_overrun(rq, running);
	class = kloom_class_choose(rq);
	level = choose_level(rq, class);
	if (!rq->nr_queued)
		return rq->slice;
	if (rq->loan_ends)
		return max(rq->loan_ends - running->burst, 0LL);
	if (rq->borrower || class != rq->serving)
		return grace_before(rq, KLOOM_LEVEL_TINY);
	if (level < running->level && level != KLOOM_LEVEL_LONG)
		return grace_before(rq, level);

	rest = rest_of_turn(rq, running);
	if (!rest && level == running->level && !class->queues[level].length)
		return rq->slice;
	return min(rest, rq->slice);
}

/* While tasks come and go by themselves, one tick in a slice will do. */
s64 kloom_fair_tick(struct kloom_rq *rq, bool threads_short)
{
	u64 switches = rq->switches - rq->switches_at_tick;
	bool left_in_time = rq->tick_is_short && switches;
	s64 patience;

	rq->switches_at_tick = rq->switches;
	rq->threads_short = threads_short;
	WRITE_ONCE(rq->switches_often, switches >= FREQUENT_SWITCHES);
	rq->wary_ticks -= !!rq->wary_ticks;
	rq->contended_ticks -= !!rq->contended_ticks;
	kloom_family_forgive(rq);
	patience = kloom_fair_patience(rq);
	if (patience && (rq->switches_often || left_in_time) && !rq->loan_ends && !rq->wary_ticks &&
	    rq->running && rq->running->level < KLOOM_LEVEL_LARGE)
		patience = rq->slice;
	else
		patience = min(patience, kloom_fair_early_tick(rq) ?: patience);
	rq->tick_is_short = patience && patience < rq->slice;
	return patience;
}

s64 kloom_fair_early_tick(const struct kloom_rq *rq)
{
	if (rq->running && rq->loan_ends)
		return max(rq->loan_ends - rq->running->burst, 0LL);
	return rq->wary_ticks && rq->nr_queued ? limit_of(rq, KLOOM_LEVEL_NEW) : 0;
}

/* Lending */

/* Two tasks may keep blocking on each other, so after a few loans another task gets its turn. */
bool kloom_fair_lend(struct kloom_rq *rq, struct kloom_entity *entity)
{
	rq->contended_ticks = CONTENDED_TICKS;
	if (!rq->loan_ends)
		rq->loans = 0;
	if (rq->loans == MAX_LOANS)
		return false;
	rq->borrower = entity;
	return true;
}

void kloom_fair_start_loan(struct kloom_rq *rq, struct kloom_entity *entity)
{
	rq->borrower = NULL;
	rq->loans++;
	rq->loan_ends = entity->burst + rq->slice / LOANS_PER_SLICE;
}

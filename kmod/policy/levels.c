// SPDX-License-Identifier: GPL-2.0-only
/*
 * The default policy within a class. A task's level reflects the measured length of its bursts, and
 * each level has a queue. A task whose burst outgrows its level "overruns", and "falls" to a
 * heavier level.
 *
 * Each level has a virtual time, which advances by the CPU time that its tasks use, multiplied by
 * the level's price. The lightest level goes first, for as long as it is not too far ahead of the
 * others in virtual time. The prices are set so that half of the CPU is shared evenly between the
 * levels that want it, and half between their tasks.
 */
#include "policy/levels.h"

/* The period does not grow beyond this, so a longer slice does not make tiny tasks wait longer. */
#define LONGEST_PERIOD 1000000LL

/* A task falls only when its burst is this many times its level's bound, so noise is harmless. */
#define OVERRUN 2

/* Once a burst has lasted this many slices, its length no longer matters and it stops growing. */
#define MAX_TURNS 4

/* How many slices of virtual time a level may be ahead of the level that is furthest behind. */
#define CREDIT 2

/*
 * A task that has just begun a burst, or has just resumed after making way for another task, runs
 * for at least a period divided by this before it has to make way.
 */
#define LEAST_RUNS_PER_PERIOD 25

/* A loan lasts a period divided by this, which is enough to leave a short critical section. */
#define LOANS_PER_PERIOD 20

/* After an overrun, this many ticks come early: as soon as the next task could have overrun too. */
#define EARLY_TICKS 2

void kloom_levels_init(struct kloom_rq *rq, s64 slice)
{
	rq->slice = slice;
	rq->period = min(slice, LONGEST_PERIOD);
	rq->tick_length = rq->period;
	rq->bounds[KLOOM_LEVEL_EAGER] = slice / 8;
	rq->bounds[KLOOM_LEVEL_TINY] = rq->period / 32;
	rq->bounds[KLOOM_LEVEL_SMALL] = slice / 8;
	rq->bounds[KLOOM_LEVEL_NEW] = slice / 8;
	rq->bounds[KLOOM_LEVEL_MEDIUM] = slice / 2;
	rq->bounds[KLOOM_LEVEL_LARGE] = 2 * slice;
	rq->bounds[KLOOM_LEVEL_LONG] = 2 * slice;
	rq->busy_classes = BIT(0);
	kloom_guess_init(rq);
}

/* Measuring */

/*
 * Whether the task's burst is to go on across its wait for a lock. If each such wait ended a burst,
 * heavy tasks that share a lock would look light.
 */
static bool is_cut_short_by_lock(const struct kloom_entity *entity)
{
	return entity->wants_lock &&
	       (entity->level >= KLOOM_LEVEL_NEW || entity->age < KLOOM_MEASURED_AGE);
}

/*
 * Ends the task's burst, and chooses the level for its next. The usual level moves only half way to
 * the level of this burst, so that one odd burst does a task little harm.
 */
void kloom_levels_learn(struct kloom_rq *rq, struct kloom_entity *entity)
{
	unsigned int measured = KLOOM_LEVEL_TINY, level;

	if (is_cut_short_by_lock(entity))
		return;
	while (measured < KLOOM_LEVEL_LONG && entity->burst >= rq->bounds[measured])
		measured++;
	/* A first burst is often spent in setting up, so it never rounds the level up. */
	level = (entity->usual + measured + (entity->age && measured > entity->usual)) / 2;
	if (level == KLOOM_LEVEL_NEW)
		level = measured > level ? KLOOM_LEVEL_MEDIUM : KLOOM_LEVEL_SMALL;
	entity->usual = level;
	entity->level = level;
	kloom_guess_learn(rq, entity, measured);
	if (entity->age < KLOOM_MEASURED_AGE) {
		entity->age++;
		entity->family++;
	}
	entity->spawns = 0;
	entity->overran = false;
	entity->has_fallen = false;
	entity->was_passed = false;
	entity->turns = 0;
	entity->burst = 0;
}

/* Returns the length of burst at which a task falls from the level. */
static s64 limit_of(const struct kloom_rq *rq, unsigned int level)
{
	if (level == KLOOM_LEVEL_TINY)
		return OVERRUN * rq->slice / 32;
	return OVERRUN * rq->bounds[level];
}

static void fall_if_overrun(struct kloom_rq *rq, struct kloom_entity *entity)
{
	while (entity->level < KLOOM_LEVEL_LONG && entity->burst >= limit_of(rq, entity->level)) {
		if (entity->level < KLOOM_LEVEL_MEDIUM)
			rq->early_ticks = EARLY_TICKS;
		entity->level += entity->level == KLOOM_LEVEL_SMALL ? 2 : 1;
		entity->overran = true;
		entity->has_fallen = true;
		entity->turns = entity->level == KLOOM_LEVEL_LONG ? MAX_TURNS : 0;
	}
}

/* Choosing */

/* Sets the level's price to the inverse of its share of the class's CPU time. */
static void set_price(const struct kloom_rq *rq, struct kloom_class_rq *class, unsigned int level,
		      unsigned int levels)
{
	bool runs = rq->running && class == rq->serving;
	u64 own = class->queues[level].length + (runs && rq->running->level == level);
	u64 tasks = runs, nr_levels = 0;

	for (; levels; levels &= levels - 1, nr_levels++)
		tasks += class->queues[__ffs(levels)].length;
	class->queues[level].price =
		(2 * tasks * nr_levels << KLOOM_PRICE_SHIFT) / (own * nr_levels + tasks);
}

/*
 * Brings least_time up to date. A level that has had no tasks is first moved up to least_time, so
 * that it saves nothing up while it is idle.
 */
static void advance_least_time(struct kloom_class_rq *class, unsigned int levels)
{
	s64 least = LLONG_MAX;

	for (; levels; levels &= levels - 1) {
		struct kloom_queue *queue = &class->queues[__ffs(levels)];

		queue->time = max(queue->time, class->least_time);
		least = min(least, queue->time);
	}
	class->least_time = least;
}

/*
 * Chooses the lightest level that is within its credit, preferring levels that are fully sorted.
 * The level that is furthest behind is always within its credit, so there is always a choice.
 */
static unsigned int choose_level(struct kloom_rq *rq, struct kloom_class_rq *class)
{
	unsigned int unsorted = kloom_guess_sort(rq, class), levels = kloom_class_levels(rq, class);
	unsigned int within = 0, level;

	advance_least_time(class, levels);
	for (unsigned int rest = levels; rest; rest &= rest - 1)
		if (class->queues[__ffs(rest)].time - class->least_time <= CREDIT * rq->slice)
			within |= BIT(__ffs(rest));
	level = __ffs(within & ~unsorted ?: within);
	set_price(rq, class, level, levels);
	if (unsorted)
		rq->early_ticks = EARLY_TICKS;
	return level;
}

/* Some task must be queued, and none running. */
struct kloom_entity *kloom_levels_choose(struct kloom_rq *rq)
{
	struct kloom_class_rq *class = kloom_class_choose(rq);

	return rq->borrower ?: kloom_queue_first(class, choose_level(rq, class));
}

/* Preempting */

/*
 * Returns how much is left of the task's turn. A very small rest counts as none, so that a tick
 * which comes a little early need not be followed by another.
 */
static s64 rest_of_turn(const struct kloom_rq *rq, const struct kloom_entity *entity)
{
	s64 rest = (entity->turns + 1) * rq->slice - entity->burst;

	if (entity->level < KLOOM_LEVEL_LONG)
		return limit_of(rq, entity->level) - entity->burst;
	return rest < rq->slice / 16 ? 0 : rest;
}

/* Ends a long task's turn. Past MAX_TURNS, a slice is taken off the burst instead of counted. */
static void count_turn(const struct kloom_rq *rq, struct kloom_entity *entity)
{
	if (entity->turns < MAX_TURNS && entity->burst < (MAX_TURNS + 1) * rq->slice) {
		entity->turns++;
		return;
	}
	entity->turns = MAX_TURNS;
	entity->burst = min(entity->burst, (MAX_TURNS + 3) * rq->slice) - rq->slice;
}

/*
 * A waiter for a lock is being queued, so the task that had the lock has released it. That task's
 * loan and its least run end here.
 */
static void end_claims(struct kloom_rq *rq)
{
	rq->made_way = NULL;
	if (rq->loan_ends)
		rq->loan_ends = 1;
}

/*
 * Whether a task that has just fallen goes to the front of its new queue, to finish its burst ahead
 * of tasks that have yet to begin theirs. Each queued task can be passed only once, so a stream of
 * falling tasks cannot starve the queue.
 */
static bool passes_first(struct kloom_entity *fallen, const struct kloom_queue *queue)
{
	if (!queue->length)
		return true;
	if (kloom_queue_head(queue)->was_passed)
		return false;
	kloom_queue_head(queue)->was_passed = true;
	fallen->was_passed = true;
	return true;
}

/*
 * Queues a task that may be in the middle of a burst. The task keeps its place at the front if it
 * only made way for another task, or waited for a lock. If the task overshot its turn, its next
 * turn is shorter by as much. The time of a loan comes off its next turn too.
 */
void kloom_levels_requeue(struct kloom_rq *rq, struct kloom_entity *entity, enum kloom_reason why)
{
	bool was_on_loan = why == KLOOM_PREEMPTED && rq->loan_ends;
	bool keeps_place = why == KLOOM_PREEMPTED ? !was_on_loan || rq->borrower_was_first :
						    is_cut_short_by_lock(entity);
	unsigned int class = READ_ONCE(entity->class);

	if (entity->wants_lock)
		end_claims(rq);
	entity->wants_lock = false;
	fall_if_overrun(rq, entity);
	if (entity->overran)
		kloom_guess_count_overrun(rq, entity);
	if (entity->has_fallen && kloom_guess_is_spawning(rq, entity)) {
		kloom_levels_learn(rq, entity);
		keeps_place = false;
	}
	if (!was_on_loan && !rest_of_turn(rq, entity)) {
		count_turn(rq, entity);
		keeps_place = false;
	}
	if (!keeps_place || entity->has_fallen)
		entity->was_passed = false;
	if (keeps_place && entity->has_fallen)
		keeps_place = passes_first(entity, &rq->classes[class]->queues[entity->level]);
	entity->has_fallen = false;

	if (why == KLOOM_PREEMPTED) {
		rq->likely_holder = entity;
		rq->made_way = keeps_place ? entity : NULL;
		rq->made_way_at = entity->burst;
	}
	kloom_queue_add(rq, entity, class,
			entity->burst ? entity->level : kloom_guess_level(rq, entity, class),
			keeps_place);
}

/*
 * Returns how long the running task may still run before it has to make way. Without such a least
 * run, the cost of being switched could use up all of a task's share.
 */
static s64 rest_of_least_run(const struct kloom_rq *rq)
{
	const struct kloom_entity *running = rq->running;
	s64 since = running->burst, to_finish = min(rq->slice / 4, rq->period);

	/*
	 * A task that is known to be light will soon be done, which costs less than preempting it.
	 */
	if (running->level < KLOOM_LEVEL_NEW && running->age == KLOOM_MEASURED_AGE &&
	    since < to_finish)
		return to_finish - since;
	if (running == rq->made_way && since >= rq->made_way_at)
		since -= rq->made_way_at;
	else if (running->level >= KLOOM_LEVEL_MEDIUM)
		return 0;
	return max(rq->period / LEAST_RUNS_PER_PERIOD - since, 0LL);
}

/*
 * Returns how long the running task may go on before the caller should ask again, or 0 if the task
 * should stop now.
 */
s64 kloom_levels_time_left(struct kloom_rq *rq)
{
	struct kloom_entity *running = rq->running;
	struct kloom_class_rq *class;
	unsigned int level;
	s64 rest;

	if (!running)
		return rq->period;
	fall_if_overrun(rq, running);
	class = kloom_class_choose(rq);
	level = choose_level(rq, class);
	if (class == rq->serving && level == running->level && !class->queues[level].length)
		running->has_fallen = false;
	if (!rq->nr_queued)
		return rq->period;
	if (rq->loan_ends)
		return max(rq->loan_ends - running->burst, 0LL);
	if (rq->borrower || class != rq->serving || level < running->level || running->has_fallen)
		return rest_of_least_run(rq);

	rest = rest_of_turn(rq, running);
	if (!rest && level == running->level && !class->queues[level].length)
		return rq->period;
	return min(rest, rq->period);
}

/*
 * Decides whether the running task stops, and when the next tick comes. While light tasks give up
 * the executor by themselves, one tick in each period is enough.
 */
struct kloom_tick kloom_levels_tick(struct kloom_rq *rq)
{
	s64 switches = rq->switches - rq->switches_at_tick;
	s64 time_left = rq->period, again = rq->period;
	bool runs_light;

	rq->switches_at_tick = rq->switches;
	rq->early_ticks -= !!rq->early_ticks;
	kloom_guess_tick(rq);
	/* If a slice is longer than a period, its extra ticks look only at a task that runs on. */
	rq->since_review += rq->period;
	if (switches <= 1 || rq->since_review >= rq->slice) {
		rq->since_review = 0;
		time_left = kloom_levels_time_left(rq);
	}
	runs_light = !rq->running || rq->running->level < KLOOM_LEVEL_MEDIUM;
	/*
	 * With frequent switches, a queued task waits less than waking a thread for it would take.
	 */
	WRITE_ONCE(rq->switches_often,
		   runs_light && switches > 1 && switches * (rq->period / 8) >= rq->tick_length &&
			   (!rq->running || rq->running->burst < rq->period / 4));

	if (time_left && (!runs_light || !switches || rq->loan_ends))
		again = time_left;
	if (rq->early_ticks && rq->nr_queued)
		again = min(again, limit_of(rq, KLOOM_LEVEL_NEW));
	if (again < rq->period)
		rq->since_review = rq->slice;
	rq->tick_length = again;
	return (struct kloom_tick){ .stops = !time_left, .again = again };
}

/* Lending */

/*
 * Lets a queued task that holds a lock run next, out of turn. Returns how long this loan lasts, or
 * 0 if the task is a whole turn ahead already and gets no loan.
 */
s64 kloom_levels_lend(struct kloom_rq *rq, struct kloom_entity *entity)
{
	if (!entity || entity->burst >= (MAX_TURNS + 2) * rq->slice)
		return 0;
	rq->since_review = rq->slice;
	rq->borrower = entity;
	rq->borrower_was_first =
		entity == kloom_queue_first(rq->classes[entity->counted_in], entity->level);
	rq->loan_length = rq->period / LOANS_PER_PERIOD;
	return rq->loan_length;
}

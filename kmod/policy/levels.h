/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The inline part of the default policy: all that a switch between light tasks of one class needs.
 * levels.c has the rest, and explains the policy.
 */
#ifndef _KLOOM_POLICY_LEVELS_H
#define _KLOOM_POLICY_LEVELS_H

#include "policy/classes.h"
#include "policy/guess.h"

void kloom_levels_init(struct kloom_rq *rq, s64 slice);
void kloom_levels_learn(struct kloom_rq *rq, struct kloom_entity *entity);
void kloom_levels_requeue(struct kloom_rq *rq, struct kloom_entity *entity, enum kloom_reason why);
struct kloom_entity *kloom_levels_choose(struct kloom_rq *rq);
s64 kloom_levels_time_left(struct kloom_rq *rq);
struct kloom_tick kloom_levels_tick(struct kloom_rq *rq);
s64 kloom_levels_lend(struct kloom_rq *rq, struct kloom_entity *entity);

static __always_inline void kloom_levels_enqueue(struct kloom_rq *rq, struct kloom_entity *entity,
						 enum kloom_reason why)
{
	unsigned int level = entity->level;
	bool at_front = false;

	if (why == KLOOM_PREEMPTED || why == KLOOM_UNBLOCKED ||
	    (why == KLOOM_WOKEN && unlikely(entity->wants_lock || entity->spawner))) {
		kloom_levels_requeue(rq, entity, why);
		return;
	}
	/* A task may be back from a lock without having been queued, so the flag may be stale. */
	if (why == KLOOM_EAGER || why == KLOOM_YIELDED || why == KLOOM_STOPPED)
		entity->wants_lock = false;
	if (why == KLOOM_EAGER) {
		level = KLOOM_LEVEL_EAGER;
		at_front = true;
	} else if (why == KLOOM_STOPPED && unlikely(entity->spawner)) {
		level = kloom_guess_level(rq, entity, READ_ONCE(entity->class));
	} else if (why == KLOOM_MOVED) {
		/* A light task in mid-burst goes first, since it may be keeping a thread. */
		at_front = entity->burst && level < KLOOM_LEVEL_MEDIUM;
	} else if (why == KLOOM_YIELDED) {
		level = max_t(unsigned int, level, KLOOM_LEVEL_NEW);
	} else if (why == KLOOM_CHILD && rq->running) {
		rq->running->spawns += rq->running->spawns < KLOOM_MAX_SPAWNS;
		at_front = rq->running->level == KLOOM_LEVEL_NEW &&
			   kloom_guess_child_goes_first(rq);
	}
	kloom_queue_add(rq, entity, READ_ONCE(entity->class), level, at_front);
}

/*
 * Keeps the virtual time of the only level in use equal to least_time, so that the level has
 * neither credit nor debt when another level gets tasks.
 */
static __always_inline void kloom_levels_catch_up(struct kloom_class_rq *class,
						  struct kloom_queue *queue)
{
	class->least_time = max(class->least_time, queue->time);
	queue->time = class->least_time;
}

/*
 * A short cut that saves 4% of a shared task's spawn and join. If only one level of one class is in
 * use, there is nothing to choose, and this returns that level's queue. Otherwise it returns NULL.
 */
static __always_inline struct kloom_queue *kloom_levels_only_queue(struct kloom_rq *rq)
{
	struct kloom_class_rq *class = rq->serving;
	struct kloom_queue *queue;

	if (unlikely(!class->levels))
		return NULL;
	queue = &class->queues[__ffs(class->levels)];
	if (unlikely(queue->length != rq->nr_queued || rq->busy_classes != class->bit ||
		     rq->borrower || kloom_has_family_record(rq, kloom_queue_head(queue))))
		return NULL;
	kloom_levels_catch_up(class, queue);
	return queue;
}

/*
 * A level is not charged for a task that has fallen to it and has not been queued on it yet.
 * Otherwise a stream of falling tasks would keep the level in debt.
 */
static __always_inline void kloom_levels_charge(struct kloom_class_rq *class,
						const struct kloom_entity *entity, s64 time)
{
	struct kloom_queue *queue = &class->queues[entity->level];

	if (likely(!entity->has_fallen))
		queue->time += time * queue->price >> KLOOM_PRICE_SHIFT;
	class->time += (u64)time * class->price;
}

static __always_inline void kloom_levels_end_burst(struct kloom_rq *rq, struct kloom_entity *entity)
{
	/* There is nothing to learn from one more tiny burst. */
	if (unlikely(entity->burst >= rq->bounds[KLOOM_LEVEL_TINY] ||
		     entity->usual != KLOOM_LEVEL_TINY || entity->age != KLOOM_MEASURED_AGE ||
		     kloom_has_family_record(rq, entity))) {
		kloom_levels_learn(rq, entity);
		return;
	}
	entity->level = KLOOM_LEVEL_TINY;
	entity->spawns = 0;
	entity->burst = 0;
}

#endif /* _KLOOM_POLICY_LEVELS_H */

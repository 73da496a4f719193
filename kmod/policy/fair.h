/* SPDX-License-Identifier: GPL-2.0-only */
/* The default policy: what a switch between light tasks of one class runs. fair.c has the rest. */
#ifndef _KLOOM_POLICY_FAIR_H
#define _KLOOM_POLICY_FAIR_H

#include "policy/class.h"
#include "policy/family.h"

void kloom_fair_init(struct kloom_rq *rq, s64 slice);
struct kloom_entity *kloom_fair_choose(struct kloom_rq *rq);
void kloom_fair_learn(struct kloom_rq *rq, struct kloom_entity *entity);
void kloom_fair_enqueue_slowly(struct kloom_rq *rq, struct kloom_entity *entity,
			       enum kloom_reason why);
bool kloom_fair_nests(struct kloom_rq *rq);
s64 kloom_fair_patience(struct kloom_rq *rq);
s64 kloom_fair_tick(struct kloom_rq *rq, bool threads_short);
s64 kloom_fair_early_tick(const struct kloom_rq *rq);
bool kloom_fair_lend(struct kloom_rq *rq, struct kloom_entity *entity);
void kloom_fair_start_loan(struct kloom_rq *rq, struct kloom_entity *entity);

static __always_inline void kloom_fair_enqueue(struct kloom_rq *rq, struct kloom_entity *entity,
					       enum kloom_reason why)
{
	unsigned int level = entity->level;
	bool at_front = false;

	if (why == KLOOM_PREEMPTED || why == KLOOM_UNBLOCKED ||
	    (why == KLOOM_WOKEN && unlikely(entity->held_up || entity->spawner))) {
		kloom_fair_enqueue_slowly(rq, entity, why);
		return;
	}
	/* It has come back from a lock and given way before it could be queued for that. */
	if (why == KLOOM_EAGER || why == KLOOM_YIELDED || why == KLOOM_STOPPED)
		entity->held_up = false;
	if (why == KLOOM_EAGER) {
		level = KLOOM_LEVEL_EAGER;
		at_front = true;
	} else if (why == KLOOM_YIELDED) {
		level = max_t(unsigned int, level, KLOOM_LEVEL_NEW);
	} else if (why == KLOOM_CHILD && rq->running) {
		rq->running->spawns += rq->running->spawns < KLOOM_MAX_SPAWNS;
		at_front = rq->running->level == KLOOM_LEVEL_NEW && kloom_fair_nests(rq);
	}
	kloom_queue_add(rq, entity, READ_ONCE(entity->class), level, at_front);
}

/* For the only level in use, which has saved nothing up and owes nothing. */
static __always_inline void kloom_fair_catch_up(struct kloom_class_rq *class,
						struct kloom_queue *queue)
{
	class->least_time = max(class->least_time, queue->time);
	queue->time = class->least_time;
}

/* With one level of one class in use, there is nothing to choose: that level's queue, or NULL. */
static __always_inline struct kloom_queue *kloom_fair_only_queue(struct kloom_rq *rq)
{
	struct kloom_class_rq *class = rq->serving;
	struct kloom_queue *queue;

	if (unlikely(!class->levels))
		return NULL;
	queue = &class->queues[__ffs(class->levels)];
	if (unlikely(queue->length != rq->nr_queued || rq->busy_classes != class->bit ||
		     rq->borrower || kloom_is_watched(rq, kloom_queue_head(queue))))
		return NULL;
	kloom_fair_catch_up(class, queue);
	return queue;
}

static __always_inline void kloom_fair_charge(struct kloom_class_rq *class, unsigned int level,
					      s64 time)
{
	struct kloom_queue *queue = &class->queues[level];

	queue->time += time * queue->price;
	class->time += (u64)time * class->price;
}

static __always_inline void kloom_fair_end_burst(struct kloom_rq *rq, struct kloom_entity *entity)
{
	/* There is nothing to learn from one more tiny burst. */
	if (unlikely(entity->burst >= rq->bounds[KLOOM_LEVEL_TINY] ||
		     entity->usual != KLOOM_LEVEL_TINY || entity->age != KLOOM_GROWN_UP ||
		     kloom_is_watched(rq, entity))) {
		kloom_fair_learn(rq, entity);
		return;
	}
	entity->level = KLOOM_LEVEL_TINY;
	entity->spawns = 0;
	entity->burst = 0;
}

#endif /* _KLOOM_POLICY_FAIR_H */

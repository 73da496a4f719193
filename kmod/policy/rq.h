/* SPDX-License-Identifier: GPL-2.0-only */
/* The words and the state that the policies share with their callers. policy.h has the calls. */
#ifndef _KLOOM_POLICY_RQ_H
#define _KLOOM_POLICY_RQ_H

#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/list.h>

#define KLOOM_MAX_CLASSES 64 /* the bits of a word */
#define KLOOM_NR_FAMILIES 64 /* that one run queue can be watching */
#define KLOOM_MAX_SPAWNS 255 /* that are counted in one burst */
#define KLOOM_MEASURED_AGE 3 /* bursts, after which a task's own record can be trusted */
#define KLOOM_PRICE_SHIFT 8 /* a level that has the CPU to itself pays 1 << this */

/* How long a task that is back from a blocking call may run on without the executor. */
#define KLOOM_GRACE 50000

/* Why a task is being queued. */
enum kloom_reason {
	KLOOM_NEW,
	KLOOM_CHILD, /* is new, and the running task made it */
	KLOOM_EAGER, /* made an eager spawn, or is its child, which is queued second */
	KLOOM_WOKEN,
	KLOOM_YIELDED,
	KLOOM_STOPPED, /* in a call that did not have to wait */
	KLOOM_PREEMPTED, /* in the middle of a burst, as is the next */
	KLOOM_UNBLOCKED, /* was running without the executor */
	KLOOM_MOVED, /* from another run queue or class */
};

/* A burst is the CPU time that a task uses from one wait, yield or blocking call to the next. */
enum kloom_level {
	KLOOM_LEVEL_EAGER, /* last in, first out */
	KLOOM_LEVEL_TINY, /* its bursts take less than 1/32 of a period */
	KLOOM_LEVEL_SMALL, /* 1/8 of a slice */
	KLOOM_LEVEL_NEW, /* has had none, or has just yielded */
	KLOOM_LEVEL_MEDIUM, /* 1/2 */
	KLOOM_LEVEL_LARGE, /* 2 slices */
	KLOOM_LEVEL_LONG, /* more; these take turns of a slice */
	KLOOM_NR_LEVELS,
};

/* A task, to the policy. */
struct kloom_entity {
	struct list_head link;
	s64 burst; /* so far */
	u16 family; /* plus age */
	u8 class; /* anyone may write it; it counts from the next enqueue */
	u8 counted_in; /* the class in which it is queued or runs */
	u8 level; /* at which it is queued or runs */
	u8 spawns; /* in this burst, up to KLOOM_MAX_SPAWNS */
	u8 usual : 3; /* the level at which its next burst will begin */
	u8 age : 2; /* bursts, up to KLOOM_MEASURED_AGE */
	u8 overran : 1; /* this burst has outgrown its level */
	u8 wants_lock : 1; /* it has waited for one, and has not been queued since */
	u8 spawner : 1; /* its last burst was long, but went on spawns */
	u8 has_fallen : 1; /* to this level, and has not had a turn on it yet */
	u8 was_passed : 1; /* in its queue, by one that had fallen; or it is that one */
	u8 turns : 3; /* of a slice, that it has had in this burst, if it is long */
	u8 overrun_is_counted : 1; /* its family has been blamed for this burst */
};

struct kloom_queue {
	struct list_head entities;
	s64 time; /* virtual: what its tasks have used, by their price */
	unsigned int length;
	u16 bit; /* for it in a set of levels */
	u16 price;
};

/* One class's part of one run queue. */
struct kloom_class_rq {
	unsigned int levels; /* a bit for each queue that has tasks */
	s64 least_time; /* of the levels in use: where one begins that was not */
	u64 time; /* virtual, and wraps: what its tasks have used, by its price */
	u64 bit; /* for it in a set of classes */
	u32 price;
	u32 weight;
	struct kloom_queue queues[KLOOM_NR_LEVELS];
};

/* Tasks of one family and age, some of which have lately overrun. */
struct kloom_family_record {
	u16 family;
	u16 last_counted; /* a hash, so that a slot is one word */
	u8 overruns; /* in a row */
	u8 least; /* the lightest level to which those fell */
	u8 presumed; /* the others are not tried at any lighter level */
};

/* What a tick is to do. */
struct kloom_tick {
	bool stops; /* the running task */
	s64 again; /* when the next is due */
};

/* The caller guards it with a lock. What is written with WRITE_ONCE() may be read without. */
struct kloom_rq {
	bool cooperative; /* chooses fifo.h over levels.h */
	bool switches_often; /* so that a lone queued task is not worth moving */
	unsigned int nr_queued;
	u64 switches;
	struct kloom_entity *running;
	struct kloom_class_rq *serving; /* the class of the task that ran last */
	u64 queued_classes; /* a bit for each that has tasks queued */
	struct kloom_class_rq *classes[KLOOM_MAX_CLASSES];
	struct kloom_class_rq default_class;

	/* The rest is not for the cooperative order. */
	u64 busy_classes; /* those that had tasks at the last choice */
	s64 slice; /* a long task's turn */
	s64 period; /* of the tick: the same, but at most a millisecond */
	s64 bounds[KLOOM_NR_LEVELS];
	struct kloom_entity *borrower; /* is queued, and goes next */
	bool borrower_was_first; /* in its queue */
	s64 loan_length;
	s64 loan_ends; /* at this burst of the running task; 0 if it has no loan */
	struct kloom_entity *likely_holder; /* the task that was preempted last, while it is queued */
	const struct kloom_entity *made_way; /* the same, if it kept its place; only ever compared */
	s64 made_way_at; /* its burst then */
	u8 early_ticks; /* that come early, after an overrun */
	s64 tick_length;
	s64 since_review; /* a tick that finds a slice here asks whether to stop the running task */
	u64 switches_at_tick;

	/* These are guess.c's. */
	u8 next_to_expire; /* counts through the record */
	bool nests; /* the running task's children go first; decided at nest_switches */
	u32 nested;
	u64 nest_switches;
	struct kloom_family_record families[KLOOM_NR_FAMILIES];
};

static __always_inline void kloom_queue_add(struct kloom_rq *rq, struct kloom_entity *entity,
					    unsigned int id, unsigned int level, bool at_front)
{
	struct kloom_class_rq *class = rq->classes[id];
	struct kloom_queue *queue = &class->queues[level];
	unsigned int length = queue->length;

	entity->counted_in = id;
	WRITE_ONCE(queue->length, length + 1);
	WRITE_ONCE(rq->nr_queued, rq->nr_queued + 1);
	entity->level = level;
	if (!length) {
		class->levels |= queue->bit;
		WRITE_ONCE(rq->queued_classes, rq->queued_classes | class->bit);
	}
	if (at_front)
		list_add(&entity->link, &queue->entities);
	else
		list_add_tail(&entity->link, &queue->entities);
}

/* For a caller that has the entity's class and queue at hand. */
static __always_inline void __kloom_queue_remove(struct kloom_rq *rq, struct kloom_class_rq *class,
						 struct kloom_queue *queue,
						 struct kloom_entity *entity)
{
	unsigned int length = queue->length - 1;

	WRITE_ONCE(rq->nr_queued, rq->nr_queued - 1);
	WRITE_ONCE(queue->length, length);
	if (!length) {
		class->levels ^= queue->bit;
		if (!class->levels)
			WRITE_ONCE(rq->queued_classes, rq->queued_classes ^ class->bit);
	}
	list_del(&entity->link);
}

static __always_inline void kloom_queue_remove(struct kloom_rq *rq, struct kloom_entity *entity)
{
	struct kloom_class_rq *class = rq->classes[entity->counted_in];

	__kloom_queue_remove(rq, class, &class->queues[entity->level], entity);
}

static __always_inline struct kloom_entity *kloom_queue_head(const struct kloom_queue *queue)
{
	return list_first_entry(&queue->entities, struct kloom_entity, link);
}

static __always_inline struct kloom_entity *kloom_queue_first(const struct kloom_class_rq *class,
							      unsigned int level)
{
	return kloom_queue_head(&class->queues[level]);
}

#endif /* _KLOOM_POLICY_RQ_H */

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The policy's data: a task as the policy sees it (an entity), and an executor as the policy sees
 * it (a run queue). A run queue has a part for each class, and each part has a queue for each
 * level. All times are in nanoseconds. policy.h has the functions that callers use.
 */
#ifndef _KLOOM_POLICY_RQ_H
#define _KLOOM_POLICY_RQ_H

#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/list.h>

#define KLOOM_MAX_CLASSES 64 /* a set of classes is one 64-bit word */
#define KLOOM_NR_FAMILIES 64 /* how many families one run queue can have records of */
#define KLOOM_MAX_SPAWNS 255 /* spawns in one burst are counted up to this */
#define KLOOM_MEASURED_AGE 3 /* after this many bursts, a task's own history is trusted */
#define KLOOM_PRICE_SHIFT 8 /* a level that has the CPU to itself has the price 1 << this */

/* How long a task that is back from a blocking call may run on without the executor. */
#define KLOOM_GRACE 50000

/* Why a task is being queued. */
enum kloom_reason {
	KLOOM_NEW,
	KLOOM_CHILD, /* it is new, and the running task spawned it */
	KLOOM_EAGER, /* it is the parent or the child of an eager spawn; queue the parent first */
	KLOOM_WOKEN,
	KLOOM_YIELDED,
	KLOOM_STOPPED, /* it was stopped at the end of a request that did not have to wait */
	KLOOM_PREEMPTED, /* it was stopped in the middle of a burst */
	KLOOM_UNBLOCKED, /* the same, but it was running without the executor */
	KLOOM_MOVED, /* it comes from another run queue or class */
};

/*
 * A burst is the CPU time that a task uses from one wait, yield or blocking call to the next.
 * Levels sort tasks by the length of their bursts, the lightest first.
 */
enum kloom_level {
	KLOOM_LEVEL_EAGER, /* the tasks of eager spawns; last in, first out */
	KLOOM_LEVEL_TINY, /* bursts under 1/32 of a period */
	KLOOM_LEVEL_SMALL, /* under 1/8 of a slice */
	KLOOM_LEVEL_NEW, /* the task has had no burst yet, or has just yielded */
	KLOOM_LEVEL_MEDIUM, /* under 1/2 of a slice */
	KLOOM_LEVEL_LARGE, /* under 2 slices */
	KLOOM_LEVEL_LONG, /* longer bursts; these tasks take turns of one slice */
	KLOOM_NR_LEVELS,
};

/* A task, as the policy sees it. */
struct kloom_entity {
	struct list_head link;
	s64 burst; /* the length of the present burst so far */
	u16 family; /* a hash of the spawn's family, plus age; see guess.c */
	u8 class; /* anyone may write this; it takes effect at the next enqueue */
	u8 counted_in; /* the class in which it is queued or runs */
	u8 level; /* the level on which it is queued or runs */
	u8 spawns; /* in this burst, up to KLOOM_MAX_SPAWNS */
	u8 usual : 3; /* the level at which its next burst will begin */
	u8 age : 2; /* how many bursts it has had, up to KLOOM_MEASURED_AGE */
	u8 overran : 1; /* this burst has outgrown its level */
	u8 wants_lock : 1; /* it has waited for a lock, and has not been queued since */
	u8 spawner : 1; /* its last burst was long, but was spent on spawns */
	u8 has_fallen : 1; /* it has fallen to this level, and has not had a turn here yet */
	u8 was_passed : 1; /* a fallen task has passed it in its queue, or it passed another */
	u8 turns : 3; /* how many turns of a slice it has had in this burst, if it is long */
	u8 overrun_is_counted : 1; /* this burst has been counted against its family */
};

/* The queue of one level of one class. */
struct kloom_queue {
	struct list_head entities;
	s64 time; /* virtual: the CPU time that its tasks have used, multiplied by price */
	unsigned int length;
	u16 bit; /* this level's bit in a set of levels */
	u16 price; /* the inverse of the level's share; see KLOOM_PRICE_SHIFT */
};

/* One class's part of one run queue. */
struct kloom_class_rq {
	unsigned int levels; /* a bit for each queue that has tasks */
	s64 least_time; /* the least time of the levels in use; an idle level resumes from here */
	u64 time; /* virtual: the CPU time that its tasks have used, multiplied by price; wraps */
	u64 bit; /* this class's bit in a set of classes */
	u32 price; /* inversely proportional to weight */
	u32 weight;
	struct kloom_queue queues[KLOOM_NR_LEVELS];
};

/* What is known of a family in which some tasks have lately overrun. See guess.c. */
struct kloom_family_record {
	u16 family;
	u16 last_counted; /* the task that overran last; a hash, so that a record is one word */
	u8 overruns; /* how many bursts in a row have overrun */
	u8 least; /* the lightest level to which those bursts fell */
	u8 presumed; /* the family's other tasks are not tried on any lighter level */
};

/* What a tick is to do. */
struct kloom_tick {
	bool stops; /* the running task is to stop */
	s64 again; /* the time until the next tick */
};

/*
 * An executor's run queue. The caller guards it with a lock. The fields that are written with
 * WRITE_ONCE() may also be read without that lock.
 */
struct kloom_rq {
	bool cooperative; /* chooses fifo.h over levels.h */
	bool switches_often; /* a lone queued task will run soon, so it is not worth moving */
	unsigned int nr_queued;
	u64 switches;
	struct kloom_entity *running;
	struct kloom_class_rq *serving; /* the class of the task that runs, or that ran last */
	u64 queued_classes; /* a bit for each class that has tasks queued */
	struct kloom_class_rq *classes[KLOOM_MAX_CLASSES];
	struct kloom_class_rq default_class;

	/* The cooperative order makes no use of the rest. */
	u64 busy_classes; /* a bit for each class that had tasks at the last choice */
	s64 slice; /* a long task's turn */
	s64 period; /* between ticks: a slice, but at most a millisecond */
	s64 bounds[KLOOM_NR_LEVELS]; /* a burst fits a level if it is shorter than this */
	struct kloom_entity *borrower; /* a queued task that has been lent a turn, and goes next */
	bool borrower_was_first; /* it was at the front of its queue, and goes back there */
	s64 loan_length;
	s64 loan_ends; /* the running task's burst at which its loan ends; 0 if it has no loan */
	struct kloom_entity *likely_holder; /* the task preempted last, while it is queued */
	const struct kloom_entity *made_way; /* that task, if it kept its place; only compared */
	s64 made_way_at; /* the burst of made_way when it was preempted */
	u8 early_ticks; /* how many more ticks are to come early, after an overrun */
	s64 tick_length; /* the time from the last tick to the next */
	s64 since_review; /* once this reaches a slice, a tick asks whether the task should stop */
	u64 switches_at_tick;

	/* Only guess.c uses these. */
	u8 next_to_expire; /* cycles through families[], one slot in each tick */
	bool nests; /* the running task's children go ahead of the other new tasks */
	u32 nested; /* counts the parents for which that was considered */
	u64 nest_switches; /* the value of switches when nests was decided */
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

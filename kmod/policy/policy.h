/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The policy decides which task runs next, and for how long. docs/scheduling.md gives the rules,
 * and this header is the interface for the rest of the module.
 *
 * The policy has no lock, timer, thread or clock, and calls nothing outside this directory. Its
 * callers say what happened and how much CPU time that took, in nanoseconds, and carry out its
 * answers. So selftests/policy/ can run the same code in user space, in simulated time.
 */
#ifndef _KLOOM_POLICY_H
#define _KLOOM_POLICY_H

#include <linux/hash.h>

#include "policy/classes.h"
#include "policy/fifo.h"
#include "policy/levels.h"

/* The most tasks to move at once. This bounds the time for which two run queues are locked. */
#define KLOOM_MOVE_BATCH 32

/* Of the requests that do not wait, one in this many reads the clock. It must divide 256. */
#define KLOOM_CALLS_PER_CHECK 4

/* rq must be zeroed. */
static inline void kloom_rq_init(struct kloom_rq *rq, bool cooperative, s64 slice,
				 unsigned int default_weight)
{
	rq->cooperative = cooperative;
	rq->serving = &rq->default_class;
	kloom_class_add(rq, 0, &rq->default_class, default_weight);
	kloom_levels_init(rq, slice);
}

/* The caller provides the memory for class, which must last as long as rq. */
static inline void kloom_rq_add_class(struct kloom_rq *rq, unsigned int id,
				      struct kloom_class_rq *class, unsigned int weight)
{
	kloom_class_add(rq, id, class, weight);
}

static inline void kloom_entity_init(struct kloom_entity *entity, unsigned int class, u32 family)
{
	u32 mixed = family * GOLDEN_RATIO_32;

	*entity = (struct kloom_entity){
		.family = mixed ^ mixed >> 16,
		.class = class,
		.level = KLOOM_LEVEL_NEW,
		.usual = KLOOM_LEVEL_NEW,
	};
}

/* Without preemption there is no tick, and a task keeps the executor even if its thread sleeps. */
static inline bool kloom_rq_preempts(const struct kloom_rq *rq)
{
	return !rq->cooperative;
}

/* Queueing */

static __always_inline void kloom_rq_enqueue(struct kloom_rq *rq, struct kloom_entity *entity,
					     enum kloom_reason why)
{
	if (unlikely(rq->cooperative))
		kloom_fifo_enqueue(rq, entity, why);
	else
		kloom_levels_enqueue(rq, entity, why);
}

/* Takes out a queued task that is to move to another run queue, or to run without the executor. */
static inline void kloom_rq_dequeue(struct kloom_rq *rq, struct kloom_entity *entity)
{
	kloom_queue_remove(rq, entity);
	if (rq->borrower == entity)
		rq->borrower = NULL;
	if (rq->likely_holder == entity)
		rq->likely_holder = NULL;
}

/* The queued task that the policy has chosen to run next. */
struct kloom_pick {
	struct kloom_entity *entity;
	struct kloom_queue *only_queue; /* its queue, if no other queue was in use; else NULL */
};

/* Some task must be queued, and none running. */
static __always_inline struct kloom_pick kloom_rq_peek(struct kloom_rq *rq)
{
	struct kloom_queue *queue;

	if (unlikely(rq->cooperative))
		return (struct kloom_pick){ kloom_fifo_peek(rq) };
	queue = kloom_levels_only_queue(rq);
	if (unlikely(!queue))
		return (struct kloom_pick){ kloom_levels_choose(rq) };
	return (struct kloom_pick){ kloom_queue_head(queue), queue };
}

/* Running */

static __always_inline void kloom_rq_count_start(struct kloom_rq *rq, struct kloom_entity *entity)
{
	rq->switches++;
	rq->running = entity;
	rq->loan_ends = 0;
	if (unlikely(rq->likely_holder == entity))
		rq->likely_holder = NULL;
}

/*
 * Takes a queued task out of its queue, to run it. If the pick came from kloom_rq_peek(), the run
 * queue must not have changed since.
 */
static __always_inline void kloom_rq_start(struct kloom_rq *rq, struct kloom_pick pick)
{
	struct kloom_entity *entity = pick.entity;

	kloom_rq_count_start(rq, entity);
	if (likely(pick.only_queue)) {
		__kloom_queue_remove(rq, rq->serving, pick.only_queue, entity);
		return;
	}
	WRITE_ONCE(rq->serving, rq->classes[entity->counted_in]);
	kloom_queue_remove(rq, entity);
	if (rq->borrower == entity) {
		rq->borrower = NULL;
		rq->loan_ends = entity->burst + rq->loan_length;
	}
}

/* Charges CPU time to the running task, or to a task that runs on after it lost the executor. */
static __always_inline void kloom_rq_charge(struct kloom_rq *rq, struct kloom_entity *entity,
					    s64 time)
{
	entity->burst += time;
	kloom_levels_charge(likely(rq->running == entity) ? rq->serving :
							    rq->classes[entity->counted_in],
			    entity, time);
}

/* The task has waited, yielded or blocked. The caller has charged it already. */
static __always_inline void kloom_rq_end_burst(struct kloom_rq *rq, struct kloom_entity *entity)
{
	if (likely(!rq->cooperative))
		kloom_levels_end_burst(rq, entity);
}

/* The task has ended, so its last burst matters only for the guesses about its family. */
static __always_inline void kloom_rq_end_last_burst(struct kloom_rq *rq,
						    struct kloom_entity *entity)
{
	if (unlikely(kloom_has_family_record(rq, entity)))
		kloom_rq_end_burst(rq, entity);
}

/* The task is waiting for a lock, which affects where it is queued when the wait ends. */
static inline void kloom_rq_note_lock_wait(struct kloom_rq *rq, struct kloom_entity *entity)
{
	entity->wants_lock = !rq->cooperative;
}

/* Whichever task was running no longer has the executor. */
static __always_inline void kloom_rq_stop(struct kloom_rq *rq)
{
	rq->running = NULL;
}

/*
 * A vacant executor is in use again. entity is the running task that has taken the executor back,
 * or NULL if the new holder has yet to look for a task.
 */
static inline void kloom_rq_resume(struct kloom_rq *rq, struct kloom_entity *entity)
{
	rq->running = entity;
	if (entity) {
		entity->wants_lock = false;
		rq->loan_ends = 0;
		WRITE_ONCE(rq->serving, rq->classes[entity->counted_in]);
	}
	/* The next tick must not think that one task ran throughout. */
	if (rq->switches_at_tick == rq->switches)
		rq->switches_at_tick--;
}

/*
 * A short cut that saves 12% of a yield. Returns the queued task with which the yielding task can
 * simply trade places, or NULL. The yielding task's burst must have ended.
 */
static __always_inline struct kloom_entity *kloom_rq_peek_to_trade(struct kloom_rq *rq,
								   struct kloom_entity *yielding)
{
	struct kloom_class_rq *class = rq->serving;
	struct kloom_entity *next = kloom_queue_first(class, KLOOM_LEVEL_NEW);

	if (unlikely(!rq->nr_queued || rq->nr_queued != class->queues[KLOOM_LEVEL_NEW].length ||
		     yielding->level > KLOOM_LEVEL_NEW || yielding->wants_lock || rq->borrower ||
		     READ_ONCE(yielding->class) != yielding->counted_in ||
		     kloom_has_family_record(rq, next)))
		return NULL;
	return next;
}

/* Queues the yielding task and starts next, which came from kloom_rq_peek_to_trade(). */
static __always_inline void kloom_rq_trade(struct kloom_rq *rq, struct kloom_entity *yielding,
					   struct kloom_entity *next)
{
	struct list_head *head = &rq->serving->queues[KLOOM_LEVEL_NEW].entities;

	/* In the circular list, the yielding task takes the head's place, and the head next's. */
	list_replace(head, &yielding->link);
	list_replace(&next->link, head);
	yielding->level = KLOOM_LEVEL_NEW;
	kloom_rq_count_start(rq, next);
}

/*
 * A short cut that saves 11% of a message. Says whether a woken task would be the only task queued,
 * so that it can start without being queued at all.
 */
static __always_inline bool kloom_rq_may_skip_queue(const struct kloom_rq *rq,
						    const struct kloom_entity *woken)
{
	const struct kloom_class_rq *class = rq->serving;

	return !rq->nr_queued && !rq->cooperative && !woken->wants_lock &&
	       READ_ONCE(woken->class) == woken->counted_in &&
	       rq->classes[woken->counted_in] == class && rq->busy_classes == class->bit &&
	       !kloom_has_family_record(rq, woken);
}

/* Starts the woken task, as if it had been queued and then picked. */
static __always_inline void kloom_rq_skip_queue(struct kloom_rq *rq, struct kloom_entity *woken)
{
	kloom_levels_catch_up(rq->serving, &rq->serving->queues[woken->level]);
	kloom_rq_count_start(rq, woken);
}

/* Whether a wake may be left in the mailbox, since the waker's next request will come soon. */
static inline bool kloom_rq_lets_wakes_wait(const struct kloom_rq *rq)
{
	return rq->switches_often;
}

/*
 * These two are asked after a request that did not have to wait. A task that is stopped at that
 * point does not have to keep its thread. Neither function needs the lock. calls counts such
 * requests, and wraps.
 */
static inline bool kloom_rq_yields_in_call(const struct kloom_rq *rq, u8 calls)
{
	return rq->cooperative && kloom_fifo_yields_in_call(calls);
}

static inline bool kloom_rq_stops_in_call(const struct kloom_rq *rq, s64 burst)
{
	return READ_ONCE(rq->nr_queued) && !rq->cooperative &&
	       burst >= rq->bounds[KLOOM_LEVEL_MEDIUM];
}

/* Classes and locks */

/* Call after changing entity->class, if the task is queued or running on this run queue. */
static inline void kloom_rq_reclass(struct kloom_rq *rq, struct kloom_entity *entity)
{
	u8 class = READ_ONCE(entity->class);

	if (rq->cooperative || class == entity->counted_in)
		return;
	if (rq->running == entity) {
		entity->counted_in = class;
		WRITE_ONCE(rq->serving, rq->classes[class]);
	} else {
		kloom_queue_remove(rq, entity);
		kloom_levels_enqueue(rq, entity, KLOOM_MOVED);
	}
}

/*
 * Lends a short turn to a queued task that seems to hold a lock which another task wants. If entity
 * is NULL, the policy guesses the holder. Returns the length of the loan, after which a tick is
 * needed, or 0 if no loan was made.
 */
static inline s64 kloom_rq_lend(struct kloom_rq *rq, struct kloom_entity *entity)
{
	return rq->cooperative ? 0 : kloom_levels_lend(rq, entity ?: kloom_guess_holder(rq));
}

/* Preempting. The running task must have been charged up to now. */

/*
 * Whether the running task may have to make way for a task that was just queued, so that it is
 * worth asking kloom_rq_time_left(). A task never makes way for its own child here: each child
 * could delay the parent for as long as it takes to measure that child.
 */
static __always_inline bool kloom_rq_may_make_way(const struct kloom_rq *rq,
						  const struct kloom_entity *queued,
						  enum kloom_reason why)
{
	const struct kloom_entity *running = rq->running;

	if (why == KLOOM_CHILD || !running || rq->cooperative)
		return false;
	return rq->loan_ends ||
	       ((queued->level < running->level || queued->counted_in != running->counted_in) &&
		rq->classes[queued->counted_in]->queues[queued->level].length == 1);
}

/* Returns how soon a tick should ask again, or 0 if the running task should stop now. */
static inline s64 kloom_rq_time_left(struct kloom_rq *rq)
{
	rq->since_review = rq->slice;
	return rq->cooperative ? rq->period : kloom_levels_time_left(rq);
}

static inline struct kloom_tick kloom_rq_tick(struct kloom_rq *rq)
{
	return kloom_levels_tick(rq);
}

/* Whether the same task has been running since the last tick. */
static inline bool kloom_rq_has_not_switched(const struct kloom_rq *rq)
{
	return rq->switches == rq->switches_at_tick;
}

static inline void kloom_rq_stop_ticking(struct kloom_rq *rq)
{
	WRITE_ONCE(rq->switches_often, false);
}

/*
 * Balancing. A run queue is "busy" if it has a task running. All of these functions but
 * kloom_rq_pick_to_move() may be called without the locks, for a hint.
 */

/*
 * Returns how many tasks other executors may take. The parent of an eager child has to stay behind
 * that child. An executor that switches often keeps one more task, which it will soon run.
 */
static inline int kloom_rq_surplus(const struct kloom_rq *rq, bool busy)
{
	int queued = READ_ONCE(rq->nr_queued);

	if (!queued || !busy)
		return queued;
	return queued - READ_ONCE(READ_ONCE(rq->serving)->queues[KLOOM_LEVEL_EAGER].length) -
	       READ_ONCE(rq->switches_often);
}

/* Returns how many tasks to move to even out two run queues, in total and in each class. */
static inline int kloom_rq_share(const struct kloom_rq *to, bool to_is_busy,
				 const struct kloom_rq *from, bool from_is_busy)
{
	int surplus = kloom_rq_surplus(from, from_is_busy), share;
	unsigned int id;

	if (surplus <= 0 || !from_is_busy)
		return min(surplus, KLOOM_MOVE_BATCH);
	share = (surplus + !to_is_busy - (int)READ_ONCE(to->nr_queued)) / 2;
	if (share <= 0 && (READ_ONCE(from->queued_classes) | READ_ONCE(to->queued_classes)) > 1)
		share = min(surplus, kloom_class_most_uneven(from, true, to, to_is_busy, &id) / 2);
	return min(share, KLOOM_MOVE_BATCH);
}

/*
 * Whether a task that the running task wakes should move to this run queue. That saves waking a
 * thread for the woken task's own executor, if that executor is vacant.
 */
static inline bool kloom_rq_wants_near(const struct kloom_rq *rq, bool its_own_is_busy)
{
	return READ_ONCE(rq->switches_often) && !READ_ONCE(rq->nr_queued) && !its_own_is_busy;
}

/* Returns the lightest task of the most unevenly spread class, or NULL if no task may move. */
static inline struct kloom_entity *kloom_rq_pick_to_move(const struct kloom_rq *to, bool to_is_busy,
							 const struct kloom_rq *from,
							 bool from_is_busy)
{
	unsigned int id = 0, levels;

	kloom_class_most_uneven(from, from_is_busy, to, to_is_busy, &id);
	levels = from->classes[id]->levels & ~(from_is_busy ? BIT(KLOOM_LEVEL_EAGER) : 0);
	return levels ? kloom_queue_first(from->classes[id], __ffs(levels)) : NULL;
}

#endif /* _KLOOM_POLICY_H */

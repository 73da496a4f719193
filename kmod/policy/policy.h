/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Who runs next, and for how long. docs/scheduling.md gives the rules.
 *
 * A policy has no lock, timer, thread or clock, and calls nothing outside this directory. Its
 * callers say what happened and carry out its verdicts. selftests/policy/ does so on the host.
 */
#ifndef _KLOOM_POLICY_H
#define _KLOOM_POLICY_H

#include "policy/fair.h"
#include "policy/fifo.h"

/* For KLOOM_TICK_SOON: how long a ready task may keep a woken one waiting, beside long ones. */
#define KLOOM_SHORT_SLICE 30000

/* Bounds the time for which two run queues are locked. */
#define KLOOM_MOVE_BATCH 32

static inline void kloom_rq_init(struct kloom_rq *rq, bool cooperative, s64 slice)
{
	*rq = (struct kloom_rq){ .cooperative = cooperative, .slice = slice };
	for (int index = 0; index < KLOOM_NR_QUEUES; index++)
		INIT_LIST_HEAD(&rq->queues[index].entities);
}

/* If not, there is no tick, and a task keeps the executor even while its thread sleeps. */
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
		kloom_fair_enqueue(rq, entity, why);
}

static __always_inline void kloom_rq_dequeue(struct kloom_rq *rq, struct kloom_entity *entity)
{
	list_del_init(&entity->link);
	kloom_queue_count(rq, entity->queue, -1);
}

/* A zeroed entity has never been. */
static inline bool kloom_entity_is_queued(const struct kloom_entity *entity)
{
	return READ_ONCE(entity->link.next) && !list_empty(&entity->link);
}

/* Some task must be queued. */
static __always_inline struct kloom_entity *kloom_rq_peek(const struct kloom_rq *rq)
{
	if (unlikely(rq->cooperative))
		return kloom_fifo_peek(rq);
	return kloom_queue_first(rq, kloom_fair_next_queue(rq, false));
}

/* Running */

/* For one that has just been dequeued. */
static __always_inline void kloom_rq_start(struct kloom_rq *rq, const struct kloom_entity *entity)
{
	rq->switches++;
	rq->running = entity->queue;
	rq->used_up = false;
}

/* A short cut for a yield: the task that the caller can simply trade places with, or NULL. */
static __always_inline struct kloom_entity *kloom_rq_peek_to_trade(const struct kloom_rq *rq)
{
	if (unlikely(!rq->nr_queued || rq->nr_queued != rq->queues[KLOOM_QUEUE_READY].length))
		return NULL;
	return kloom_queue_first(rq, KLOOM_QUEUE_READY);
}

/* Queues the one that yields, and dequeues the other. */
static __always_inline void kloom_rq_trade(struct kloom_rq *rq, struct kloom_entity *yielding,
					   struct kloom_entity *next)
{
	yielding->queue = KLOOM_QUEUE_READY;
	list_del_init(&next->link);
	list_add_tail(&yielding->link, &rq->queues[KLOOM_QUEUE_READY].entities);
}

/* The running task loses the executor, though it is not queued. */
static inline struct kloom_standing kloom_rq_pause(const struct kloom_rq *rq)
{
	return (struct kloom_standing){ rq->running };
}

/* A vacant executor is in use again: by a task that had lost it, or to look for one. */
static inline void kloom_rq_resume(struct kloom_rq *rq, struct kloom_standing standing)
{
	rq->running = standing.queue;
	rq->used_up = false;
	/* The next tick must not think that one task ran throughout. */
	if (rq->switches_at_tick == rq->switches)
		rq->switches_at_tick--;
}

/* After a call that did not have to wait. Needs no lock. calls is the caller's, and starts at 0. */
static __always_inline bool kloom_rq_yields_in_call(const struct kloom_rq *rq, u8 *calls)
{
	return unlikely(rq->cooperative) && kloom_fifo_yields_in_call(calls);
}

/* Preempting. Nothing here happens to a policy that does not. */

/* Whether kloom_rq_make_way() is worth asking. */
static __always_inline bool kloom_rq_may_make_way(const struct kloom_rq *rq)
{
	return rq->running != KLOOM_QUEUE_WOKEN && !rq->cooperative;
}

/* For a task that was just queued, by somebody else than the running one. */
static inline enum kloom_verdict kloom_rq_make_way(struct kloom_rq *rq, enum kloom_reason why,
						   bool ticking)
{
	return kloom_fair_make_way(rq, why, ticking);
}

/* Asked again when the task that was told to stop is ready to. */
static inline bool kloom_rq_should_yield(const struct kloom_rq *rq)
{
	return !rq->cooperative && kloom_fair_should_yield(rq);
}

/* Whether the same task has been running since the last tick. */
static inline bool kloom_rq_has_not_switched(const struct kloom_rq *rq)
{
	return rq->switches == rq->switches_at_tick;
}

static inline enum kloom_verdict kloom_rq_tick(struct kloom_rq *rq, bool threads_short)
{
	return kloom_fair_tick(rq, threads_short);
}

/* Nanoseconds from now. */
static inline s64 kloom_rq_next_tick(struct kloom_rq *rq)
{
	return kloom_fair_next_tick(rq);
}

static inline void kloom_rq_stop_ticking(struct kloom_rq *rq)
{
	rq->hurried = false;
	WRITE_ONCE(rq->switches_often, false);
}

/* Balancing. A busy run queue has a task running. All but the last may be asked without a lock. */

/* How many tasks others may take. A spawner has to stay behind its eager child. */
static inline int kloom_rq_surplus(const struct kloom_rq *rq, bool busy)
{
	int queued = READ_ONCE(rq->nr_queued);

	if (!queued || !busy)
		return queued;
	return queued - READ_ONCE(rq->queues[KLOOM_QUEUE_EAGER].length) -
	       READ_ONCE(rq->switches_often);
}

/* How many to move: enough to even out the two, counting the task that each one runs. */
static inline int kloom_rq_share(const struct kloom_rq *to, bool to_is_busy,
				 const struct kloom_rq *from, bool from_is_busy)
{
	int surplus = kloom_rq_surplus(from, from_is_busy);

	if (from_is_busy)
		surplus = (surplus + !to_is_busy - (int)READ_ONCE(to->nr_queued)) / 2;
	return min(surplus, KLOOM_MOVE_BATCH);
}

/* Whether a task that the running one wakes should come here: it saves waking a thread. */
static inline bool kloom_rq_wants_near(const struct kloom_rq *rq, bool its_own_is_busy)
{
	return READ_ONCE(rq->switches_often) && !READ_ONCE(rq->nr_queued) && !its_own_is_busy;
}

/* NULL if none may go. */
static inline struct kloom_entity *kloom_rq_pick_to_move(const struct kloom_rq *rq, bool busy)
{
	for (int index = busy ? KLOOM_QUEUE_WOKEN : 0; index < KLOOM_NR_QUEUES; index++)
		if (rq->queues[index].length)
			return kloom_queue_first(rq, index);
	return NULL;
}

#endif /* _KLOOM_POLICY_H */

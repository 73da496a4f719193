/* SPDX-License-Identifier: GPL-2.0-only */
/* The default policy: the part that a switch runs. fair.c has the rest. */
#ifndef _KLOOM_POLICY_FAIR_H
#define _KLOOM_POLICY_FAIR_H

#include "policy/rq.h"

#define KLOOM_NONE_FAVOURED KLOOM_QUEUE_EAGER

bool kloom_fair_nests(struct kloom_rq *rq);
enum kloom_verdict kloom_fair_make_way(struct kloom_rq *rq, enum kloom_reason why, bool ticking);
bool kloom_fair_should_yield(const struct kloom_rq *rq);
enum kloom_verdict kloom_fair_tick(struct kloom_rq *rq, bool threads_short);
s64 kloom_fair_next_tick(struct kloom_rq *rq);

static __always_inline void kloom_fair_enqueue(struct kloom_rq *rq, struct kloom_entity *entity,
					       enum kloom_reason why)
{
	switch (why) {
	case KLOOM_WOKEN:
		kloom_queue_add(rq, entity, KLOOM_QUEUE_WOKEN, false);
		break;
	case KLOOM_EAGER:
		kloom_queue_add(rq, entity, KLOOM_QUEUE_EAGER, true);
		break;
	case KLOOM_MOVED:
		kloom_queue_add(rq, entity, entity->queue, false);
		break;
	case KLOOM_PREEMPTED:
	case KLOOM_STOPPED:
		/* One that only makes way for woken tasks gets the rest of its slice. */
		kloom_queue_add(rq, entity, KLOOM_QUEUE_SPENT, why == KLOOM_PREEMPTED && !rq->used_up);
		break;
	default:
		kloom_queue_add(rq, entity, KLOOM_QUEUE_READY,
				why == KLOOM_CHILD && kloom_fair_nests(rq));
	}
}

/* The queue to serve next, which may be empty. spent_runs counts the running task as queued. */
static __always_inline unsigned int kloom_fair_next_queue(const struct kloom_rq *rq,
							  bool spent_runs)
{
	const struct kloom_queue *queues = rq->queues;
	unsigned int favoured = rq->favoured;

	if (unlikely(favoured != KLOOM_NONE_FAVOURED) &&
	    (queues[favoured].length || (spent_runs && favoured == KLOOM_QUEUE_SPENT)))
		return favoured;
	if (unlikely(queues[KLOOM_QUEUE_EAGER].length))
		return KLOOM_QUEUE_EAGER;
	if (queues[KLOOM_QUEUE_WOKEN].length)
		return KLOOM_QUEUE_WOKEN;
	if (unlikely(rq->ready_waits) && (spent_runs || queues[KLOOM_QUEUE_SPENT].length))
		return KLOOM_QUEUE_SPENT;
	return queues[KLOOM_QUEUE_READY].length ? KLOOM_QUEUE_READY : KLOOM_QUEUE_SPENT;
}

#endif /* _KLOOM_POLICY_FAIR_H */

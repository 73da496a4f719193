/* SPDX-License-Identifier: GPL-2.0-only */
/* The words and the state that the policies share with their callers. policy.h has the calls. */
#ifndef _KLOOM_POLICY_RQ_H
#define _KLOOM_POLICY_RQ_H

#include <linux/kernel.h>
#include <linux/list.h>

/* Why a task is being queued. */
enum kloom_reason {
	KLOOM_NEW,
	KLOOM_CHILD, /* is new, and the running task made it */
	KLOOM_EAGER, /* made an eager spawn, or is its child, which is queued second */
	KLOOM_WOKEN,
	KLOOM_YIELDED,
	KLOOM_PREEMPTED, /* was the running task until now */
	KLOOM_STOPPED, /* in a call, or had lost the executor already */
	KLOOM_MOVED, /* from another run queue */
};

enum kloom_verdict {
	KLOOM_RUN_ON,
	KLOOM_PREEMPT,
	KLOOM_TICK_SOON,
};

/* A task, to the policy. */
struct kloom_entity {
	struct list_head link;
	u8 queue;
};

struct kloom_queue {
	struct list_head entities;
	unsigned int length;
};

enum kloom_queue_index {
	KLOOM_QUEUE_EAGER, /* last in, first out */
	KLOOM_QUEUE_WOKEN,
	KLOOM_QUEUE_READY, /* is new, or yielded */
	KLOOM_QUEUE_SPENT, /* used up a slice, or came back from a blocking call */
	KLOOM_NR_QUEUES,
};

/* What the policy remembers of a running task while that has lost the executor. */
struct kloom_standing {
	u8 queue;
};

#define KLOOM_NO_STANDING ((struct kloom_standing){ KLOOM_QUEUE_WOKEN })

/* The caller guards it with a lock. What is written with WRITE_ONCE() may be read without. */
struct kloom_rq {
	bool cooperative; /* chooses fifo.h over fair.h */
	unsigned int nr_queued;
	u64 switches;
	struct kloom_queue queues[KLOOM_NR_QUEUES];

	/* The rest is fair's. */
	u8 running; /* the queue that the running task belongs to */
	bool used_up; /* a tick came while the running task was spent */
	u8 favoured; /* a queue that was passed over for too long, and goes first for now */
	bool hurried; /* the next tick was brought forward */
	unsigned int favoured_ticks; /* for which that goes on, beyond the first */
	unsigned int ready_waits; /* ticks for which spent tasks go before ready ones */
	unsigned int spare_waits; /* and further ones, while threads are short */
	u8 debts[KLOOM_NR_QUEUES];
	bool nests; /* the running task's children go first; decided at nest_switches */
	u32 nested;
	u64 nest_switches;
	bool switches_often; /* so that a lone queued task is not worth moving */
	unsigned int ticks;
	u64 switches_at_tick;
	s64 slice;
};

static __always_inline void kloom_queue_count(struct kloom_rq *rq, unsigned int index, int change)
{
	WRITE_ONCE(rq->queues[index].length, rq->queues[index].length + change);
	WRITE_ONCE(rq->nr_queued, rq->nr_queued + change);
}

static __always_inline void kloom_queue_add(struct kloom_rq *rq, struct kloom_entity *entity,
					    unsigned int index, bool at_front)
{
	entity->queue = index;
	if (at_front)
		list_add(&entity->link, &rq->queues[index].entities);
	else
		list_add_tail(&entity->link, &rq->queues[index].entities);
	kloom_queue_count(rq, index, 1);
}

static __always_inline struct kloom_entity *kloom_queue_first(const struct kloom_rq *rq,
							      unsigned int index)
{
	return list_first_entry(&rq->queues[index].entities, struct kloom_entity, link);
}

#endif /* _KLOOM_POLICY_RQ_H */

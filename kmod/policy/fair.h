/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_SLICE_H
#define _KLOOM_SLICE_H

#include <linux/hrtimer.h>

struct kloom_executor;

/* An executor's queues, in their usual order of precedence. */
enum kloom_queue {
	KLOOM_QUEUE_SPAWNER, /* made an eager spawn; last in, first out */
	KLOOM_QUEUE_WOKEN, /* its wait ended */
	KLOOM_QUEUE_READY, /* is new, or yielded; in a cooperative runtime, the woken too */
	KLOOM_QUEUE_SPENT, /* used up a slice, or came back from a blocking call */
	KLOOM_NR_QUEUES,
};

#define KLOOM_NO_TURN KLOOM_QUEUE_SPAWNER

/* How an executor shares out its time. Under executor->lock; some flags are read without it. */
struct kloom_slice {
	u8 running; /* the queue that the running task belongs to */
	bool preempt; /* the holder has been asked to stop */
	bool used_up; /* a tick came while the running task was spent */
	u8 turn; /* a queue that was passed over for too long, and goes first for now */
	bool hurried; /* the next tick was brought forward */
	unsigned int turn_ticks; /* for which the turn goes on, beyond the first */
	unsigned int ready_waits; /* ticks for which spent tasks go before ready ones */
	unsigned int spare_waits; /* and further ones, while spares are short */
	u8 debts[KLOOM_NR_QUEUES];
	bool nests; /* the running task's children go first; decided at nest_switches */
	u32 nested;
	u64 nest_switches;
	bool brisk; /* its tasks switch so often that a lone queued one is not worth stealing */
	bool ticking;
	bool astray; /* the tick is not on the holder's CPU */
	unsigned int ticks;
	u64 switches_at_tick;
	struct hrtimer tick;
};

void kloom_slice_init(struct kloom_executor *executor);
void kloom_slice_start(struct kloom_executor *executor, enum kloom_queue running);
bool kloom_slice_should_yield(const struct kloom_executor *executor);
void kloom_slice_resume(struct kloom_executor *executor);
bool kloom_slice_nests(struct kloom_executor *executor);
void kloom_slice_hurry(struct kloom_executor *executor);
void kloom_slice_follow_holder(struct kloom_executor *executor);

#endif /* _KLOOM_SLICE_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_TASK_H
#define _KLOOM_TASK_H

#include <linux/atomic.h>
#include <linux/list.h>
#include <linux/timerqueue.h>

#include "base/usage.h"
#include "uapi/kloom.h"
#include "wait/watch.h"

struct kloom_carrier;
struct kloom_runtime;

/*
 * task->events is 0 in a free slot. Otherwise it holds the id's generation, the events that have
 * happened, and, shifted, those that the task is suspended for. Whoever clears the last kind owns
 * the task and must queue it: that one change settles a wake against a deadline or a cancel.
 */
#define KLOOM_EVENT_WAKE KLOOM_WAIT_WAKE
#define KLOOM_EVENT_CANCEL KLOOM_WAIT_CANCEL
#define KLOOM_EVENT_KILL KLOOM_WAIT_KILL
#define KLOOM_EVENT_READY BIT(3) /* look at the descriptors again */
#define KLOOM_EVENT_TIMEOUT BIT(4)
#define KLOOM_EVENT_ABANDON BIT(5) /* the thread that it kept is gone */
#define KLOOM_AWAITED_SHIFT 8
#define KLOOM_AWAITED_MASK (0xffULL << KLOOM_AWAITED_SHIFT)

/* What is left to do before the task goes back to user space. */
enum kloom_wait_kind {
	KLOOM_WAITS_NOT,
	KLOOM_WAITS_PARKED,
	KLOOM_WAITS_POLL,
	KLOOM_WAITS_RECEIVE,
	KLOOM_WAITS_SEND,
	KLOOM_WAITS_TIMER_PHASE,
	KLOOM_WAITS_ABANDONED = 0x80, /* on top of one of the others */
};

/*
 * A task's fields belong to the carrier that runs it, to executor->lock while it is queued, and to
 * nobody while it is suspended. Records are freed only with the runtime.
 */
struct kloom_task {
	struct list_head link; /* in one of the executor's queues */
	struct kloom_executor *executor;
	struct kloom_carrier *carrier; /* the thread that it keeps while it does not run */
	unsigned long sp;
	atomic64_t events;
	int result; /* of its ioctl, under KLOOM_WAITS_NOT */
	u32 slot;
	u8 queue; /* enum kloom_queue */
	u8 wait; /* enum kloom_wait_kind */
	u8 heeds; /* the events that end this wait */
	u8 woken_by;
	bool bound;
	struct kloom_usage usage;

	u32 count;
	void __user *buffer; /* the bytes of a transfer, or the array of a poll */
	struct kloom_waiter *waiters; /* of a poll; a single one is the next field */
	struct kloom_waiter waiter;

	struct kloom_timers *timers; /* that the deadline was set on, or NULL */
	struct timerqueue_node deadline; /* under timers->lock */
	u64 cookie;
} ____cacheline_aligned;

static_assert(sizeof(struct kloom_task) <= 256);

struct kloom_task *kloom_task_new(struct kloom_runtime *runtime,
				  const struct kloom_ioc_spawn *spawn);
void kloom_task_end(struct kloom_runtime *runtime, struct kloom_task *task);
struct kloom_task *kloom_task_next(struct kloom_runtime *runtime, u32 *slot);
int kloom_tasks_finish(struct kloom_runtime *runtime);
void kloom_tasks_free(struct kloom_runtime *runtime);

void kloom_task_signal(struct kloom_task *task, unsigned int event);
int kloom_task_signal_id(struct kloom_runtime *runtime, u64 id, unsigned int event,
			 struct kloom_executor *near);

static inline u64 kloom_task_id(const struct kloom_task *task)
{
	return (atomic64_read(&task->events) & ~KLOOM_SLOT_MASK) | task->slot;
}

static inline unsigned int kloom_task_events(const struct kloom_task *task)
{
	return (u8)atomic64_read_acquire(&task->events);
}

/* Forget an event before looking at what it stands for, so that a later one is not lost. */
static inline void kloom_task_forget(struct kloom_task *task, unsigned int event)
{
	atomic64_andnot(event, &task->events);
	/* Pairs with the exchange that records an event. */
	smp_mb__after_atomic();
}

/* True gives the task up to its waker. False means an event came first: it is still ours. */
static inline bool kloom_task_suspend(struct kloom_task *task)
{
	unsigned int heeds = task->heeds;
	s64 old = atomic64_read(&task->events);

	do {
		if (unlikely(old & heeds)) {
			task->woken_by = old & heeds;
			return false;
		}
	} while (!atomic64_try_cmpxchg(&task->events, &old, old | heeds << KLOOM_AWAITED_SHIFT));
	return true;
}

#endif /* _KLOOM_TASK_H */

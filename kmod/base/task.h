/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_TASK_H
#define _KLOOM_TASK_H

#include <linux/atomic.h>
#include <linux/err.h>
#include <linux/nospec.h>
#include <linux/spinlock.h>
#include <linux/timerqueue.h>
#include <linux/workqueue.h>

#include "base/identity.h"
#include "base/usage.h"
#include "policy/policy.h"
#include "uapi/kloom.h"

#define KLOOM_MAX_TASKS (1U << 22)

/*
 * task->events is 0 in a free slot. Otherwise it has four parts:
 *
 *   bits 0-7    the events that have happened, KLOOM_EVENT_*
 *   bits 8-15   the awaited events: those that the task is suspended for
 *   bits 16-23  the awaited events, set aside while the task is frozen
 *   bits 24-63  the generation, as in the task's id
 *
 * Whoever records an awaited event clears all the awaited bits in the same exchange. That caller
 * then owns the task, and must queue it. So one atomic change decides the race between a wake, a
 * deadline and a cancel.
 */
#define KLOOM_EVENT_WAKE KLOOM_WAIT_WAKE
#define KLOOM_EVENT_CANCEL KLOOM_WAIT_CANCEL
#define KLOOM_EVENT_KILL KLOOM_WAIT_KILL
#define KLOOM_EVENT_READY BIT(3) /* a descriptor, an I/O or an intercepted call may be ready */
#define KLOOM_EVENT_TIMEOUT BIT(4)
#define KLOOM_EVENT_ABANDON BIT(5) /* the thread that kept the task is gone */
#define KLOOM_EVENT_SIGNAL BIT(6) /* the task is a pthread, and has been sent a signal */
#define KLOOM_INTERRUPTIONS (KLOOM_EVENT_CANCEL | KLOOM_EVENT_KILL)
#define KLOOM_AWAITED_SHIFT 8
#define KLOOM_AWAITED_MASK (0xffULL << KLOOM_AWAITED_SHIFT)

/* While a task is frozen, its awaited events are moved up into these bits. See wait/freeze.c. */
#define KLOOM_FROZEN_MASK (KLOOM_AWAITED_MASK << KLOOM_AWAITED_SHIFT)

/* The kind of a task's wait, which says what to do before the task goes back to user space. */
enum kloom_wait_kind {
	KLOOM_WAITS_NOT, /* nothing: task->result is the result of its request */
	KLOOM_WAITS_EVENT, /* the event itself is all that it waits for */
	KLOOM_WAITS_RECEIVE,
	KLOOM_WAITS_SEND,
	KLOOM_WAITS_TIMER_PHASE, /* only for the stand-in task in wait/timer.c */
	KLOOM_WAITS_POLL, /* this kind and the next have something to free at their end */
	KLOOM_WAITS_STORAGE,
	KLOOM_WAITS_ABANDONED = 0x80, /* a flag added to a kind: end the task, do not resume it */
};

/*
 * How a task waits on a descriptor. Readers and writers use up what is ready, so an event wakes
 * only the first reader and the first writer. It wakes all the observers.
 */
enum kloom_role {
	KLOOM_READER,
	KLOOM_WRITER,
	KLOOM_OBSERVER,
	KLOOM_NR_ROLES,
};

/* One task's interest in one descriptor. */
struct kloom_waiter {
	struct list_head link; /* under watch->lock */
	struct kloom_watch *watch; /* NULL unless the waiter has joined a watch */
	struct kloom_task *task;
	int fd;
	__poll_t events;
	__poll_t found; /* by the poll that made the watch; some files report events only once */
	u8 role; /* enum kloom_role */

	/* A cache of the last look-up in watches->by_fd, valid while watches->epoch is the same. */
	struct kloom_watch *last;
	u64 epoch;
};

/*
 * The module's record of a task. The task's registers are on its user stack, so little more is
 * needed here than its stack pointer and what it waits for.
 *
 * The fields belong to the carrier that runs the task, and to executor->lock while the task is
 * queued. While the task is suspended they belong to nobody, until a waker claims the task through
 * events. A record may be freed an RCU grace period after its task has ended.
 */
struct kloom_task {
	struct kloom_entity entity;
	struct kloom_executor *executor;
	struct kloom_carrier *carrier; /* the carrier that keeps it while it does not run, if any */
	unsigned long sp;
	atomic64_t events;
	struct kloom_identity *identity; /* if it is a pthread, and the library switches it */
	u32 slot;
	u8 wait; /* enum kloom_wait_kind */
	u8 wait_mask; /* the events that end this wait */
	u8 woken_by; /* the events that ended its last suspension */
	bool bound; /* it keeps its thread across waits */
	u16 queued_on; /* 1 + the index of the executor, written under its lock; 0 if not queued */
	u16 timers_on; /* 1 + the index of the executor whose timers have its deadline, or 0 */
	struct kloom_usage usage;

	union {
		int result; /* of its request, while wait is KLOOM_WAITS_NOT */
		u32 count; /* bytes or pollfds in buffer; for storage, the operation */
	};
	void __user *buffer; /* the bytes of a transfer, or the array of a poll */
	union {
		struct kloom_waiter *waiters; /* of a poll; points to waiter if one is enough */
		struct kloom_io *io; /* of a wait for storage */
		struct kloom_pthread *pthread; /* the task's pthread, if runtime->process is set */
		struct kloom_task *next_to_free; /* in the first record of a block being freed */
	};
	struct kloom_waiter waiter;

	struct timerqueue_node deadline; /* under timers->lock */
	u64 cookie; /* from the spawn; only handed back to tools */
} ____cacheline_aligned;

static_assert(sizeof(struct kloom_task) <= 256);

/* A block of records is four pages, a size that the page allocator does not find costly. */
#define KLOOM_BLOCK_TASKS ((u32)(4 * 4096 / sizeof(struct kloom_task)))
#define KLOOM_SHELF_BLOCKS 512
#define KLOOM_SHELF_TASKS (KLOOM_SHELF_BLOCKS * KLOOM_BLOCK_TASKS)

struct kloom_shelf {
	struct kloom_task *blocks[KLOOM_SHELF_BLOCKS];
};

/*
 * A runtime's task records, indexed by slot. Every wake looks a record up, so this is a plain table
 * of two levels: shelves point to blocks, and blocks are arrays of records. A shelf stays until the
 * runtime ends, and a block until a sweep finds it empty.
 */
struct kloom_tasks {
	struct kloom_shelf *shelves[DIV_ROUND_UP(KLOOM_MAX_TASKS, KLOOM_SHELF_TASKS)];
	spinlock_t lock; /* guards changes to the shelves' contents, and nr_blocks */
	unsigned int nr_blocks;
	struct delayed_work sweep;
	atomic_t count ____cacheline_aligned; /* see sched/count.c; -1 once the runtime finishes */
};

void kloom_tasks_init(struct kloom_tasks *tasks);
struct kloom_task *kloom_task_new(struct kloom_tasks *tasks, const struct kloom_ioc_spawn *spawn);
bool kloom_task_next(struct kloom_tasks *tasks, u32 *slot);
void kloom_tasks_free(struct kloom_tasks *tasks);

static inline u64 kloom_generation_of(u64 id)
{
	return id & ~KLOOM_SLOT_MASK;
}

/*
 * Returns the record in a slot, which may be a free record, or NULL if the slot has no block. The
 * record is not freed before the caller's rcu_read_unlock_sched().
 */
static inline struct kloom_task *kloom_task_in(struct kloom_tasks *tasks, u32 slot)
{
	struct kloom_shelf *shelf;
	struct kloom_task *block;

	if (unlikely(slot >= KLOOM_MAX_TASKS))
		return NULL;
	slot = array_index_nospec(slot, KLOOM_MAX_TASKS);
	/* These pair with the exchange in provide_shelf() and the release in provide_block(). */
	shelf = READ_ONCE(tasks->shelves[slot / KLOOM_SHELF_TASKS]);
	if (unlikely(!shelf))
		return NULL;
	block = READ_ONCE(shelf->blocks[slot % KLOOM_SHELF_TASKS / KLOOM_BLOCK_TASKS]);
	return block ? &block[slot % KLOOM_BLOCK_TASKS] : NULL;
}

static inline struct kloom_task *kloom_task_of(struct kloom_entity *entity)
{
	return container_of(entity, struct kloom_task, entity);
}

static inline u64 kloom_task_id(const struct kloom_task *task)
{
	return (atomic64_read(&task->events) & ~KLOOM_SLOT_MASK) | task->slot;
}

/*
 * Frees the slot. The task's wait must have been finished, so that no watch or timer still points
 * to the record.
 */
static inline void kloom_task_free(struct kloom_task *task)
{
	atomic64_set_release(&task->events, 0);
}

static inline unsigned int kloom_task_events(const struct kloom_task *task)
{
	return (u8)atomic64_read_acquire(&task->events);
}

/*
 * Clears an event. Do so before looking at the condition that the event stands for, so that an
 * event which comes after the look is not lost.
 */
static inline void kloom_task_forget(struct kloom_task *task, unsigned int event)
{
	atomic64_andnot(event, &task->events);
	/* Pairs with the exchange that records an event. */
	smp_mb__after_atomic();
}

/* Lets the task's owner record an event, so that the next wait for that event ends at once. */
static inline void kloom_task_remind(struct kloom_task *task, unsigned int event)
{
	atomic64_or(event, &task->events);
}

/*
 * Suspends the task until an event in its wait mask happens. After true, the task belongs to
 * whoever wakes it. False means that such an event has happened already, and the caller still owns
 * the task.
 */
static inline bool kloom_task_suspend(struct kloom_task *task)
{
	unsigned int wait_mask = task->wait_mask;
	s64 old = atomic64_read(&task->events);

	do {
		if (unlikely(old & wait_mask)) {
			task->woken_by = old & wait_mask;
			return false;
		}
	} while (!atomic64_try_cmpxchg(&task->events, &old,
				       old | wait_mask << KLOOM_AWAITED_SHIFT));
	return true;
}

/*
 * Records an event. Returns 1 if the task was suspended for the event: the caller now owns the
 * task, and must queue it. Otherwise returns 0, or -ESRCH if the task is gone. A generation of 0
 * matches any task.
 */
static __always_inline int kloom_task_claim(struct kloom_task *task, unsigned int event,
					    u64 generation)
{
	s64 old = atomic64_read(&task->events), new;
	bool awaited;

	do {
		if (unlikely(generation ? kloom_generation_of(old) != generation : !old))
			return -ESRCH;
		awaited = old & event << KLOOM_AWAITED_SHIFT;
		new = (awaited ? old & ~KLOOM_AWAITED_MASK : old) | event;
	} while (!atomic64_try_cmpxchg(&task->events, &old, new));

	if (awaited)
		task->woken_by = event;
	return awaited;
}

/*
 * Like kloom_task_claim(), but by id. Returns the task if the caller now owns it, and otherwise
 * NULL or an error pointer.
 */
static __always_inline struct kloom_task *kloom_task_claim_id(struct kloom_tasks *tasks, u64 id,
							      unsigned int event)
{
	struct kloom_task *task;
	int ours;

	if (!kloom_generation_of(id))
		return ERR_PTR(-ESRCH);
	rcu_read_lock_sched();
	task = kloom_task_in(tasks, id & KLOOM_SLOT_MASK);
	ours = task ? kloom_task_claim(task, event, kloom_generation_of(id)) : -ESRCH;
	rcu_read_unlock_sched();
	return ours > 0 ? task : ERR_PTR(ours);
}

#endif /* _KLOOM_TASK_H */

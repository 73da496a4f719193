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
#define KLOOM_EVENT_SIGNAL BIT(6) /* one has been sent to the pthread that it is */
#define KLOOM_INTERRUPTIONS (KLOOM_EVENT_CANCEL | KLOOM_EVENT_KILL)
#define KLOOM_AWAITED_SHIFT 8
#define KLOOM_AWAITED_MASK (0xffULL << KLOOM_AWAITED_SHIFT)

/* While a suspended task is held, what it awaits is shifted once more. See wait/freeze.c. */
#define KLOOM_FROZEN_MASK (KLOOM_AWAITED_MASK << KLOOM_AWAITED_SHIFT)

/* What is left to do before the task goes back to user space. */
enum kloom_wait_kind {
	KLOOM_WAITS_NOT,
	KLOOM_WAITS_EVENT,
	KLOOM_WAITS_RECEIVE,
	KLOOM_WAITS_SEND,
	KLOOM_WAITS_TIMER_PHASE,
	KLOOM_WAITS_POLL, /* from here on they have something to free */
	KLOOM_WAITS_STORAGE,
	KLOOM_WAITS_ABANDONED = 0x80, /* on top of one of the others */
};

/* Readers and writers use up what is ready, so one of each is woken. Observers all are. */
enum kloom_role {
	KLOOM_READER,
	KLOOM_WRITER,
	KLOOM_OBSERVER,
	KLOOM_NR_ROLES,
};

/* One task's interest in one descriptor. */
struct kloom_waiter {
	struct list_head link; /* under watch->lock */
	struct kloom_watch *watch; /* NULL unless it has joined one */
	struct kloom_task *task;
	int fd;
	__poll_t events;
	__poll_t found; /* by the poll that made the watch, since some files tell only once */
	u8 role; /* enum kloom_role */

	/* The watch that it joined last, which is still there if the epoch is the same. */
	struct kloom_watch *last;
	u64 epoch;
};

/*
 * A task's fields belong to the carrier that runs it, to executor->lock while it is queued, and to
 * nobody while it is suspended. A record may be freed a grace period after its task has ended.
 */
struct kloom_task {
	struct kloom_entity entity;
	struct kloom_executor *executor;
	struct kloom_carrier *carrier; /* the thread that it keeps while it does not run */
	unsigned long sp;
	atomic64_t events;
	struct kloom_identity *identity; /* if it is a pthread, and the library switches it */
	u32 slot;
	u8 wait; /* enum kloom_wait_kind */
	u8 wait_mask; /* the events that end this wait */
	u8 woken_by;
	bool bound;
	u16 queued_on; /* 1 + the index of that executor, written under its lock; or 0 */
	u16 timers_on; /* the same, for the timers that its deadline was set on */
	struct kloom_usage usage;

	union {
		int result; /* of its ioctl, under KLOOM_WAITS_NOT */
		u32 count; /* of what the buffer holds; or the operation of a wait for storage */
	};
	void __user *buffer; /* the bytes of a transfer, or the array of a poll */
	union {
		struct kloom_waiter *waiters; /* of a poll; a single one is the next field */
		struct kloom_io *io; /* of a wait for storage */
		struct kloom_pthread *pthread; /* that the task is, in a runtime that has a process */
		struct kloom_task *next_to_free; /* in the first record of a block that is to go */
	};
	struct kloom_waiter waiter;

	struct timerqueue_node deadline; /* under timers->lock */
	u64 cookie;
} ____cacheline_aligned;

static_assert(sizeof(struct kloom_task) <= 256);

/* Records come in blocks that fit an allocation which the kernel does not find costly. */
#define KLOOM_BLOCK_TASKS ((u32)(4 * 4096 / sizeof(struct kloom_task)))
#define KLOOM_SHELF_BLOCKS 512
#define KLOOM_SHELF_TASKS (KLOOM_SHELF_BLOCKS * KLOOM_BLOCK_TASKS)

struct kloom_shelf {
	struct kloom_task *blocks[KLOOM_SHELF_BLOCKS];
};

/*
 * A runtime's records. Every wake looks one up, so this is a table of two fixed levels. A shelf
 * stays until the runtime ends, and a block until a sweep finds it empty.
 */
struct kloom_tasks {
	struct kloom_shelf *shelves[DIV_ROUND_UP(KLOOM_MAX_TASKS, KLOOM_SHELF_TASKS)];
	spinlock_t lock; /* guards changes to the shelves' contents, and nr_blocks */
	unsigned int nr_blocks;
	struct delayed_work sweep;
	atomic_t count ____cacheline_aligned; /* see sched/count.c; -1 once it takes no more */
};

void kloom_tasks_init(struct kloom_tasks *tasks);
struct kloom_task *kloom_task_new(struct kloom_tasks *tasks, const struct kloom_ioc_spawn *spawn);
bool kloom_task_next(struct kloom_tasks *tasks, u32 *slot);
void kloom_tasks_free(struct kloom_tasks *tasks);

static inline u64 kloom_generation_of(u64 id)
{
	return id & ~KLOOM_SLOT_MASK;
}

/* The record in a slot, which may be free, or NULL. It stays until rcu_read_unlock_sched(). */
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

/* The task's wait has been finished, so nothing but its id can reach it. */
static inline void kloom_task_free(struct kloom_task *task)
{
	atomic64_set_release(&task->events, 0);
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

/* For the task's owner, who wants to come back to an event. */
static inline void kloom_task_remind(struct kloom_task *task, unsigned int event)
{
	atomic64_or(event, &task->events);
}

/* True gives the task up to its waker. False means an event came first: it is still ours. */
static inline bool kloom_task_suspend(struct kloom_task *task)
{
	unsigned int wait_mask = task->wait_mask;
	s64 old = atomic64_read(&task->events);

	do {
		if (unlikely(old & wait_mask)) {
			task->woken_by = old & wait_mask;
			return false;
		}
	} while (!atomic64_try_cmpxchg(&task->events, &old, old | wait_mask << KLOOM_AWAITED_SHIFT));
	return true;
}

/* Records an event. 1 if the task is now the caller's to queue. A generation of 0 matches any. */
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

/* The same by id. Gives the task if it is now the caller's, and otherwise NULL or an error. */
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

/* SPDX-License-Identifier: MIT */
/* The library's record of a task. The module has its own, under the same id. */
#ifndef KLOOM_TASK_H
#define KLOOM_TASK_H

#include <stdatomic.h>

#include "arch.h"
#include "kloom.h"
#include "list.h"
#include "uapi/kloom.h"
#include "userlib/backend/device/stack.h"

/* See lock.h. Zeroed, it is unlocked. */
struct kloom__lock {
	atomic_int held;
};

/* The low bits of state. The first two equal the flags that let them end a wait. */
#define KLOOM__CANCELLED KLOOM_WAIT_CANCEL
#define KLOOM__KILLED KLOOM_WAIT_KILL
#define KLOOM__FORKED (1U << 8) /* this is the copy in the child of a fork */
#define KLOOM__JOINABLE (1U << 9)
#define KLOOM__REVOKED (1U << 10) /* by a join or a detach */
#define KLOOM__ENDED (1U << 11)
#define KLOOM__DIED (1U << 12) /* its function never returned */

struct kloom__task;

/*
 * Runs in a task as it ends, last pushed first, before anyone can join it: also when it dies, and
 * so it must look at KLOOM__DIED. It may wait, and neither a cancel nor a kill ends that wait.
 */
struct kloom__hook {
	struct kloom__hook *next;
	void (*run)(struct kloom__hook *hook, struct kloom__task *task);
};

/*
 * A record stays in its slot until kloom_run() returns, so a stale id can always be checked. The
 * handle and the running task each hold a reference, and the last one frees the slot.
 */
struct kloom__task {
	/* Those who look in know where these are: see layout.h. */
	_Atomic uint64_t state; /* the id's generation, and the flags above */
	kloom_task_t id;
	void *sp; /* at its last switch */
	const void *waits_on; /* the object of its present wait */
	char name[KLOOM_NAME_MAX + 1];
	struct kloom__stack stack;

	atomic_int references;
	struct kloom__lock lock;
	struct kloom__list joiners; /* of struct kloom__waiter, under lock */

	/* The rest belong to the task itself once it has started. */
	uint32_t heeds; /* the flags of state that end its waits */
	uint32_t shields;
	uint32_t binds;
	uint32_t select_turn;
	volatile uint16_t locks_held; /* the signal handler reads this one, and sets the next */
	volatile bool preemption_put_off;
	kloom_fn fn;
	void *value; /* fn's argument, then its result */
	struct kloom__hook *hooks;
	struct kloom__belongings *belongings;
	struct kloom_group *group; /* of which it is a member */
	void *fake_stack; /* AddressSanitizer's, while the task does not run */
	struct kloom__task *next_free;
};

/* NULL in a thread that is not running a task. */
static inline struct kloom__task *kloom__current(void)
{
	return kloom__thread_first_word();
}

/* A record for a plain thread: its id is unique but in slot 0, and nothing interrupts it. */
struct kloom__task *kloom__plain_thread(void);

static inline struct kloom__task *kloom__caller(void)
{
	struct kloom__task *task = kloom__current();

	return __builtin_expect(!!task, 1) ? task : kloom__plain_thread();
}

static inline bool kloom__is_plain(const struct kloom__task *task)
{
	return !(task->id & KLOOM_SLOT_MASK);
}

static inline uint32_t kloom__flags(const struct kloom__task *task)
{
	return atomic_load_explicit(&task->state, memory_order_acquire) & KLOOM_SLOT_MASK;
}

/* In the child of a fork, a lock may be held by a thread that is not there. */
static inline bool kloom__is_forked(const struct kloom__task *task)
{
	return kloom__flags(task) & KLOOM__FORKED;
}

/* Opens every call on a lock or a channel that does not wait. */
static inline int kloom__may_use(const void *object, const struct kloom__task *caller)
{
	return kloom__is_forked(caller) ? -EPERM : object ? 0 : -EINVAL;
}

/* Ends the calling task as killed. The caller holds no lock and is in no list of waiters. */
_Noreturn void kloom__die(void);

int kloom__interruption(struct kloom__task *task);

/* Opens every call that may wait: 0, -ECANCELED or -EPERM. A killed task does not return. */
static inline int kloom__may_wait(struct kloom__task *task)
{
	return __builtin_expect(kloom__flags(task) & task->heeds, 0) ? kloom__interruption(task) :
								       0;
}

/* As kloom__may_wait(), for the calls that only a task may make. */
static inline int kloom__task_may_wait(struct kloom__task *task)
{
	return task ? kloom__may_wait(task) : -EPERM;
}

/* Closes every call that waited, once it has tidied up: -EOWNERDEAD from a wait means a kill. */
static inline long kloom__heed_kill(long result)
{
	if (__builtin_expect(result == -EOWNERDEAD, 0))
		kloom__die();
	return result;
}

static inline void kloom__hook_push(struct kloom__task *task, struct kloom__hook *hook)
{
	hook->next = task->hooks;
	task->hooks = hook;
}

/*
 * kloom_spawn() in two steps, between which the caller may give the task hooks, a group or a
 * cancel. A start that fails frees the task and runs no hook; after one that works, the task may
 * already be gone. These and kloom__task_find() need kloom__runtime_enter().
 */
int kloom__task_new(struct kloom__task **task, bool joinable, const struct kloom_attr *attr,
		    kloom_fn fn, void *arg);
int kloom__task_start(struct kloom__task *task, const struct kloom_attr *attr);

/* The record in id's slot, or NULL. It may be another task's: see kloom__task_joinable(). */
struct kloom__task *kloom__task_find(kloom_task_t id);

/* Whether id is a live handle to this record. Stable under task->lock. */
static inline bool kloom__task_joinable(const struct kloom__task *task, kloom_task_t id)
{
	uint64_t state = atomic_load(&task->state);

	return !((state ^ id) & ~KLOOM_SLOT_MASK) && (state & KLOOM__JOINABLE);
}

/* Sets KLOOM__CANCELLED or KLOOM__KILLED, whatever became of the handle. Takes no lock. */
int kloom__task_interrupt(kloom_task_t id, uint32_t flag);

/* For carrier.c: frees what the thread's last task left, and ends one whose thread is exiting. */
void kloom__task_reap(void);
void kloom__task_abandon(struct kloom__task *task);

#endif /* KLOOM_TASK_H */

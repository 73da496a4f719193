/* SPDX-License-Identifier: MIT */
/* The library's record of a task. The back end may have a record of its own, under the same id. */
#ifndef KLOOM_RECORD_H
#define KLOOM_RECORD_H

#include <pthread.h>
#include <stdatomic.h>

#include "arch.h"
#include "kloom.h"
#include "layout.h"
#include "list.h"

/* An inner lock: see lock.h. It is unlocked when zeroed. */
struct kloom__lock {
	atomic_int held;
};

/* The flags in a record's state, besides those in layout.h. */
#define KLOOM__FORKED (1U << 8) /* this record is the copy in the child of a fork */
#define KLOOM__JOINABLE (1U << 9)
#define KLOOM__REVOKED (1U << 10) /* a join or a detach has ended its handle */
#define KLOOM__DIED (1U << 12) /* its function never returned */

#define KLOOM__LINE_SIZE 64
#define KLOOM__STACK_MAX ((size_t)1 << 30)

/*
 * The sizes of the guard below a stack. No frame of up to 1 MiB can step over the first. Shared
 * tasks get the second, which needs fewer page tables.
 */
#define KLOOM__GUARD_SIZE ((size_t)1088 << 10)
#define KLOOM__SMALL_GUARD_SIZE ((size_t)64 << 10)

struct kloom__stack {
	char *top;
	size_t size;
	struct kloom__stacks *pool; /* where the back end got the stack from */
};

struct kloom__task;

/*
 * A function that runs in a task as it ends, before anyone can join it. The hook pushed last runs
 * first. Hooks also run in a task that was killed, so each must look at KLOOM__DIED. A hook may
 * wait, and neither a cancel nor a kill ends that wait.
 *
 * Data that only some tasks have is embedded with a hook and found through the list of hooks, so
 * that it takes no room in every record.
 */
struct kloom__hook {
	struct kloom__hook *next;
	void (*run)(struct kloom__hook *hook, struct kloom__task *task);
};

/*
 * A record stays mapped until kloom_run() returns, so a stale id can always be checked against it.
 * The handle and the running task each hold a reference. Whoever drops the last frees the slot.
 */
struct kloom__task {
	/* Tools and debuggers read these fields at fixed offsets: see layout.h. */
	_Atomic uint64_t state; /* the id's generation, and the flags above */
	kloom_task_t id;
	void *sp; /* the stack pointer at the task's last switch */
	const void *waits_on; /* the object that the task waits for now: see kloom__on() */
	char name[KLOOM_NAME_MAX + 1];
	struct kloom__stack stack;

	union { /* the thread that ran the task last, which only the back end sets */
		struct kloom__carrier *carrier;
		struct kloom__worker *_Atomic worker;
		/* Both structs begin with the index of an executor. */
		const volatile uint32_t *executor;
	};
	atomic_int references;
	struct kloom__lock lock;
	struct kloom__list joiners; /* of struct kloom__waiter, under lock */
	uint32_t loans; /* through how many locks the task has borrowed a class; under lock */
	uint8_t own_class; /* the class that it has without loans; under lock */
	_Atomic uint8_t class; /* the class that it runs in now; written under lock */
	/* A hint that the task is queued, and may hold a lock that others want. */
	atomic_bool needs_turn;
	bool reader_has_loan; /* this field and the next two belong to core/loan.c */
	const void *read_lock; /* the read lock for which the task is listed, or NULL */
	union {
		struct kloom__link reader_link;
		/* Used only before fn is called and after the hooks have run. */
		struct {
			kloom_fn fn;
			void *value; /* fn's argument, then its result */
		};
		uintptr_t next_free; /* links the record in the pool while it is free */
	};

	/* Once the task has started, only the task itself uses the rest. */
	uint16_t interruptible; /* the flags of state that end its waits */
	/* Read locks that it holds and that had no room to list it: see sync/rwlock.c. */
	uint16_t unlisted_reads;
	uint32_t shields;
	uint32_t binds;
	uint32_t select_phase;
	/* Inner locks; the handler of SIGURG reads this, and sets the next field. */
	volatile uint16_t locks_held;
	volatile bool preemption_deferred;
	bool has_own_tls; /* it was spawned without KLOOM_SHARED_TLS */
	bool is_pthread; /* the back end has had glibc make a pthread for it */
	bool ends_as_pthread; /* glibc's code for the end of that pthread has yet to run */
	union {
		struct kloom__hook *hooks;
		/* Once it has ended, in the list of tasks for the manager to reap. */
		struct kloom__task *next_unreaped;
	};
	union { /* under a sanitizer, no task is a pthread */
		pthread_t pthread;
		void *fake_stack; /* AddressSanitizer's, while the task does not run */
	};
};

static inline bool kloom__is_plain(const struct kloom__task *task)
{
	return !(task->id & KLOOM__SLOT_MASK);
}

/*
 * The index of the current task's executor, or UINT32_MAX if task is NULL. It is only a hint, since
 * the task's thread may have lost that executor.
 */
static inline uint32_t kloom__executor_of(const struct kloom__task *task)
{
	return task ? *task->executor : UINT32_MAX;
}

static inline uint32_t kloom__flags(const struct kloom__task *task)
{
	return atomic_load_explicit(&task->state, memory_order_acquire) & KLOOM__SLOT_MASK;
}

/* In the child of a fork most calls must refuse: a thread that is gone may hold an inner lock. */
static inline bool kloom__is_forked(const struct kloom__task *task)
{
	return kloom__flags(task) & KLOOM__FORKED;
}

/* The flags that should end a wait of the task now. */
static inline uint32_t kloom__pending(const struct kloom__task *task)
{
	return kloom__flags(task) & task->interruptible;
}

/*
 * Chooses which flags end the caller's waits. Gives the earlier choice, for the caller to restore.
 */
static inline uint32_t kloom__set_interruptible(struct kloom__task *caller, uint32_t flags)
{
	uint32_t earlier = caller->interruptible;

	caller->interruptible = flags;
	return earlier;
}

#endif /* KLOOM_RECORD_H */

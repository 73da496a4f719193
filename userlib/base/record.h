/* SPDX-License-Identifier: MIT */
/* The library's record of a task. The back end may have its own, under the same id. */
#ifndef KLOOM_RECORD_H
#define KLOOM_RECORD_H

#include <pthread.h>
#include <stdatomic.h>

#include "arch.h"
#include "kloom.h"
#include "layout.h"
#include "list.h"

/* See lock.h. Zeroed, it is unlocked. */
struct kloom__lock {
	atomic_int held;
};

/* The flags of state, besides those in layout.h. */
#define KLOOM__FORKED (1U << 8) /* this is the copy in the child of a fork */
#define KLOOM__JOINABLE (1U << 9)
#define KLOOM__REVOKED (1U << 10) /* by a join or a detach */
#define KLOOM__DIED (1U << 12) /* its function never returned */

#define KLOOM__LINE_SIZE 64
#define KLOOM__STACK_MAX ((size_t)1 << 30)

/* No frame of up to 1 MiB steps over the first. The second saves a shared task's page tables. */
#define KLOOM__GUARD_SIZE ((size_t)1088 << 10)
#define KLOOM__SMALL_GUARD_SIZE ((size_t)64 << 10)

struct kloom__stack {
	char *top;
	size_t size;
	struct kloom__stacks *pool; /* the back end's */
};

struct kloom__task;

/*
 * Runs in a task as it ends, last pushed first, before anyone can join it: also when it dies, and
 * so it must look at KLOOM__DIED. It may wait, and neither a cancel nor a kill ends that wait.
 * What only some tasks have is found among their hooks, and so takes no room in a record.
 */
struct kloom__hook {
	struct kloom__hook *next;
	void (*run)(struct kloom__hook *hook, struct kloom__task *task);
};

/*
 * A record stays mapped until kloom_run() returns, so a stale id can always be checked. The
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

	union { /* the back end's: the thread that ran it last */
		struct kloom__carrier *carrier;
		struct kloom__worker *_Atomic worker;
		const volatile uint32_t *executor; /* with which either begins */
	};
	atomic_int references;
	struct kloom__lock lock;
	struct kloom__list joiners; /* of struct kloom__waiter, under lock */
	uint32_t loans; /* locks through which it has borrowed a class; under lock */
	uint8_t own_class; /* under lock */
	_Atomic uint8_t class; /* in which it runs; written under lock */
	atomic_bool stalled; /* is queued though it may hold a lock: only a hint */
	bool share_has_loan; /* this and the next two are core/loan.c's */
	const void *shares;
	union {
		struct kloom__link share_link;
		/* Only before its function is called, and once its hooks have run. */
		struct {
			kloom_fn fn;
			void *value; /* fn's argument, then its result */
		};
		uint32_t next_free; /* a slot, or 0 */
	};

	/* The rest belong to the task itself once it has started. */
	uint16_t interruptible; /* the flags of state that end its waits */
	uint16_t unlisted_reads; /* see sync/rwlock.c */
	uint32_t shields;
	uint32_t binds;
	uint32_t select_phase;
	volatile uint16_t locks_held; /* the signal handler reads this one, and sets the next */
	volatile bool preemption_put_off;
	bool has_own_tls; /* it was spawned without KLOOM_SHARED_TLS */
	bool is_pthread; /* the back end has had glibc make one for it */
	bool ends_as_pthread; /* and glibc has yet to end that */
	union {
		struct kloom__hook *hooks;
		struct kloom__task *next_unreaped; /* once it has ended */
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

/* For the current task: a hint, since it may have lost that one. For NULL, more than there are. */
static inline uint32_t kloom__executor_of(const struct kloom__task *task)
{
	return task ? *task->executor : UINT32_MAX;
}

static inline uint32_t kloom__flags(const struct kloom__task *task)
{
	return atomic_load_explicit(&task->state, memory_order_acquire) & KLOOM__SLOT_MASK;
}

/* In the child of a fork, a lock may be held by a thread that is not there. */
static inline bool kloom__is_forked(const struct kloom__task *task)
{
	return kloom__flags(task) & KLOOM__FORKED;
}

/* The flags that should end a wait of the task now. */
static inline uint32_t kloom__pending(const struct kloom__task *task)
{
	return kloom__flags(task) & task->interruptible;
}

/* Chooses the flags that end the caller's waits. Gives the earlier choice, to be put back. */
static inline uint32_t kloom__set_interruptible(struct kloom__task *caller, uint32_t flags)
{
	uint32_t earlier = caller->interruptible;

	caller->interruptible = flags;
	return earlier;
}

#endif /* KLOOM_RECORD_H */

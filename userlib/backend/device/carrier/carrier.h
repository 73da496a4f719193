/* SPDX-License-Identifier: MIT */
/* A thread that is lent to the module, with the state that belongs to it and not to its task. */
#ifndef KLOOM_CARRIER_H
#define KLOOM_CARRIER_H

#include <pthread.h>

#include "sanitizer.h"
#include "userlib/base/lock.h"

/* A carrier's own stack, with its guard. It has room for thread-locals on top of this. */
#define KLOOM__HOME_STACK_SIZE (((size_t)512 << 10) + KLOOM__SMALL_GUARD_SIZE)

/*
 * A preempted task may wait on the signal stack, and the program's handlers may run on top of it.
 */
#define KLOOM__SIGNAL_STACK_SIZE ((size_t)128 << 10)

/*
 * The manager makes these. After it has joined the thread, it keeps the struct for the next thread,
 * so a pointer to a carrier is safe until the runtime closes. A running task's record points to its
 * carrier.
 */
struct kloom__carrier {
	/* The index of the executor that it holds, or held last. The module writes this. */
	uint32_t executor;

	struct kloom__carrier *older; /* links all the structs that were ever made */
	_Atomic pid_t tid; /* 0 unless its thread is serving */
	char *thread_pointer; /* the thread's own, whichever task it runs */
	kloom_task_t rescues; /* a rescuer's task, or its last; 0 in any other carrier */
	atomic_bool is_starting; /* it is a rescuer that has yet to take its task */

	/* Only the carrier's thread uses these. */
	/* The last task to end here, whose stack is in use until the thread switches away. */
	struct kloom__task *ended;
	struct kloom__sanitizer_home sanitizer;
	int refusal; /* the error, if the module refused the thread */

	/* Only the manager uses these. */
	pthread_t thread;
	char *stack; /* the thread's own stack, with its guard */
	size_t stack_size;
	void (*on_leave)(struct kloom__carrier *carrier);
	/* In the list of carriers that are leaving, or of unused structs. */
	struct kloom__carrier *next;
} __attribute__((aligned(64)));

extern struct kloom__carrier *_Atomic kloom__newest_carrier;

/* For the manager. The thread calls on_leave as its last act. */
int kloom__carrier_start(void (*on_leave)(struct kloom__carrier *carrier));
void kloom__carrier_put(struct kloom__carrier *carrier);
void kloom__carriers_free(void);

/* The steps in making a carrier that need no lock. A size includes the guard. */
char *kloom__carrier_map_stack(size_t size);
void kloom__carrier_enlist(struct kloom__carrier *carrier);

/* Runs tasks until the thread is to end. Gives 0, or the error if the module refused the thread. */
int kloom__carrier_serve(struct kloom__carrier *carrier);

/*
 * The calling thread's carrier, or NULL. It is right even in a signal handler that interrupted a
 * switch.
 */
struct kloom__carrier *kloom__carrier_find(void);

/*
 * Frees the stack and record of a task that has ended. Does nothing for NULL. A caller that is a
 * pthread may be on another thread afterwards.
 */
void kloom__carrier_reap(struct kloom__task *ended);

/*
 * Has glibc forget the task's pthread. Call this after its last switch, and before its stack is
 * reused.
 */
void kloom__pthread_join(struct kloom__task *task);

/*
 * The manager reaps the ended tasks that killed tasks and rescuers could not. The child of a fork
 * forgets them.
 */
void kloom__carrier_leave_to_manager(struct kloom__task *ended);
void kloom__carriers_reap_rest(void);
void kloom__carriers_forget(void);

/* Reaps the last task that ended on this carrier, and remembers task, or NULL, in its place. */
void kloom__carrier_replace_ended(struct kloom__carrier *carrier, struct kloom__task *task);

/*
 * Takes the last task that ended on the caller's carrier, or gives NULL. The caller counts as
 * holding an inner lock meanwhile, so that neither a preemption nor a wait in a signal handler can
 * move it to another carrier.
 */
static inline struct kloom__task *kloom__carrier_take_ended(struct kloom__task *caller)
{
	struct kloom__task *ended;

	if (!caller || kloom__thread.is_switching)
		return NULL;
	caller->locks_held++;
	atomic_signal_fence(memory_order_seq_cst);
	ended = caller->carrier->ended;
	caller->carrier->ended = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	kloom__allow_preemption(caller);
	return ended;
}

#endif /* KLOOM_CARRIER_H */

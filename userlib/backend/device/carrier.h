/* SPDX-License-Identifier: MIT */
/* A thread that is lent to the module, and all that is its own rather than its task's. */
#ifndef KLOOM_CARRIER_H
#define KLOOM_CARRIER_H

#include <pthread.h>

#include "sanitizer.h"
#include "userlib/base/lock.h"

/*
 * Made by the manager. Once that has joined the thread, the struct waits for the next one, so a
 * pointer to it is safe until the runtime closes. A running task's record points to its carrier.
 */
struct kloom__carrier {
	/* The index of the one that it holds, or held last. The module writes it. */
	uint32_t executor;

	struct kloom__carrier *older; /* among all that were made */
	_Atomic pid_t tid; /* 0 unless its thread is serving */
	char *thread_pointer; /* of that thread itself */

	/* The thread's own. */
	struct kloom__task *ended; /* its stack is in use until this thread switches away */
	struct kloom__sanitizer_home sanitizer;
	int refusal; /* from the module, if it would not have the thread */

	/* The manager's. */
	pthread_t thread;
	char *stack; /* its own, with the guard */
	size_t stack_size;
	void (*on_leave)(struct kloom__carrier *carrier);
	struct kloom__carrier *next; /* among those that are leaving, or unused */
} __attribute__((aligned(64)));

/* For the manager. The thread calls on_leave as its last act. */
int kloom__carrier_start(void (*on_leave)(struct kloom__carrier *carrier));
void kloom__carrier_put(struct kloom__carrier *carrier);
void kloom__carriers_free(void);

/* The calling thread's, or NULL. For a signal handler, which may have interrupted a switch. */
struct kloom__carrier *kloom__carrier_find(void);

/* Frees what a task that has ended left, unless that is NULL. A pthread may change thread in this. */
void kloom__carrier_reap(struct kloom__task *ended);

/* After the task's last switch, and before its stack is used again. */
void kloom__pthread_join(struct kloom__task *task);

/* For the manager: the ended tasks that killed ones have left to it. After a fork they are gone. */
void kloom__carriers_reap_rest(void);
void kloom__carriers_forget(void);

/* Reaps the last task that ended on this carrier, and keeps task, or NULL, instead. */
void kloom__carrier_replace_ended(struct kloom__carrier *carrier, struct kloom__task *task);

/* That last task, or NULL. Meanwhile the caller holds a lock, so that no handler's wait moves it. */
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

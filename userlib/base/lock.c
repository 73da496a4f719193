// SPDX-License-Identifier: MIT
/*
 * The slow path of an inner lock, and the table of inner locks for channels, mutexes and the like.
 */
#include <pthread.h>
#include <time.h>

#include "lock.h"

#define SPINS 100
#define YIELDS 1000

struct kloom__padded_lock kloom__object_locks[1 << KLOOM__OBJECT_LOCK_BITS];
void (*kloom__preempt_now)(struct kloom__task *caller);

/*
 * In the child of a fork, the threads that held these locks are gone, and other objects hash to the
 * same locks. Only entries in use are written, so that most pages need not be copied.
 */
static void release_object_locks(void)
{
	for (int i = 0; i < 1 << KLOOM__OBJECT_LOCK_BITS; i++)
		if (kloom__object_locks[i].lock.held || kloom__object_locks[i].readers.first)
			kloom__object_locks[i] = (struct kloom__padded_lock){ 0 };
}

/* Channels and locks work without a runtime, so this cannot be left to kloom_run(). */
__attribute__((constructor)) static void prepare_for_forks(void)
{
	pthread_atfork(NULL, NULL, release_object_locks);
}

/*
 * The caller spins, then yields, and sleeps only as a last resort. A sleep would hand its executor
 * to another thread, whose task may well want this lock too. The caller can be preempted while it
 * spins, so other tasks still get to run.
 */
void kloom__lock_contended(struct kloom__lock *lock, struct kloom__task *caller)
{
	static const struct timespec nap = { .tv_nsec = 200 * KLOOM_MICROSECOND };
	unsigned int tries = 0;

	do {
		kloom__allow_preemption(caller);
		while (atomic_load_explicit(&lock->held, memory_order_relaxed)) {
			if (++tries < SPINS)
				kloom__relax();
			else if (tries < SPINS + YIELDS)
				kloom__syscall(SYS_sched_yield);
			else
				kloom__syscall(SYS_nanosleep, &nap);
		}
		caller->locks_held++;
	} while (atomic_exchange_explicit(&lock->held, 1, memory_order_acquire));
}

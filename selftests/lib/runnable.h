/* SPDX-License-Identifier: GPL-2.0-only */
/* How many of a runtime's threads compete for the CPUs. */
#ifndef SELFTESTS_RUNNABLE_H
#define SELFTESTS_RUNNABLE_H

#include "lib/system.h"
#include "lib/tasks.h"

/*
 * The slice is long compared with a switch between threads, during which both threads are runnable.
 */
#define SAMPLED_SLICE (5 * MSEC * slowdown())

static inline bool is_one_runnable_per_executor(void)
{
	usleep(7000 * slowdown());
	return count_threads_in_state(getpid(), 'R') - 1 /* the caller */ <= (int)stats().executors;
}

static inline void *sample_runnable_threads(void *unused)
{
	/*
	 * Without a real-time priority, the runtime's threads could run in the middle of a sample.
	 */
	CHECK_SYS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (int i = 0; i < 5; i++)
		AWAIT(is_one_runnable_per_executor());
	return unused;
}

/*
 * Checks that, again and again, no more threads are runnable than there are executors. That need
 * not hold all the time: the host can stop an emulated CPU for longer than a thread has to give up
 * its executor, and the thread then runs on without one.
 */
static inline void check_few_threads_are_runnable(void)
{
	join_thread(start_thread(sample_runnable_threads, NULL));
}

#endif

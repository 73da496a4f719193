/* SPDX-License-Identifier: GPL-2.0-only */
/* How many of a runtime's threads compete for the CPUs. */
#ifndef SELFTESTS_RUNNABLE_H
#define SELFTESTS_RUNNABLE_H

#include "lib/system.h"
#include "lib/tasks.h"

/* Long beside a change of threads, during which both are runnable. */
#define SAMPLED_SLICE (5 * MSEC * slowdown())

static inline bool is_one_runnable_per_executor(void)
{
	usleep(7000 * slowdown());
	return count_threads_in_state(getpid(), 'R') - 1 /* this one */ <= (int)stats().executors;
}

static inline void *sample_runnable_threads(void *unused)
{
	/* Or the runtime would run on in the middle of a sample. */
	CHECK_SYS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (int i = 0; i < 5; i++)
		AWAIT(is_one_runnable_per_executor());
	return unused;
}

/*
 * The count must keep coming down to that. How much of the time it is there depends on the host: an
 * emulated CPU stands still for longer than the grace, so threads lose executors before they stop.
 */
static inline void check_few_threads_are_runnable(void)
{
	join_thread(start_thread(sample_runnable_threads, NULL));
}

#endif

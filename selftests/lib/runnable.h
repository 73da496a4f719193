/* SPDX-License-Identifier: GPL-2.0-only */
/* How many of a runtime's threads compete for the CPUs. */
#ifndef SELFTESTS_RUNNABLE_H
#define SELFTESTS_RUNNABLE_H

#include "lib/system.h"
#include "lib/tasks.h"

/* Long beside a change of threads, during which both are runnable. */
#define SAMPLED_SLICE (5 * MSEC * slowdown())

static inline void *sample_runnable_threads(void *unused)
{
	int runnable[15];

	(void)unused;
	/* Or the runtime would run on in the middle of a sample. */
	CHECK_SYS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (size_t i = 0; i < ARRAY_SIZE(runnable); i++) {
		usleep(7000 * slowdown());
		runnable[i] = count_threads_in_state(getpid(), 'R') - 1; /* less this one */
	}
	return as_ptr(median(runnable, ARRAY_SIZE(runnable)));
}

/* Two for each executor, since a change of threads takes long if the CPUs are emulated in turn. */
static inline void check_few_threads_are_runnable(void)
{
	CHECK_LE(join_thread(start_thread(sample_runnable_threads, NULL)), 2 * stats().executors);
}

#endif

// SPDX-License-Identifier: GPL-2.0-only
/* Long tasks that all use one lock, so that some are preempted while they hold it. */
#include <pthread.h>

#include "load.h"
#include "workloads.h"

#define STEP (5 * MICROSECOND)
#define HELD (2 * MICROSECOND)
#define STEPS_IN_JOB (3 * MILLISECOND / STEP)

static void take_step(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	burn(STEP - HELD);
	pthread_mutex_lock(&mutex);
	burn(HELD);
	pthread_mutex_unlock(&mutex);
}

static void *do_jobs(void *unused)
{
	task_sleep_until(load_start);
	for (load_begun++; load_goes_on(); task_yield()) {
		for (long i = 0; i < STEPS_IN_JOB; i++) {
			take_step();
			load_work++;
		}
	}
	return unused;
}

void convoy_on_pthread_mutex(void)
{
	load_launch(do_jobs, LOAD_LEAD);
	load_watch(load_sleep_1ms, 0);
}

// SPDX-License-Identifier: GPL-2.0-only
/* Long tasks that all use one lock, so that some are preempted while they hold it. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "load.h"
#include "workloads.h"

#define STEP (5 * MICROSECOND)
#define HELD (2 * MICROSECOND)
#define STEPS_IN_JOB (3 * MILLISECOND / STEP)

static void (*step)(long number);

static void *do_jobs(void *unused)
{
	task_sleep_until(load_start);
	for (load_begun++; load_goes_on(); task_yield()) {
		for (long i = 0; i < STEPS_IN_JOB; i++) {
			step(i);
			load_work++;
		}
	}
	return unused;
}

static void run_convoy(void (*chosen)(long number))
{
	step = chosen;
	load_launch(do_jobs, LOAD_LEAD);
	load_watch(load_sleep_1ms, 0);
}

static void hold_pthread_mutex(long number)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	(void)number;
	burn(STEP - HELD);
	pthread_mutex_lock(&mutex);
	burn(HELD);
	pthread_mutex_unlock(&mutex);
}

void convoy_on_pthread_mutex(void)
{
	run_convoy(hold_pthread_mutex);
}

static void hold_task_mutex(long number)
{
	(void)number;
	burn(STEP - HELD);
	task_mutex.take();
	burn(HELD);
	task_mutex.release();
}

void convoy_on_task_mutex(void)
{
	run_convoy(hold_task_mutex);
}

static FILE *journal;

static void log_line(long number)
{
	burn(STEP);
	fprintf(journal, "step %ld of the job for %s: %d bytes\n", number, "a client", 65536);
}

void convoy_on_stdio(void)
{
	journal = fopen("/dev/null", "w");
	REQUIRE(journal);
	run_convoy(log_line);
}

/* These sizes are too large for glibc's cache in each thread, so they take an arena's lock. */
static void use_buffer(long number)
{
	void *volatile buffer = malloc(2000 + 300 * (number % 7));

	REQUIRE(buffer);
	burn(STEP);
	free(buffer);
}

void convoy_on_malloc(void)
{
	run_convoy(use_buffer);
}

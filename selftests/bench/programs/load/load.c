// SPDX-License-Identifier: GPL-2.0-only
#include <sys/param.h>

#include "load.h"

#define LONGEST_LOAD (20 * SECOND)
#define MAX_SAMPLES (LONGEST_LOAD / MILLISECOND)

int64_t load_start;
atomic_long load_begun, load_work;

static atomic_bool stopped;
static int64_t waits[MAX_SAMPLES];
static long samples, most_threads;

void load_launch(void *(*heavy)(void *), int64_t lead)
{
	load_start = now() + lead;
	for (long i = 0; i < size; i++)
		task_start(heavy, i);
}

bool load_goes_on(void)
{
	return !stopped && now() < load_start + LONGEST_LOAD;
}

static void count_threads(void)
{
	long threads = task_count_threads();

	most_threads = MAX(most_threads, threads);
}

void load_sample(int64_t wait)
{
	REQUIRE(samples < MAX_SAMPLES);
	waits[samples++] = wait;
	count_threads();
}

void load_watch(int64_t (*tick)(void), int64_t warm_up)
{
	int64_t from = load_start - 5 * MILLISECOND, since = load_start, work_before = 0, time;

	task_sleep_until(from);
	if (warm_up)
		from = load_start + warm_up;
	do {
		int64_t late = tick();

		time = now();
		if (time >= from) {
			load_sample(late);
		} else {
			count_threads();
			work_before = load_work;
			since = time;
		}
	} while (time < from + operations * MILLISECOND);
	stopped = true;
	report("work", load_work - work_before);
	report("elapsed", time - since);
	load_finish();
}

int64_t load_sleep_1ms(void)
{
	int64_t due = now() + MILLISECOND;

	task_sleep_until(due);
	return now() - due;
}

void load_finish(void)
{
	stopped = true;
	report("begun", load_begun);
	report("threads", most_threads);
	for (long i = 0; i < samples; i++)
		report("late", waits[i]);
	finish();
}

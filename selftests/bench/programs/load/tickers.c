// SPDX-License-Identifier: GPL-2.0-only
/* A task that wakes again and again, beside tasks that compute. */
#include <unistd.h>

#include "load.h"
#include "workloads.h"

#define JOB (5 * MILLISECOND)
#define REQUEST_PERIOD (20 * MILLISECOND)

/* Only steady loads warm up. A load that comes in waves is measured from its first wave. */
#define WARM_UP (operations * MILLISECOND / 3)

/* The task naps just before a slice of 1 ms would end. */
static void *compute_and_nap(void *unused)
{
	task_sleep_until(load_start);
	for (load_begun++; load_goes_on(); task_sleep_until(now() + MICROSECOND)) {
		burn(900 * MICROSECOND);
		load_work++;
	}
	return unused;
}

void ticker_beside_naps(void)
{
	load_launch(compute_and_nap, LOAD_LEAD);
	load_watch(load_sleep_1ms, WARM_UP);
}

static void repeat_job(int64_t due, int64_t period)
{
	task_sleep_until(due);
	for (load_begun++; load_goes_on(); task_sleep_until(due += period)) {
		burn(JOB);
		load_work++;
	}
}

/* The period is such that all the tasks together ask for half of the CPU. */
static void *compute_with_the_rest(void *unused)
{
	repeat_job(load_start, size * JOB * 2);
	return unused;
}

void ticker_beside_bursts(void)
{
	load_launch(compute_with_the_rest, LOAD_LEAD);
	load_watch(load_sleep_1ms, 0);
}

/* A job of 5 ms falls due every 4 ms, which is a load of 125%. */
static void *compute_in_turn(void *index)
{
	const int64_t gap = JOB * 4 / 5;

	repeat_job(load_start + (intptr_t)index * gap, size * gap);
	return NULL;
}

void ticker_in_overload(void)
{
	load_launch(compute_in_turn, LOAD_LEAD);
	load_watch(load_sleep_1ms, 0);
}

static void *compute_throughout(void *unused)
{
	task_sleep_until(load_start);
	for (load_begun++; load_goes_on(); load_work++)
		burn(MILLISECOND);
	return unused;
}

static int64_t block_and_work(void)
{
	const int64_t work = 200 * MICROSECOND, due = now() + MILLISECOND + work;

	usleep(1000);
	burn(work);
	return now() - due;
}

void plain_ticker_beside_spinners(void)
{
	load_launch(compute_throughout, LOAD_LEAD);
	load_watch(block_and_work, WARM_UP);
}

/* A request that falls due while another is served is dropped, so that a delay counts once. */
static int64_t serve_next_request(void)
{
	int64_t due = (now() / REQUEST_PERIOD + 1) * REQUEST_PERIOD;

	task_sleep_until(due);
	burn(JOB);
	return now() - due;
}

void requests_beside_batch(void)
{
	task_new_class("batch", 10);
	load_launch(compute_throughout, LOAD_LEAD);
	task_new_class("requests", 1000);
	load_watch(serve_next_request, WARM_UP);
}

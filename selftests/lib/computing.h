/* SPDX-License-Identifier: GPL-2.0-only */
/* Many default tasks of five slices each, spawned at once, need few threads and let a ticker run. */
#ifndef SELFTESTS_COMPUTING_H
#define SELFTESTS_COMPUTING_H

#include "tasks.h"

/* With the shortest slice, an emulated switch is a large part of it, and tasks need more slices. */
#define ROOMY_SLICE (slowdown() > 1 ? SHORT_SLICE * slowdown() : MSEC)

/*
 * These tasks check the number of threads themselves. The spawner cannot: the scheduler finds that
 * it computes for long too, so it gets few turns before the end.
 */
static inline void *compute_five_slices(void *unused)
{
	compute(5 * ROOMY_SLICE);
	CHECK_LE(stats().threads, 8);
	return give_back(unused);
}

static inline void *count_ticks(void *unused)
{
	intptr_t ticks = 0;

	(void)unused;
	for (; !released; ticks++)
		CHECK_OK(kloom_sleep(MSEC * slowdown()));
	return as_ptr(ticks);
}

static inline void *tick_beside_computing_tasks(void *how_many)
{
	int count = (int)as_int(how_many);
	kloom_task_t ticker = spawn(count_ticks, NULL);

	for (int i = 0; i < count; i++)
		CHECK_OK(kloom_spawn(NULL, NULL, compute_five_slices, NULL));
	while (finished < count)
		CHECK_OK(kloom_sleep(50 * MSEC));
	released = true;
	/* A ticker that queued behind them would have had a handful of turns. */
	CHECK_GT(join(ticker), count / 20);
	return NULL;
}

static inline void check_computing_tasks(int count)
{
	run(CONFIG(ONE_EXECUTOR, .slice = ROOMY_SLICE, .flags = KLOOM_OWN_TLS),
	    tick_beside_computing_tasks, as_ptr(count));
}

#endif /* SELFTESTS_COMPUTING_H */

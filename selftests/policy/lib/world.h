/* SPDX-License-Identifier: GPL-2.0-only */
/* One executor in simulated time. It treats the policy as kmod/sched/ does; a switch is free. */
#ifndef SELFTESTS_WORLD_H
#define SELFTESTS_WORLD_H

#include "kmod/policy/policy.h"

#define USEC 1000LL
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)
#define FOR_EVER (1000000 * SEC)

/* What a task does, again and again. */
struct habit {
	s64 start; /* if not 0, it sleeps until then first */
	s64 burst;
	s64 sleep; /* 0 is a yield, and FOR_EVER its end */
};

struct task {
	struct kloom_entity entity;
	struct habit habit;
	s64 left, due, queued_at;
	bool has_thread;

	/* What it got. */
	s64 cpu_time;
	s64 worst_wait;
	long bursts;
	struct task *next_sleeper;
};

struct world {
	struct kloom_rq rq;
	s64 now, next_tick;
	struct task *running, *sleepers;
	int threads, most_threads; /* that preempted tasks keep */
};

struct world *world_new(bool cooperative);
struct task *world_add(struct world *world, int count, struct habit habit);
void world_run(struct world *world, s64 duration);

s64 total_cpu_time(const struct task *tasks, int count);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* One executor in simulated time. It treats the policy as kmod/sched/ does; a switch is free. */
#ifndef SELFTESTS_WORLD_H
#define SELFTESTS_WORLD_H

#include "kmod/policy/policy.h"

#define USEC 1000LL
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)
#define SLICE MSEC
#define FOR_EVER (1000000 * SEC)

/* What a task does, again and again. */
struct habit {
	s64 start; /* if not 0, it sleeps that long first */
	s64 burst;
	s64 sleep; /* 0 is a yield, and FOR_EVER its end */
	unsigned int class;
	int light_bursts; /* that it has first */
	int children; /* that it spawns as each burst begins; they end at once */
};

struct task {
	struct kloom_entity entity;
	struct habit habit;
	struct task *parent; /* if it is such a child, whose time counts as the parent's */
	s64 left, due, queued_at;
	bool queued, has_thread;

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
	unsigned int added_classes, families;
	long ticks;
};

struct world *world_new(bool cooperative);
unsigned int world_add_class(struct world *world, unsigned int weight);

/* The tasks of one call are one family. */
struct task *world_add(struct world *world, int count, struct habit habit);
void world_run(struct world *world, s64 duration);

s64 total_cpu_time(const struct task *tasks, int count);

/* A wait that is not over yet counts too. */
s64 worst_wait(const struct world *world, const struct task *tasks, int count);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A world is one executor in simulated time, with tasks that follow simple habits. It calls the
 * policy in the same way as kmod/sched/ does.
 */
#ifndef SELFTESTS_WORLD_H
#define SELFTESTS_WORLD_H

#include "kmod/policy/policy.h"

#define USEC 1000LL
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)
#define SLICE MSEC
#define FOR_EVER (1000000 * SEC)

/* What a preemption costs the task, as in an emulator. Other switches are free. */
#define SWITCH_COST (10 * USEC)

/* What a task does, again and again. */
struct habit {
	s64 start; /* if not 0, the task first sleeps for this long */
	s64 burst; /* the CPU time that it uses between two sleeps */
	s64 sleep; /* after each burst; 0 is a yield, and FOR_EVER ends the task */
	unsigned int class;
	int light_bursts; /* it begins with this many bursts of a microsecond */
	int children; /* how many tasks it spawns in the course of each burst */
	bool children_spin; /* if not, the children end at once */
	s64 hold; /* if not 0, it works under the world's lock, and retakes the lock this often */
	s64 stop_time; /* how long it runs on when it is told to stop, as in a long system call */
	bool blocks; /* its sleeps are blocking calls */
	unsigned int family; /* if 0, the tasks that are added together form a family */
};

struct task {
	struct kloom_entity entity;
	struct habit habit;
	struct task *parent; /* if this is a spawned child; its time counts as the parent's */
	s64 left, left_of_hold, left_of_switch, due, queued_at;
	bool queued;

	/* What the task got, for the tests to check. */
	s64 cpu_time;
	s64 work; /* cpu_time less the cost of being switched */
	s64 worst_wait; /* in the queue */
	long bursts;
	struct task *next; /* in the list of sleepers, or of waiters for the lock */
};

struct world {
	struct kloom_rq rq;
	s64 now, next_tick;
	struct task *running, *sleepers;
	struct task *lock_holder, *lock_waiters;
	unsigned int added_classes, families;
	long ticks;
};

struct world *world_new(bool cooperative);
struct world *world_with_slice(s64 slice);
unsigned int world_add_class(struct world *world, unsigned int weight);

struct task *world_add(struct world *world, int count, struct habit habit);
void world_run(struct world *world, s64 duration);

s64 total_cpu_time(const struct task *tasks, int count);
s64 total_work(const struct task *tasks, int count);

/* Returns the longest time that any of the tasks was queued, even if that task is still queued. */
s64 worst_wait(const struct world *world, const struct task *tasks, int count);

#endif

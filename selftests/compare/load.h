/* SPDX-License-Identifier: GPL-2.0-only */
/* What a seed stands for. Times are in nanoseconds. */
#ifndef COMPARE_LOAD_H
#define COMPARE_LOAD_H

#include <stdbool.h>

#define US 1000L
#define MS 1000000L
#define SECOND 1000000000L

#define MAX_GROUPS 5
#define MAX_WORKERS 40

enum kind {
	TICKER,
	COMPUTE,
	NAP,
	POLL,
	YIELD,
	MUTEX,
	PIPELINE,
	PING_PONG,
	PREAD,
	SPAWN,
	KINDS
};

/* The workers of one kind. */
struct group {
	enum kind kind;
	int count;
	long work; /* in each unit; with MUTEX, while the lock is held */
	long rest; /* asleep between units or bursts; with MUTEX, computing without the lock */
	int size; /* items in a pipeline, bytes of a message or a read, or spawns in a burst */
	bool tcp;
};

struct load {
	int cpus;
	bool spawned; /* As tasks, the workers come from kloom_spawn() and not from `kloom run`. */
	int count;
	struct group groups[MAX_GROUPS]; /* The first is the ticker. */
};

struct load load_of(unsigned long seed);
bool is_light(const struct group *group);
const char *name_of(const struct group *group);
void print_group(const struct group *group);

#endif

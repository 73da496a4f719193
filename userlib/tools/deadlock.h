/* SPDX-License-Identifier: MIT */
/* Cycles of tasks and threads that wait for each other's locks or ends. */
#ifndef KLOOM_TOOLS_DEADLOCK_H
#define KLOOM_TOOLS_DEADLOCK_H

#include "process.h"

/* Each of the tasks waits for the next, and the last for the first. */
struct cycle {
	struct task *tasks;
	size_t count;
};

struct deadlocks {
	struct cycle *cycles;
	size_t count;
};

/* The process runs on meanwhile. */
struct deadlocks deadlocks_find(const struct process *process);
void deadlocks_free(struct deadlocks *deadlocks);

#endif /* KLOOM_TOOLS_DEADLOCK_H */

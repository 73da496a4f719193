/* SPDX-License-Identifier: MIT */
/* How many of a process's tasks and pthreads hold a thread just now, and why. */
#ifndef KLOOM_TOOLS_HELD_THREADS_H
#define KLOOM_TOOLS_HELD_THREADS_H

#include "process.h"

/*
 * Both add to counts, by cause, and add nothing once the runtime has ended. The first counts the
 * pthreads under kloom run that have a thread of their own. The second counts blocked tasks, and
 * gives the number of all tasks that keep a thread while they do not run.
 */
void count_own_threads(const struct process *process, unsigned int counts[NR_CAUSES]);
unsigned int count_blocked_threads(const struct process *process, unsigned int counts[NR_CAUSES]);

#endif /* KLOOM_TOOLS_HELD_THREADS_H */

/* SPDX-License-Identifier: MIT */
/* How many of a process's pthreads hold a thread just now, and why. */
#ifndef KLOOM_TOOLS_HOLDERS_H
#define KLOOM_TOOLS_HOLDERS_H

#include "process.h"

/* Both add to counts, by cause, and add nothing once the runtime has ended. */
void count_own_threads(const struct process *process, unsigned int counts[NR_CAUSES]);
void count_blocked_threads(const struct process *process, unsigned int counts[NR_CAUSES]);

#endif /* KLOOM_TOOLS_HOLDERS_H */

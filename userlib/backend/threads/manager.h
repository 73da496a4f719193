/* SPDX-License-Identifier: MIT */
/* Starting tasks, and what the caller of kloom_run() does meanwhile. */
#ifndef KLOOM_THREADS_MANAGER_H
#define KLOOM_THREADS_MANAGER_H

#include "worker.h"

/* eager_timeout is how long an eager spawn waits for the new task's first wait. */
void kloom__threads_manager_init(unsigned int max_tasks, int64_t eager_timeout);
void kloom__threads_run(void);
void kloom__threads_stop(void);

int kloom__threads_spawn(struct kloom__task *task, uint32_t family, unsigned int flags);

/* Fills in the counts of tasks and threads. */
void kloom__threads_count(struct kloom_stats *stats);

#endif /* KLOOM_THREADS_MANAGER_H */

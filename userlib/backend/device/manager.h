/* SPDX-License-Identifier: MIT */
/* The manager is the caller of kloom_run(). It makes and joins carriers, and gives memory back. */
#ifndef KLOOM_MANAGER_H
#define KLOOM_MANAGER_H

#include <stdint.h>

/* Gives 0 once at least one carrier is ready. kloom__manager_run() must follow either way. */
int kloom__manager_start(unsigned int threads, unsigned int max_threads);

/* Returns once the runtime has finished and every carrier is gone. */
void kloom__manager_run(void);

uint64_t kloom__manager_failures(void);

/* Sets a thread aside for a bound task. -EAGAIN if none would be left for the others. */
int kloom__manager_bind(void);
void kloom__manager_unbind(void);

#endif /* KLOOM_MANAGER_H */

/* SPDX-License-Identifier: MIT */
/* The process ends with its last thread. glibc would count the runtime's, so the layer counts. */
#ifndef KLOOM_POSIX_POPULATION_H
#define KLOOM_POSIX_POPULATION_H

#include <stdbool.h>

/* The caller is the only one: at the start, and in the child of a fork. */
void begin_population(void);

/* From here on, libc cannot see the end. */
void take_over_population(void);

void count_birth(void);
void count_death(void);

/* For a real thread, which is counted out after its destructors. */
void count_own_death_later(void);

#endif /* KLOOM_POSIX_POPULATION_H */

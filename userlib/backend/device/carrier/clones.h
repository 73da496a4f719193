/* SPDX-License-Identifier: MIT */
/* A descriptor for each executor, so that CPUs do not contend for the reference count of one file. */
#ifndef KLOOM_CLONES_H
#define KLOOM_CLONES_H

#include <stdbool.h>

#define KLOOM__MAX_EXECUTORS 1024

/* Indexed by executor. If the program has few descriptors to spare, executors share them. */
extern int kloom__clones[KLOOM__MAX_EXECUTORS] __attribute__((visibility("hidden")));

void kloom__clones_open(int device, unsigned int executors);
void kloom__clones_close(void);

/* Has every executor use this descriptor, until there are clones. */
void kloom__clones_share(int device);

/*
 * Call this after a request on fd has failed. True if that is because the program has closed a
 * clone. The executors that used a closed clone use the device itself from now on.
 */
bool kloom__clones_recheck(int fd);

#endif /* KLOOM_CLONES_H */

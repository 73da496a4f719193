/* SPDX-License-Identifier: MIT */
/* A descriptor for each executor, so that CPUs do not fight over the count of one file. */
#ifndef KLOOM_CLONES_H
#define KLOOM_CLONES_H

#include <stdbool.h>

#define KLOOM__MAX_EXECUTORS 1024

/* By executor. Where the program has few descriptors to spare, executors share them. */
extern int kloom__clones[KLOOM__MAX_EXECUTORS] __attribute__((visibility("hidden")));

void kloom__clones_open(int device, unsigned int executors);
void kloom__clones_close(void);

/* Has every executor use this one, until there are clones. */
void kloom__clones_share(int device);

/* If the program has closed this one, its executors use the device itself from now on. */
bool kloom__clone_replace_if_lost(int fd);

#endif /* KLOOM_CLONES_H */

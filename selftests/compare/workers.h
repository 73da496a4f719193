/* SPDX-License-Identifier: GPL-2.0-only */
/* The workers use only libc. The program that they are linked into says how one is started. */
#ifndef COMPARE_WORKERS_H
#define COMPARE_WORKERS_H

#include <stdint.h>

#define STACK_SIZE (256 << 10)

uint64_t start_worker(void *(*function)(void *), void *argument);
void join_worker(uint64_t worker);

/* Runs the load on the board until the process is killed. */
void *run_workers(void *unused);

#endif

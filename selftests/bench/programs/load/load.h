/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the loads share. SIZE heavy tasks keep the CPU busy while a light task times its own waits,
 * for OPERATIONS milliseconds unless the load says otherwise.
 */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

#include "../meter.h"
#include "tasks.h"

/* Computes for @nanoseconds under --icount. An emulator gets through nops fastest. */
static inline void burn(int64_t nanoseconds)
{
	/* A turn is 250 instructions: the nops, and two for the loop. */
	for (int64_t turns = nanoseconds / 250; turns; turns--)
		__asm__ volatile(".rept 248; nop; .endr");
}

/* When the heavy tasks begin. */
extern int64_t load_start;

/* The heavy tasks that have begun, and the pieces of work that they have done. */
extern atomic_long load_begun, load_work;

/* Time enough to start the tasks and let them fall asleep, on any runtime. */
#define LOAD_LEAD (100 * MILLISECOND + size * 400 * MICROSECOND)

/* Sets load_start to @lead from now, and starts the heavy tasks. Each is given its index. */
void load_launch(void *(*heavy)(void *), int64_t lead);

/* Heavy tasks ask between pieces of work, so a load ends even if it starves the light task. */
bool load_goes_on(void);

/* Records a wait of the light task. */
void load_sample(int64_t wait);

/*
 * Calls @tick again and again from just before the load's start, and then finishes. @tick waits
 * once and gives its lateness. A wait that ends within @warm_up of the start is ignored.
 */
__attribute__((noreturn)) void load_watch(int64_t (*tick)(void), int64_t warm_up);

/* A tick that sleeps for 1 ms from now, so that a stall counts once. */
int64_t load_sleep_1ms(void);

/* Stops the heavy tasks, and reports "late" for each wait, "threads" and "begun". */
__attribute__((noreturn)) void load_finish(void);

#endif

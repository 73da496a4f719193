/* SPDX-License-Identifier: MIT */
/* Backtraces of tasks, and the names in them, by elfutils. */
#ifndef KLOOM_TOOLS_UNWIND_H
#define KLOOM_TOOLS_UNWIND_H

#include "process.h"

#define MAX_DEPTH 256

struct backtrace {
	unsigned int depth;
	uint64_t pcs[MAX_DEPTH]; /* each is inside its call, and not behind it */
};

/* Any of the texts may be NULL. */
struct place {
	uint64_t pc;
	const char *function, *file, *object;
	int line;
};

typedef void place_visitor(const struct place *place, void *data);

struct unwinder *unwinder_new(const struct process *process);
void unwinder_free(struct unwinder *unwinder);

/* A task that has its thread's registers needs that thread stopped. */
void unwind(struct unwinder *unwinder, const struct task *task, struct backtrace *backtrace);
void unwind_from(struct unwinder *unwinder, const struct user_regs_struct *registers,
		 struct backtrace *backtrace);

/* Once for the function at pc, and before that for each that was inlined there. */
void each_place(struct unwinder *unwinder, uint64_t pc, place_visitor *visit, void *data);

#endif /* KLOOM_TOOLS_UNWIND_H */

/* SPDX-License-Identifier: MIT */
/* Backtraces of tasks, and the names in them, by elfutils. */
#ifndef KLOOM_TOOLS_UNWIND_H
#define KLOOM_TOOLS_UNWIND_H

#include "process.h"

#define MAX_DEPTH 256

struct backtrace {
	unsigned int depth;
	uint64_t pcs[MAX_DEPTH]; /* each points into a call instruction, and not after it */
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

/* If the task is on a thread, the caller must have stopped that thread. */
void unwind(struct unwinder *unwinder, const struct task *task, struct backtrace *backtrace);
void unwind_from(struct unwinder *unwinder, const struct user_regs_struct *registers,
		 struct backtrace *backtrace);

/* Visits each function that was inlined at pc, and then the function that contains them. */
void each_place(struct unwinder *unwinder, uint64_t pc, place_visitor *visit, void *data);

#endif /* KLOOM_TOOLS_UNWIND_H */

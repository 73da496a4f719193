/* SPDX-License-Identifier: MIT */
/* The backtrace of one pthread, while the rest of its process runs on. */
#ifndef KLOOM_TOOLS_SNAPSHOT_H
#define KLOOM_TOOLS_SNAPSHOT_H

#include "unwind.h"

/* Updates *task to the moment of the backtrace. The backtrace is empty if every attempt failed. */
void snapshot_pthread(struct unwinder *unwinder, const struct process *process, struct task *task,
		      struct backtrace *backtrace);

#endif /* KLOOM_TOOLS_SNAPSHOT_H */

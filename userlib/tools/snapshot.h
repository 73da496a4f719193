/* SPDX-License-Identifier: MIT */
/* The backtrace of one pthread, while the rest of its process runs on. */
#ifndef KLOOM_TOOLS_SNAPSHOT_H
#define KLOOM_TOOLS_SNAPSHOT_H

#include "unwind.h"

/* Brings task up to the time of the backtrace, which is empty if none could be had. */
void snapshot_pthread(struct unwinder *unwinder, const struct process *process, struct task *task,
		      struct backtrace *backtrace);

#endif /* KLOOM_TOOLS_SNAPSHOT_H */

/* SPDX-License-Identifier: MIT */
/* What kloom run tells the layer, in the environment; and what the layer tells it back. */
#ifndef KLOOM_POSIX_SETTINGS_H
#define KLOOM_POSIX_SETTINGS_H

#include <stdatomic.h>
#include <sys/types.h>

#define RUN_VARIABLE "KLOOM_RUN"
#define STACK_VARIABLE "KLOOM_RUN_STACK_SIZE"
#define EXECUTORS_VARIABLE "KLOOM_RUN_EXECUTORS"
#define TALLY_VARIABLE "KLOOM_RUN_TALLY" /* the path of a struct tally */

#define TALLY_PROCESSES 64
#define TALLY_REASONS 96

enum tally_stage {
	COUNTING,
	REPORT_WANTED,
	REPORTED,
};

/* Shared by the program, its children and the reporter. */
struct tally {
	pid_t program, reporter;
	atomic_uint stage; /* a futex */
	atomic_uint pthreads, as_tasks;
	atomic_uint tasks, most_tasks;
	atomic_uint nr_processes;
	_Atomic pid_t processes[TALLY_PROCESSES]; /* the latest that started a runtime */
	atomic_uint nr_reasons;
	struct tally_reason {
		char call[28];
		atomic_uint threads;
	} reasons[TALLY_REASONS];
};

#endif /* KLOOM_POSIX_SETTINGS_H */

/* SPDX-License-Identifier: MIT */
/*
 * The environment variables by which kloom run configures libkloom-posix, and the page in which
 * --stats are counted.
 */
#ifndef KLOOM_POSIX_SETTINGS_H
#define KLOOM_POSIX_SETTINGS_H

#include <stdatomic.h>
#include <sys/types.h>

#include "uapi/kloom.h"

#define RUN_VARIABLE "KLOOM_RUN"
#define ONLY_VARIABLE "KLOOM_RUN_ONLY" /* names of programs, separated by slashes */
#define STACK_VARIABLE "KLOOM_RUN_STACK_SIZE"
#define EXECUTORS_VARIABLE "KLOOM_RUN_EXECUTORS"
#define QUOTA_VARIABLE "KLOOM_RUN_QUOTA" /* the cgroups' limit, in CPUs */
#define COUNTERS_VARIABLE "KLOOM_RUN_COUNTERS" /* the path of a struct counters */

/* gcc's AddressSanitizer otherwise refuses to start behind any preloaded library. */
#define SANITIZER_OPTION "verify_asan_link_order=0"

enum counters_stage {
	COUNTING,
	REPORT_WANTED,
	REPORTED,
};

/* Shared by the program, its children, the module and the reporter. */
struct counters {
	struct kloom_counters counts;
	pid_t program, reporter;
	atomic_uint stage; /* a futex */
};

#endif /* KLOOM_POSIX_SETTINGS_H */

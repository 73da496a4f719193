/* SPDX-License-Identifier: MIT */
/* The system calls in which tasks wait, and the causes for which pthreads get threads. */
#ifndef KLOOM_TOOLS_CALLS_H
#define KLOOM_TOOLS_CALLS_H

#include <stdbool.h>
#include <sys/types.h>

#include "uapi/kloom.h"

/*
 * Linux shows no call for a thread that sleeps in a page fault, or between two tasks in the module.
 */
#define CAUSE_NO_CALL KLOOM_NR_CAUSES
#define NR_CAUSES (KLOOM_NR_CAUSES + 1)

struct call {
	unsigned int cause; /* the call's number, KLOOM_CAUSE_OTHER_CALL or CAUSE_NO_CALL */
	__u64 arguments[4];
};

/* What a call works on. */
enum subject {
	SUBJECT_NONE,
	SUBJECT_FUTEX, /* the first argument, as for the next two */
	SUBJECT_DESCRIPTOR,
	SUBJECT_PATH,
	SUBJECT_PATH_AT, /* a directory's descriptor, and then a path */
	SUBJECT_POLLFDS, /* an array, and then its length */
};

/* The name is one word that needs no quoting, and is never freed. */
const char *cause_name(unsigned int cause);

/* False if the thread is awake, was stopped outside a call, or may not be looked at. */
bool read_call_of_thread(pid_t pid, pid_t tid, struct call *call);

enum subject call_subject(const struct call *call);

#endif /* KLOOM_TOOLS_CALLS_H */

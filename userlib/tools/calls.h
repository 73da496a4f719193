/* SPDX-License-Identifier: MIT */
/* The system calls in which pthreads wait, and the causes for which they get threads. */
#ifndef KLOOM_TOOLS_CALLS_H
#define KLOOM_TOOLS_CALLS_H

#include <stdbool.h>
#include <sys/types.h>

#include "uapi/kloom.h"

/* Linux shows no call for a thread that sleeps in a page fault, or inside the module. */
#define CAUSE_NO_CALL KLOOM_NR_CAUSES
#define NR_CAUSES (KLOOM_NR_CAUSES + 1)

struct call {
	unsigned int cause; /* the call's number, KLOOM_CAUSE_OTHER_CALL or CAUSE_NO_CALL */
	__u64 arguments[2];
};

/* One word, which lasts and needs no quoting. */
const char *cause_name(unsigned int cause);

/* False if the thread is not asleep, or may not be looked at. */
bool read_call_of_thread(pid_t pid, pid_t tid, struct call *call);

/* These say what the first argument is. The second of a poll is the length of its array. */
bool call_takes_descriptor(const struct call *call);
bool call_takes_pollfds(const struct call *call);
bool call_takes_futex(const struct call *call);

#endif /* KLOOM_TOOLS_CALLS_H */

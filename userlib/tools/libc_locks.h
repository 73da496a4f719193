/* SPDX-License-Identifier: MIT */
/* Which of glibc's objects is behind a wait on a futex. */
#ifndef KLOOM_TOOLS_LIBC_LOCKS_H
#define KLOOM_TOOLS_LIBC_LOCKS_H

#include "process.h"

struct libc_lock {
	const char *kind; /* "futex" if the object was not recognised */
	uint64_t address;
	pid_t owner; /* what gettid() gives the holder, or the pthread that is joined; or 0 */
	bool is_join;
	bool has_readers;
};

/* The call must be a futex call. */
struct libc_lock libc_lock_behind(const struct process *process, const struct call *call);

#endif /* KLOOM_TOOLS_LIBC_LOCKS_H */

/* SPDX-License-Identifier: MIT */
/* Holding the threads of a process still. */
#ifndef KLOOM_TOOLS_THREADS_H
#define KLOOM_TOOLS_THREADS_H

#include <stddef.h>
#include <sys/types.h>

struct threads {
	struct thread *all;
	size_t count;
};

/* Warns of a thread that will not stop, and goes on without it. */
struct threads threads_stop(pid_t pid);
struct threads threads_stop_one(pid_t tid);
void threads_resume(struct threads *threads);

#endif /* KLOOM_TOOLS_THREADS_H */

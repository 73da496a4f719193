/* SPDX-License-Identifier: MIT */
/* Stopping the threads of a process, and letting them go on. */
#ifndef KLOOM_TOOLS_THREADS_H
#define KLOOM_TOOLS_THREADS_H

#include <stddef.h>
#include <sys/types.h>

struct threads {
	struct thread *all;
	size_t count;
};

/* Both warn of a thread that will not stop, and go on without it. */
struct threads threads_stop(pid_t pid);
struct threads threads_stop_one(pid_t tid);
void threads_resume(struct threads *threads);

#endif /* KLOOM_TOOLS_THREADS_H */

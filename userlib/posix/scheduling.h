/* SPDX-License-Identifier: MIT */
/* What Linux keeps for each thread: its priority, its CPUs and the like. */
#ifndef KLOOM_POSIX_SCHEDULING_H
#define KLOOM_POSIX_SCHEDULING_H

#include <sys/types.h>

/* The id to give the kernel in place of this one, or of 0 for the caller. The guest settles. */
pid_t tid_to_change(pid_t tid, const char *reason);

/* The same for a question. A task answers as the carriers do. */
pid_t tid_to_ask(pid_t tid);

#endif /* KLOOM_POSIX_SCHEDULING_H */

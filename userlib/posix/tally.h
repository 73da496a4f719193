/* SPDX-License-Identifier: MIT */
/* The counts for kloom run --stats. Without that these do nothing. */
#ifndef KLOOM_POSIX_TALLY_H
#define KLOOM_POSIX_TALLY_H

#include <stdbool.h>

void tally_open(const char *path);
void tally_runtime(void);
void tally_pthread(bool as_task);

/* A task has ended, or has settled. */
void tally_task_gone(void);

/* A pthread has a thread of its own because of this call. */
void tally_thread_for(const char *call);

#endif /* KLOOM_POSIX_TALLY_H */

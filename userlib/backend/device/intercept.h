/* SPDX-License-Identifier: MIT */
/* Having the process's system calls caught, which tasks that are pthreads need. */
#ifndef KLOOM_INTERCEPT_H
#define KLOOM_INTERCEPT_H

#include <stdbool.h>

/* A run calls this before it has any thread. With at_once false, no call is caught yet. */
void kloom__intercept_begin(bool at_once);
void kloom__intercept_end(void);

/* Whether calls are caught from now on. If they cannot be, stderr is told so once. */
bool kloom__calls_are_intercepted(void);

#endif /* KLOOM_INTERCEPT_H */

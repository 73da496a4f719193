/* SPDX-License-Identifier: MIT */
/* Having the process's system calls caught, which tasks that are pthreads need. */
#ifndef KLOOM_HOST_H
#define KLOOM_HOST_H

#include <stdbool.h>

/* A run calls this before it has any thread. With at_once false, no call is caught yet. */
void kloom__host_prepare(bool at_once);
void kloom__host_leave(void);

/* Whether calls are caught from now on. If they cannot be, stderr is told so once. */
bool kloom__host_is_ready(void);

#endif /* KLOOM_HOST_H */

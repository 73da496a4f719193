/* SPDX-License-Identifier: MIT */
/* System calls that have no flag to keep them from blocking. */
#ifndef KLOOM_ALARM_H
#define KLOOM_ALARM_H

#include <signal.h>
#include <stdbool.h>

#include "kloom.h"

/*
 * Long enough for a call that does not block, and short enough that no deadline is missed by much.
 */
#define KLOOM__ALARM_DELAY KLOOM_MILLISECOND

/*
 * Makes a system call, and interrupts it if it still sleeps after @alarm_delay. An interrupted call
 * gives the count of what it has done so far, or -EINTR.
 */
long kloom__syscall_with_alarm(int64_t alarm_delay, long number, long a, long b, long c, long d);

/* For the back end's handler of SIGURG. False if the signal is not an alarm's. */
bool kloom__handle_alarm(const siginfo_t *info, void *context);

#endif /* KLOOM_ALARM_H */

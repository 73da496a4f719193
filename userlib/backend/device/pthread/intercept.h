/* SPDX-License-Identifier: MIT */
/* Having the module intercept the process's system calls, which default tasks need. */
#ifndef KLOOM_INTERCEPT_H
#define KLOOM_INTERCEPT_H

#include <stdbool.h>

/*
 * Call this before the run makes any thread. If at_once is false, interception starts only when a
 * task needs it.
 */
void kloom__intercept_begin(bool at_once);
void kloom__intercept_end(void);

/*
 * Starts interception if need be, and tells whether it is on. If it cannot be, stderr is told once.
 */
bool kloom__calls_are_intercepted(void);

#endif /* KLOOM_INTERCEPT_H */

/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_SETXID_H
#define KLOOM_SETXID_H

#include <signal.h>

/*
 * The signal by which setuid() and its kin reach each thread. A program can neither block nor
 * handle it.
 */
#define KLOOM__SIGSETXID (__SIGRTMIN + 1)

/*
 * Makes glibc's handler run with the carrier's thread pointer, and not its task's. glibc installs
 * that handler when the process makes its second thread, so call this afterwards.
 */
void kloom__setxid_wrap(void);

#endif /* KLOOM_SETXID_H */

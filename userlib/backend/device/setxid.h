/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_SETXID_H
#define KLOOM_SETXID_H

#include <signal.h>

/* By which setuid() and its kin reach each thread. A program can neither block nor handle it. */
#define KLOOM__SIGSETXID (__SIGRTMIN + 1)

/* Has glibc's handler run as the carrier's pthread, and not as its task's. Needs a second thread. */
void kloom__setxid_wrap(void);

#endif /* KLOOM_SETXID_H */

/* SPDX-License-Identifier: MIT */
/* The details of a signal, in the form that signalfd(2) gives. */
#ifndef KLOOM_SIGINFO_H
#define KLOOM_SIGINFO_H

#include <signal.h>
#include <sys/signalfd.h>

void kloom__flatten_siginfo(struct signalfd_siginfo *flat, const siginfo_t *info);

#endif /* KLOOM_SIGINFO_H */

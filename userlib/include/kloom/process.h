/* SPDX-License-Identifier: MIT */
/* Waiting for signals and child processes. */
#ifndef KLOOM_PROCESS_API_H
#define KLOOM_PROCESS_API_H

#include <signal.h>
#include <sys/signalfd.h>

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Waits. Takes one of the signals, and gives its number. info may be NULL. The signals must have
 * been blocked before kloom_run(), and in every other thread. -EINVAL: a signal is not blocked, or
 * the set is empty.
 */
KLOOM_WAIT_API int kloom_wait_signal(const sigset_t *signals, struct signalfd_siginfo *info,
				     int64_t deadline);

/*
 * Waits for the child to end. The child is reaped if and only if this gives 0. Sets *status, if
 * given, as waitpid(2) does. -ECHILD: no such child. -EINVAL: pid is not positive.
 */
KLOOM_WAIT_API int kloom_wait_child(pid_t pid, int *status, int64_t deadline);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_PROCESS_API_H */

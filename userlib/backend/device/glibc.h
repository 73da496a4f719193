/* SPDX-License-Identifier: MIT */
/* All that the library assumes of glibc, beyond its documented interface. */
#ifndef KLOOM_GLIBC_H
#define KLOOM_GLIBC_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* By which setuid() and its kin reach each thread. A program can neither block nor handle it. */
#define KLOOM__SIGSETXID (__SIGRTMIN + 1)

/*
 * A count that rises when a library with thread-locals has been loaded. Where this glibc keeps it out
 * of reach, it is UINT64_MAX.
 */
extern const uint64_t *kloom__tls_generation __attribute__((visibility("hidden")));

/* 0 if the rest may be used. Otherwise -EOPNOTSUPP, and the first call has said why. */
int kloom__glibc_check(void);

/* Two words of a thread's control block. The second is 0 in a new thread. */
_Atomic pid_t *kloom__glibc_tid(pthread_t thread);
atomic_int *kloom__glibc_cancellation(pthread_t thread);

/* Tells those who read it that the kernel does not keep this thread's CPU number up to date. */
void kloom__glibc_disown_rseq(char *thread_pointer);

/* The caller's thread_local objects and keys, as at a thread's exit. */
void kloom__glibc_run_destructors(void);

/* Has glibc's handler of KLOOM__SIGSETXID run with the storage of the thread, and not of its task. */
void kloom__glibc_wrap_setxid(void);

#endif /* KLOOM_GLIBC_H */

/* SPDX-License-Identifier: MIT */
/*
 * Signals for the whole process. The kernel gives them to a thread that does not block them. If only
 * tasks would take one, it stays pending until one of those is made to settle.
 */
#ifndef KLOOM_POSIX_WATCH_H
#define KLOOM_POSIX_WATCH_H

#include "caller.h"

/* Before the runtime starts. False if it can have no descriptor. */
bool open_watch(void);
void close_watch(void);
int watch_descriptor(void);
void move_watch(int duplicate);

/* The work of the runtime's first task. */
_Noreturn void keep_watch(void);

/* A guest has stopped blocking these. */
void watch_for(uint64_t signals);

/* The same for the caller, which settles if one is waiting for it. Gives what settle() does. */
int take_signals(uint64_t signals);

#endif /* KLOOM_POSIX_WATCH_H */

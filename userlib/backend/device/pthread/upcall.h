/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_UPCALL_H
#define KLOOM_UPCALL_H

#include <stdbool.h>
#include <stdint.h>

/* intercept.c sets these. The second says whether libkloom-posix is loaded. */
extern const int *kloom__doorbell __attribute__((visibility("hidden")));
extern bool kloom__has_posix_library __attribute__((visibility("hidden")));

/*
 * The module sends a task to the first, in upcall-*.S, when its call has to wait or it is
 * preempted. That calls the second.
 */
void kloom__upcall_entry(void);
_Noreturn void kloom__upcall_run(uint32_t token, unsigned int kind);

#endif /* KLOOM_UPCALL_H */

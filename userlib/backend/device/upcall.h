/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_UPCALL_H
#define KLOOM_UPCALL_H

#include <stdbool.h>
#include <stdint.h>

/* intercept.c sets these. The layer is libkloom-posix. */
extern const int *kloom__doorbell __attribute__((visibility("hidden")));
extern bool kloom__has_layer __attribute__((visibility("hidden")));

/* In upcall-*.S: where the module sends a task whose call has to wait or that is preempted, and what that calls. */
void kloom__upcall_entry(void);
_Noreturn void kloom__upcall_run(uint32_t token, unsigned int kind);

#endif /* KLOOM_UPCALL_H */

/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_ERRAND_H
#define KLOOM_ERRAND_H

#include <stdbool.h>
#include <stdint.h>

/* host.c sets these. The layer is libkloom-posix. */
extern const int *kloom__bell __attribute__((visibility("hidden")));
extern bool kloom__has_layer __attribute__((visibility("hidden")));

/* In errand-*.S: where the module sends a task whose call has to wait or that is preempted, and what that calls. */
void kloom__errand_entry(void);
_Noreturn void kloom__errand_run(uint32_t token, unsigned int kind);

#endif /* KLOOM_ERRAND_H */

/* SPDX-License-Identifier: MIT */
/* The runtime that the layer starts for itself under kloom run, when it is first needed. */
#ifndef KLOOM_POSIX_RUNTIME_H
#define KLOOM_POSIX_RUNTIME_H

#include "caller.h"

/* Whether this is under kloom run, and the caller is the program and not the library. */
bool makes_guests(void);

/* False if tasks cannot be had, which the first call has said. */
bool start_runtime(void);

/* The process in which it runs, or 0. */
pid_t runtime_process(void);

/* Set while the library is at work, whose own threads must be real. */
extern LAYER_LOCAL bool is_library __attribute__((visibility("hidden")));

/* The size that kloom run was told to give in place of the default, or 0. */
size_t chosen_stack_size(void);

/* A real thread with a carrier's scheduling. */
pid_t manager_tid(void);

/* In the child of a fork. */
void forget_runtime(void);

#endif /* KLOOM_POSIX_RUNTIME_H */

/* SPDX-License-Identifier: MIT */
/* The report of a stack overflow. */
#ifndef KLOOM_OVERFLOW_H
#define KLOOM_OVERFLOW_H

#include "userlib/base/handler.h"

/* What a task with its own thread-local storage gets on top of the stack size that it asked for. */
extern size_t kloom__tls_room __attribute__((visibility("hidden")));

extern struct kloom__handler kloom__overflow_handler;

#endif /* KLOOM_OVERFLOW_H */

/* SPDX-License-Identifier: MIT */
/* The kill of a task that does not wait. */
#ifndef KLOOM_KILL_H
#define KLOOM_KILL_H

#include "userlib/base/record.h"

/*
 * If it is safe to end the task here, makes the handler that was given @context return into the
 * task's end.
 */
void kloom__kill_if_safe(const struct kloom__task *task, ucontext_t *context);

#endif /* KLOOM_KILL_H */

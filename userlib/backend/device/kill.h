/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_STRIKE_H
#define KLOOM_STRIKE_H

#include "userlib/base/record.h"

/* Makes the handler that was given context return into the task's end, if that harms no other. */
void kloom__strike_if_safe(const struct kloom__task *task, ucontext_t *context);

#endif /* KLOOM_STRIKE_H */

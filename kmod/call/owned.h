/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_OWNED_H
#define _KLOOM_OWNED_H

#include "call/futex.h"

/* The wait for a call for which kloom_owned_lock_try() has returned KLOOM_MUST_WAIT. */
extern const struct kloom_waiting_ops kloom_owned_lock_waits;

long kloom_owned_lock_try(struct kloom_futexes *futexes, struct kloom_call *call, pid_t caller);
void kloom_owned_lock_wake(struct kloom_futexes *futexes, const struct kloom_call *call);

#endif /* _KLOOM_OWNED_H */

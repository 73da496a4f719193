/* SPDX-License-Identifier: MIT */
/*
 * The one rule for all that only a thread can do: the guest settles. It keeps the thread that it is
 * on, which leaves the runtime, and from then on the kernel and libc treat it as any other. A reason
 * is the name of the call that asked for it.
 */
#ifndef KLOOM_POSIX_SETTLE_H
#define KLOOM_POSIX_SETTLE_H

#include "mask.h"

/* Does nothing unless the caller is a guest and a task. Gives effect_of() the signals that it got. */
int settle(const char *reason);

/*
 * Returns once the guest has settled or ended. If a signal is given, the guest gets it on the way,
 * so that it can interrupt a wait. False if it is left to the caller to send that.
 */
bool make_settle(struct guest *guest, const siginfo_t *signal, const char *reason);

/* The caller is to own what the kernel, or another process, knows by a thread's id. */
void settle_with_real_id(const char *reason);

/* For struct kloom__host. */
void settle_in_handler(ucontext_t *context);

/* A guest is asked by a cancel of its task, which like settling is for good. */
static inline bool is_asked_to_settle(const struct guest *guest)
{
	return kloom__flags(guest->task) & KLOOM__CANCELLED;
}

/* Set in a thread that differs from the carriers, so that what it starts must be threads too. */
extern LAYER_LOCAL bool stands_apart __attribute__((visibility("hidden")));

#endif /* KLOOM_POSIX_SETTLE_H */

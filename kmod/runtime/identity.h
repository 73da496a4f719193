/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A carrier wears a pthread's identity while it runs that task. Between two such tasks it is still
 * disguised as the first, and it changes back only for a shared task, or to sleep or go home.
 */
#ifndef _KLOOM_RUNTIME_IDENTITY_H
#define _KLOOM_RUNTIME_IDENTITY_H

#include "base/carrier.h"
#include "base/compat.h"
#include "runtime/runtime.h"

void __kloom_identity_put_on(struct kloom_carrier *carrier, struct kloom_identity *identity);
void kloom_identity_drop(struct kloom_runtime *runtime, struct kloom_task *task);

/* With NULL, the thread is to be itself. */
static __always_inline void kloom_identity_put_on(struct kloom_carrier *carrier,
						  struct kloom_identity *identity)
{
	if (identity || carrier->is_disguised)
		__kloom_identity_put_on(carrier, identity);
}

/* For a carrier with no task to run. One that is tied to a task stays as it is. */
static inline void kloom_identity_be_at_home(struct kloom_carrier *carrier)
{
	if (!carrier->wears)
		kloom_identity_put_on(carrier, NULL);
}

/* Whether the task has left something in the thread. */
static __always_inline bool kloom_identity_has_left_marks(const struct kloom_carrier *carrier)
{
	/* A signal that comes later finds no wearer. */
	return data_race(current->pending.signal.sig[0]) || current_cred() != carrier->rights ||
	       current->blocked.sig[0] != carrier->wears->blocked.sig[0];
}

/* Before the running task is given up. It may sleep, and may bind the task. */
static __always_inline void kloom_identity_take_off(struct kloom_carrier *carrier)
{
	struct kloom_identity *identity = carrier->wears;

	if (!identity)
		return;
	identity->key_rights = kloom_key_rights();
	/* Pairs with the barrier in kloom_guest_lock(). */
	xchg(&identity->worn_by, NULL);
	if (unlikely(READ_ONCE(identity->needs_care) || kloom_identity_has_left_marks(carrier)))
		carrier->runtime->identity_ops->take_off(carrier);
	else
		carrier->wears = NULL;
}

#endif /* _KLOOM_RUNTIME_IDENTITY_H */

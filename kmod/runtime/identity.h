/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A carrier identity a pthread's identity while it runs that task. Between two such tasks it is still
 * disguised as the first, and it changes back only for a shared task, or to sleep or go home.
 */
#ifndef _KLOOM_RUNTIME_IDENTITY_H
#define _KLOOM_RUNTIME_IDENTITY_H

#include "base/carrier.h"
#include "base/compat.h"
#include "base/runtime.h"

void __kloom_identity_load(struct kloom_carrier *carrier, struct kloom_identity *identity);
void kloom_identity_drop(struct kloom_runtime *runtime, struct kloom_task *task);

/* With NULL, the thread is to be itself. */
static __always_inline void kloom_identity_load(struct kloom_carrier *carrier,
						  struct kloom_identity *identity)
{
	if (identity || carrier->has_task_identity)
		__kloom_identity_load(carrier, identity);
}

/* For a carrier with no task to run. One that is tied to a task stays as it is. */
static inline void kloom_identity_load_own(struct kloom_carrier *carrier)
{
	if (!carrier->identity)
		kloom_identity_load(carrier, NULL);
}

/* Whether the task has left something in the thread. */
static __always_inline bool kloom_identity_is_dirty(const struct kloom_carrier *carrier)
{
	/* A signal that comes later finds no wearer. */
	return data_race(current->pending.signal.sig[0]) || current_cred() != carrier->creds ||
	       current->blocked.sig[0] != carrier->identity->blocked.sig[0];
}

/* Before the running task is given up. It may sleep, and may bind the task. */
static __always_inline void kloom_identity_unload(struct kloom_carrier *carrier)
{
	struct kloom_identity *identity = carrier->identity;

	if (!identity)
		return;
	identity->key_rights = kloom_key_rights();
	/* Pairs with the barrier in kloom_pthread_lock(). */
	xchg(&identity->loaded_on, NULL);
	if (unlikely(READ_ONCE(identity->needs_slow_path) || kloom_identity_is_dirty(carrier)))
		carrier->runtime->identity_ops->unload(carrier);
	else
		carrier->identity = NULL;
}

#endif /* _KLOOM_RUNTIME_IDENTITY_H */

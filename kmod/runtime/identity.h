/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A carrier loads a pthread's identity while it runs that task: the thread pointer, the signal mask
 * and the protection key rights. Unloading leaves those values in the thread, since the next task
 * usually replaces them. The thread gets its own values back only to run a shared task, to sleep or
 * to go home.
 */
#ifndef _KLOOM_RUNTIME_IDENTITY_H
#define _KLOOM_RUNTIME_IDENTITY_H

#include "base/carrier.h"
#include "base/compat.h"
#include "base/runtime.h"

void __kloom_identity_load(struct kloom_carrier *carrier, struct kloom_identity *identity);
void kloom_identity_drop(struct kloom_runtime *runtime, struct kloom_task *task);

/* With a NULL identity, the thread gets its own identity back. */
static __always_inline void kloom_identity_load(struct kloom_carrier *carrier,
						  struct kloom_identity *identity)
{
	if (identity || carrier->has_task_identity)
		__kloom_identity_load(carrier, identity);
}

/* For a carrier that has no task to run. A tied carrier keeps its task's identity. */
static inline void kloom_identity_load_own(struct kloom_carrier *carrier)
{
	if (!carrier->identity)
		kloom_identity_load(carrier, NULL);
}

/* Whether the task has a signal pending on the thread, or has changed its credentials or mask. */
static __always_inline bool kloom_identity_is_dirty(const struct kloom_carrier *carrier)
{
	/* The race is harmless: a later signal finds loaded_on NULL, and is kept for the task. */
	return data_race(current->pending.signal.sig[0]) || current_cred() != carrier->creds ||
	       current->blocked.sig[0] != carrier->identity->blocked.sig[0];
}

/* Call before giving up the running task. This may sleep, and may bind the task to the thread. */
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

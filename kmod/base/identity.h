/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_IDENTITY_H
#define _KLOOM_IDENTITY_H

#include <linux/signal_types.h>

struct kloom_carrier;

/* What a task that is a pthread brings to each thread that runs it. See runtime/identity.h. */
struct kloom_identity {
	unsigned long thread_pointer;
	unsigned long key_rights; /* of the memory protection keys */
	sigset_t blocked;

	/*
	 * A switch takes no lock. It exchanges the first of these and then reads the second, and
	 * whoever else needs the first does the opposite.
	 */
	struct task_struct *loaded_on;
	bool needs_slow_path;
};

/* The rare part of a switch, which a higher layer knows. All of these may sleep. */
struct kloom_identity_ops {
	void (*load)(struct kloom_carrier *carrier);
	void (*unload)(struct kloom_carrier *carrier);
	/* The carrier's task is about to end. */
	void (*exit)(struct kloom_carrier *carrier);
	/* It will not run as that pthread again. This may be said more than once. */
	void (*end)(struct kloom_identity *identity);
	/* Drops the task's reference. */
	void (*release)(struct kloom_identity *identity);
};

#endif /* _KLOOM_IDENTITY_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_IDENTITY_H
#define _KLOOM_IDENTITY_H

#include <linux/signal_types.h>

struct kloom_carrier;

/*
 * The state that a task which is a pthread brings to each thread that runs it. The code that loads
 * and unloads an identity is in runtime/identity.[ch].
 */
struct kloom_identity {
	unsigned long thread_pointer;
	unsigned long key_rights; /* of the memory protection keys */
	sigset_t blocked; /* the signal mask */

	/*
	 * A switch takes no lock. It exchanges loaded_on, and then reads needs_slow_path. Whoever
	 * else needs to know the thread sets needs_slow_path, and then reads loaded_on. So either
	 * the switch takes the slow path and its lock, or the other side sees the new thread.
	 */
	struct task_struct *loaded_on;
	bool needs_slow_path;
};

/* The slow path of a switch, which pthread/native.c provides. All of these may sleep. */
struct kloom_identity_ops {
	void (*load)(struct kloom_carrier *carrier);
	void (*unload)(struct kloom_carrier *carrier);
	/* The carrier's task is about to end. */
	void (*exit)(struct kloom_carrier *carrier);
	/* The task will never run as this pthread again. This may be called more than once. */
	void (*end)(struct kloom_identity *identity);
	/* Drops the task's reference to the pthread. */
	void (*release)(struct kloom_identity *identity);
};

#endif /* _KLOOM_IDENTITY_H */

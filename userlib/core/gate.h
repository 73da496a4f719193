/* SPDX-License-Identifier: MIT */
/* Who may use the runtime: its tasks, and plain threads while the gate is open. */
#ifndef KLOOM_GATE_H
#define KLOOM_GATE_H

#include "userlib/base/thread.h"

void kloom__gate_open(void);

/* Waits for the threads that are inside. */
void kloom__gate_close(void);

/* Closes it in the child of a fork, which has none of them. */
void kloom__gate_reset(void);

bool kloom__gate_enter(void);
void kloom__gate_leave(void);

/*
 * Between these, the back end and the task records stay. A task keeps the runtime going anyway; a
 * plain thread has to hold off its end. False if there is no runtime. Safe in a signal handler.
 */
static inline bool kloom__runtime_enter(void)
{
	const struct kloom__task *task = kloom__current();

	return task ? !(kloom__flags(task) & KLOOM__FORKED) : kloom__gate_enter();
}

static inline void kloom__runtime_leave(void)
{
	if (!kloom__current())
		kloom__gate_leave();
}

/* What a call that takes a handle gives when it cannot enter. */
static inline int kloom__no_runtime(void)
{
	return kloom__current() ? -EPERM : -ESRCH;
}

#endif /* KLOOM_GATE_H */

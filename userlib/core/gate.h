/* SPDX-License-Identifier: MIT */
/* The gate keeps the runtime from closing while plain threads use it. Tasks need no gate. */
#ifndef KLOOM_GATE_H
#define KLOOM_GATE_H

#include "userlib/base/thread.h"

void kloom__gate_open(void);

/* Lets no more threads in, and waits until those inside have left. */
void kloom__gate_close(void);

/* Closes the gate in the child of a fork, where the threads that were inside do not exist. */
void kloom__gate_reset(void);

bool kloom__gate_enter(void);
void kloom__gate_leave(void);

/*
 * Between these two calls, the back end and the task records stay valid. A task keeps the runtime
 * going anyway, and a plain thread enters the gate. False if there is no runtime. Safe in a signal
 * handler.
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

/* The error of a call that takes a handle, when kloom__runtime_enter() has failed. */
static inline int kloom__no_runtime(void)
{
	return kloom__current() ? -EPERM : -ESRCH;
}

#endif /* KLOOM_GATE_H */

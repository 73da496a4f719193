/* SPDX-License-Identifier: MIT */
/* The process's one runtime. */
#ifndef KLOOM_RUNTIME_H
#define KLOOM_RUNTIME_H

#include "userlib/base/record.h"

bool kloom__runtime_admit_visitor(void);
void kloom__runtime_dismiss_visitor(void);

/*
 * Between these, the device and the task records stay. A task keeps the runtime going anyway; a
 * plain thread has to hold off its end. False if there is no runtime. Safe in a signal handler.
 */
static inline bool kloom__runtime_enter(void)
{
	const struct kloom__task *task = kloom__current();

	return task ? !(kloom__flags(task) & KLOOM__FORKED) : kloom__runtime_admit_visitor();
}

static inline void kloom__runtime_leave(void)
{
	if (!kloom__current())
		kloom__runtime_dismiss_visitor();
}

/* What a call that takes a handle gives when it cannot enter. */
static inline int kloom__no_runtime(void)
{
	return kloom__current() ? -EPERM : -ESRCH;
}

/* Whether an option struct's reserved space is zero. */
static inline bool kloom__all_zero(const unsigned int *words, size_t size)
{
	unsigned int seen = 0;

	for (size_t i = 0; i < size / sizeof(*words); i++)
		seen |= words[i];
	return !seen;
}

#endif /* KLOOM_RUNTIME_H */

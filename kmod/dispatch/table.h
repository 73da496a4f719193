/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_TABLE_H
#define _KLOOM_TABLE_H

#include <linux/compat.h>
#include <linux/nospec.h>
#include <linux/posix-timers.h>

#include "call/call.h"
#include "uapi/kloom.h"

/*
 * What a system call means for a pthread that runs as a task. The order matters, since classify.c
 * and serve.c test for ranges of kinds.
 */
enum kloom_call_kind {
	/*
	 * The call may change the thread in a way that the module cannot see, so the pthread keeps
	 * that thread for good.
	 */
	KLOOM_UNKNOWN,
	/*
	 * The call does the same on any thread. If it blocks, it occupies a thread for that long.
	 */
	KLOOM_HARMLESS,
	/*
	 * The call uses the signal stack, the robust list or the name. A crew pthread takes these
	 * from carrier to carrier, but a native pthread needs special care.
	 */
	KLOOM_USES_STATE,

	/* Calls that may wait, or let another task run. */
	KLOOM_WAITS_IN_TRANSFER,
	KLOOM_WAITS_IN_POLL,
	KLOOM_WAITS_ON_SOCKET,
	KLOOM_WAITS_IN_EPOLL,
	KLOOM_WAITS_ON_STORAGE,
	KLOOM_SLEEPS,
	KLOOM_USES_FUTEX,
	KLOOM_YIELDS,

	/* Calls that the module answers from the pthread's record. */
	KLOOM_CLONES,
	KLOOM_EXITS,
	KLOOM_IS_OF_THE_TASK,
	KLOOM_USES_THREAD_CLOCK,
	KLOOM_SIGNALS_THREAD,

	/*
	 * Calls that name a thread, in the argument that the rule gives. An id of 0 names the
	 * caller.
	 */
	KLOOM_ASKS_OF_THREAD, /* any thread with the same attributes gives the same answer */
	KLOOM_SETS_FOR_THREAD, /* sets an attribute that can be compared with the manager's */
	KLOOM_NEEDS_THREAD, /* the pthread that is named needs a thread for good */
	KLOOM_NAMES_IN_PATH,
	KLOOM_NAMES_IN_STRUCT,

	/*
	 * After these calls a crew pthread keeps its thread for as long as the thread differs from
	 * a carrier.
	 */
	KLOOM_LINKS_TO_THREAD, /* links a child, a tracee or an io_uring to the thread */
	KLOOM_KEEPS_THREAD, /* keeps it for good, but changes nothing that a child would inherit */
	KLOOM_CHANGES_THREAD,
	KLOOM_INSTALLS_FILTER,
	KLOOM_RESTRICTS_ALL_THREADS,

	/* Linux makes these calls, but the module has to take note of them. */
	KLOOM_CHANGES_CREDS,
	KLOOM_CONFINES, /* has a security module confine the caller */
	KLOOM_SETS_HANDLER,
	KLOOM_GIVES_ID, /* returns a thread's id, which may have to become a pthread's */
	KLOOM_CHANGES_EPOLL,
	KLOOM_WAITS_IN_LINUX, /* may wait on a futex in Linux's table, and not in the module's */

	/*
	 * The kind depends on the arguments. kloom_rule_for() resolves this, and never returns it.
	 */
	KLOOM_DEPENDS,
};

struct kloom_rule {
	u8 kind; /* enum kloom_call_kind */
	u8 argument;
};

extern const struct kloom_rule kloom_rules[KLOOM_CAUSE_OTHER_CALL];

/* A number that this kernel does not have is harmless, since the call only fails with ENOSYS. */
static inline struct kloom_rule kloom_rule_of_number(unsigned int nr)
{
	if (unlikely(in_compat_syscall()))
		return (struct kloom_rule){ KLOOM_UNKNOWN };
	if (unlikely(nr >= NR_syscalls))
		return (struct kloom_rule){ KLOOM_HARMLESS };
	if (unlikely(nr >= ARRAY_SIZE(kloom_rules)))
		return (struct kloom_rule){ KLOOM_UNKNOWN };
	return kloom_rules[array_index_nospec(nr, ARRAY_SIZE(kloom_rules))];
}

struct kloom_rule kloom_rule_by_arguments(const struct kloom_call *call);

static inline struct kloom_rule kloom_rule_for(const struct kloom_call *call)
{
	struct kloom_rule rule = kloom_rule_of_number(call->nr);

	return rule.kind == KLOOM_DEPENDS ? kloom_rule_by_arguments(call) : rule;
}

/*
 * If the clock measures a thread's CPU time, returns the thread's id, or 0 for the calling thread.
 * Returns -1 for any other clock.
 */
static inline pid_t kloom_thread_of_clock(clockid_t clock)
{
	if (clock == CLOCK_THREAD_CPUTIME_ID)
		return 0;
	if (clock >= 0 || !CPUCLOCK_PERTHREAD(clock) || CPUCLOCK_WHICH(clock) >= CPUCLOCK_MAX)
		return -1;
	return CPUCLOCK_PID(clock);
}

#endif /* _KLOOM_TABLE_H */

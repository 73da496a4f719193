/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_TABLE_H
#define _KLOOM_TABLE_H

#include <linux/compat.h>
#include <linux/nospec.h>
#include <linux/posix-timers.h>

#include "call/call.h"
#include "uapi/kloom.h"

/* What a system call is to a pthread that is a task. */
enum kloom_call_kind {
	/* It may change the thread in a way that cannot be seen, so the pthread keeps that thread. */
	KLOOM_UNKNOWN,
	/* It is the same on any thread. If it blocks, it holds one for that long. */
	KLOOM_HARMLESS,
	/* It uses something that a crew's carriers take on with each pthread, and others do not. */
	KLOOM_USES_STATE,

	/* Waits. */
	KLOOM_WAITS_IN_TRANSFER,
	KLOOM_WAITS_IN_POLL,
	KLOOM_WAITS_ON_SOCKET,
	KLOOM_WAITS_IN_EPOLL,
	KLOOM_WAITS_ON_STORAGE,
	KLOOM_SLEEPS,
	KLOOM_USES_FUTEX,
	KLOOM_YIELDS,

	/* These are answered from the pthread's record. */
	KLOOM_CLONES,
	KLOOM_EXITS,
	KLOOM_IS_OF_THE_TASK,
	KLOOM_USES_THREAD_CLOCK,
	KLOOM_SIGNALS_THREAD,

	/* These name a thread, in the argument that the rule gives. 0 names the caller. */
	KLOOM_ASKS_OF_THREAD, /* any that is like it gives the same answer */
	KLOOM_SETS_FOR_THREAD, /* what can be compared afterwards */
	KLOOM_NEEDS_THREAD, /* for good */
	KLOOM_NAMES_IN_PATH,
	KLOOM_NAMES_IN_STRUCT,

	/* After these the pthread keeps its thread for as long as that differs from a carrier. */
	KLOOM_LINKS_TO_THREAD, /* something to the thread: a child, a tracee or a ring */
	KLOOM_KEEPS_THREAD, /* for good, though it changes nothing that a child inherits */
	KLOOM_CHANGES_THREAD,
	KLOOM_INSTALLS_FILTER,
	KLOOM_RESTRICTS_ALL_THREADS,

	/* The real call serves, but something has to be noted. */
	KLOOM_CHANGES_CREDS,
	KLOOM_CONFINES, /* the caller, by a security module */
	KLOOM_SETS_HANDLER,
	KLOOM_GIVES_ID, /* of a thread, which may be a pthread's */
	KLOOM_CHANGES_EPOLL,
	KLOOM_WAITS_IN_LINUX, /* on a futex, in a way that the module does not serve */

	/* Only in the table: kloom_rule_for() looks at the arguments. */
	KLOOM_DEPENDS,
};

struct kloom_rule {
	u8 kind; /* enum kloom_call_kind */
	u8 argument;
};

extern const struct kloom_rule kloom_rules[KLOOM_CAUSE_OTHER_CALL];

/* A number that this kernel does not have only gives ENOSYS. */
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

/* The id in the clock of a thread's CPU time, which is 0 for the caller's; or else -1. */
static inline pid_t kloom_thread_of_clock(clockid_t clock)
{
	if (clock == CLOCK_THREAD_CPUTIME_ID)
		return 0;
	if (clock >= 0 || !CPUCLOCK_PERTHREAD(clock) || CPUCLOCK_WHICH(clock) >= CPUCLOCK_MAX)
		return -1;
	return CPUCLOCK_PID(clock);
}

#endif /* _KLOOM_TABLE_H */

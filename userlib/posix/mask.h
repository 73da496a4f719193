/* SPDX-License-Identifier: MIT */
/*
 * Signal masks. A guest's is only a number while it is a task. Its carrier blocks all signals, so
 * that no handler runs in the wrong task, but for those that the task's own code raises.
 */
#ifndef KLOOM_POSIX_MASK_H
#define KLOOM_POSIX_MASK_H

#include "caller.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* Always open: faults, glibc's own two, and those that nobody can block. */
#define NEVER_BLOCKED                                                         \
	(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(__SIGRTMIN) | \
	 SIGNAL_BIT(__SIGRTMIN + 1))
#define FAULTS                                                                                \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))
#define CARRIERS_MASK (~(NEVER_BLOCKED | FAULTS))

/* Any read or write may raise these, so for them the carrier takes on each task's mask. */
#define RAISED_BY_CALLS \
	(SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

static inline sigset_t set_of(uint64_t signals)
{
	sigset_t set = { 0 };

	set.__val[0] = signals;
	return set;
}

static inline uint64_t change_real_mask(int how, uint64_t mask)
{
	uint64_t earlier = 0;

	kloom__syscall(SYS_rt_sigprocmask, how, &mask, &earlier, KLOOM__SIGSET_SIZE);
	return earlier;
}

static inline uint64_t pending_signals(void)
{
	uint64_t pending = 0;

	kloom__syscall(SYS_rt_sigpending, &pending, KLOOM__SIGSET_SIZE);
	return pending;
}

static inline uint64_t signals_to_open(const struct guest *guest)
{
	return ~guest->mask & RAISED_BY_CALLS;
}

/* For the calling guest, after it has changed its mask. */
void apply_mask(const struct guest *guest);

void take_over_carrier(const struct guest *guest);

/* The same, after it may have changed its thread. */
static inline void bring_mask(const struct guest *guest)
{
	if (__builtin_expect(
		    storage_at(own_storage()->home)->open_signals != signals_to_open(guest), 0))
		take_over_carrier(guest);
}

/* Takes all of these that are pending, and forgets them. */
void discard_signals(uint64_t signals);

bool is_ignored(int signal);

/* What delivering these does to a wait: -EINTR, -ERESTART, or -EAGAIN if no handler runs. */
int effect_of(uint64_t signals);

#endif /* KLOOM_POSIX_MASK_H */

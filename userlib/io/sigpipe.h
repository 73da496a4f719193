/* SPDX-License-Identifier: MIT */
/*
 * Keeps SIGPIPE from a write that has no MSG_NOSIGNAL. The task must not wait between the two
 * calls.
 */
#ifndef KLOOM_SIGPIPE_H
#define KLOOM_SIGPIPE_H

#include <signal.h>
#include <stdbool.h>
#include <time.h>

#include "userlib/base/arch.h"

#define KLOOM__SIGPIPE (1ULL << (SIGPIPE - 1))

struct kloom__sigpipe {
	uint64_t mask, pending;
};

static inline struct kloom__sigpipe kloom__sigpipe_block(void)
{
	struct kloom__sigpipe before = { 0 };
	const uint64_t sigpipe = KLOOM__SIGPIPE;

	kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, &sigpipe, &before.mask, KLOOM__SIGSET_SIZE);
	if (before.mask & sigpipe)
		kloom__syscall(SYS_rt_sigpending, &before.pending, KLOOM__SIGSET_SIZE);
	return before;
}

/*
 * Discards a SIGPIPE that the write raised, which it may do even when it gives a count. A SIGPIPE
 * that was pending before the write is left for the program.
 */
static inline void kloom__sigpipe_restore(const struct kloom__sigpipe *before, long result,
					  size_t size)
{
	const uint64_t sigpipe = KLOOM__SIGPIPE;
	const struct timespec no_time = { 0 };

	if (result != -EAGAIN && (size_t)result != size && !(before->pending & sigpipe))
		kloom__syscall(SYS_rt_sigtimedwait, &sigpipe, NULL, &no_time, KLOOM__SIGSET_SIZE);
	kloom__syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before->mask, NULL, KLOOM__SIGSET_SIZE);
}

#endif /* KLOOM_SIGPIPE_H */

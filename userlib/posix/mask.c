// SPDX-License-Identifier: MIT
/* The real masks of carriers, and what the program has asked for each signal. */
#include <time.h>

#include "mask.h"

void apply_mask(const struct guest *guest)
{
	uint64_t *open = &storage_at(own_storage()->home)->open_signals;

	if (*open != signals_to_open(guest)) {
		*open = signals_to_open(guest);
		change_real_mask(SIG_SETMASK, CARRIERS_MASK & ~*open);
	}
}

void discard_signals(uint64_t signals)
{
	const struct timespec no_time = { 0 };

	while (signals && kloom__syscall(SYS_rt_sigtimedwait, &signals, NULL, &no_time,
					 KLOOM__SIGSET_SIZE) > 0)
		;
}

/* What an earlier task raised there while it blocked it is not this one's. */
void take_over_carrier(const struct guest *guest)
{
	discard_signals(signals_to_open(guest) & ~storage_at(own_storage()->home)->open_signals);
	apply_mask(guest);
}

bool is_ignored(int signal)
{
	const uint64_t by_default = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) |
				    SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT);
	struct sigaction action;

	if (without_errno(sigaction(signal, NULL, &action)))
		return false;
	return action.sa_handler == SIG_IGN ||
	       (action.sa_handler == SIG_DFL && SIGNAL_BIT(signal) & by_default);
}

/* As in the kernel, the first handler decides. */
int effect_of(uint64_t signals)
{
	for (signals &= ~NEVER_BLOCKED; signals; signals &= signals - 1) {
		struct sigaction action;

		if (!sigaction(__builtin_ctzll(signals) + 1, NULL, &action) &&
		    action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
			return action.sa_flags & SA_RESTART ? -ERESTART : -EINTR;
	}
	return -EAGAIN;
}

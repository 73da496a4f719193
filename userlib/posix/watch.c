// SPDX-License-Identifier: MIT
/* Polls a signalfd, and never reads it: each signal is still the kernel's to deliver. */
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "guests.h"
#include "settle.h"
#include "watch.h"

/* For a thread to take its signal, before anyone asks whether there is such a thread. */
#define GRACE KLOOM_MILLISECOND

/* Carriers have these open anyway. */
#define UNWATCHED (NEVER_BLOCKED | FAULTS)

static atomic_int descriptor = -1;
static _Atomic kloom_task_t watcher;

/* At least those that a task would take. */
static _Atomic uint64_t watched;

bool open_watch(void)
{
	watched = 0;
	descriptor = (int)kloom__syscall(SYS_signalfd4, -1, &watched, KLOOM__SIGSET_SIZE,
					 SFD_CLOEXEC | SFD_NONBLOCK);
	return descriptor >= 0;
}

void close_watch(void)
{
	kloom__syscall(SYS_close, descriptor);
	descriptor = -1;
}

int watch_descriptor(void)
{
	return descriptor;
}

void move_watch(int duplicate)
{
	descriptor = duplicate;
	backend()->wake(watcher);
}

static void update_descriptor(void)
{
	uint64_t signals;
	int fd;

	do {
		signals = watched;
		fd = descriptor;
		kloom__syscall(SYS_signalfd4, fd, &signals, KLOOM__SIGSET_SIZE, 0);
	} while (signals != watched || fd != descriptor);
}

void watch_for(uint64_t signals)
{
	signals &= ~UNWATCHED;
	if (signals & ~watched) {
		watched |= signals;
		update_descriptor();
	}
}

/* A thread in sigwait() shows what it waits for as not blocked. */
static uint64_t taken_by(const char *status_path)
{
	FILE *status = fopen(status_path, "re");
	uint64_t blocked = UINT64_MAX;
	char line[128], state = 0;

	if (!status)
		return 0;
	while (fgets(line, sizeof(line), status) && sscanf(line, "SigBlk: %" SCNx64, &blocked) != 1)
		sscanf(line, "State: %c", &state);
	fclose(status);
	return state == 'Z' || state == 'X' ? 0 : ~blocked;
}

static uint64_t untaken_by_threads(uint64_t signals)
{
	int saved_errno = errno;
	glob_t threads;

	if (signals && !glob("/proc/self/task/*/status", GLOB_NOSORT, NULL, &threads)) {
		for (size_t i = 0; signals && i < threads.gl_pathc; i++)
			signals &= ~taken_by(threads.gl_pathv[i]);
		globfree(&threads);
	}
	errno = saved_errno;
	return signals;
}

int take_signals(uint64_t signals)
{
	watch_for(signals);
	signals &= ~UNWATCHED;
	if (!signals || !untaken_by_threads(signals & pending_signals()))
		return -EAGAIN;
	return settle("a signal");
}

static bool would_take(const struct guest *guest, uint64_t signal)
{
	return guest->state == AS_TASK && (~guest->mask | guest->lifted) & signal;
}

/* The bit goes first, so that a guest which unblocks it during the search puts it back. */
static void find_taker(int signal)
{
	struct guest *taker;

	watched &= ~SIGNAL_BIT(signal);
	taker = find_guest(would_take, SIGNAL_BIT(signal));
	if (taker) {
		watched |= SIGNAL_BIT(signal);
		if (is_ignored(signal))
			discard_signals(SIGNAL_BIT(signal));
		else
			make_settle(taker, NULL, "a signal");
		put_guest(taker);
	}
	update_descriptor();
}

_Noreturn void keep_watch(void)
{
	watcher = kloom_self();
	for (;;) {
		struct pollfd entry = { .fd = descriptor, .events = POLLIN };
		uint64_t left;

		backend()->wait(
			&(struct kloom__wait_args){ KLOOM_NEVER, &entry, 1, KLOOM__WAIT_WAKE });
		(void)kloom_sleep(GRACE);
		left = untaken_by_threads(pending_signals() & watched) & pending_signals();
		if (left)
			find_taker(__builtin_ctzll(left) + 1);
	}
}

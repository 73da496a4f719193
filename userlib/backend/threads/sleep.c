// SPDX-License-Identifier: MIT
/*
 * A worker sleeps on a futex, or in ppoll() if it waits for descriptors. Another thread ends a
 * ppoll() with a signal. An eventfd for each task would do too, but would count against the
 * program's limit on descriptors.
 */
#include <sys/param.h>
#include <unistd.h>

#include "sleep.h"
#include "userlib/backend/alarm.h"
#include "userlib/base/futex.h"

enum state {
	AWAKE,
	NOTIFIED,
	SLEEPING,
	POLLING,
	/* A notifier is about to send the signal, and the worker must wait until it has. */
	SIGNALLING,
};

static void handle_urgent(int number, siginfo_t *info, void *context)
{
	(void)number;
	if (kloom__handle_alarm(info, context))
		return;
	if (info->si_code != SI_QUEUE || info->si_value.sival_ptr != &kloom__notify_handler)
		kloom__handler_pass_on(&kloom__notify_handler, info, context);
}

struct kloom__handler kloom__notify_handler = {
	.signal = SIGURG,
	.handle = handle_urgent,
};

static void send_signal(const struct kloom__worker *worker)
{
	siginfo_t info = { .si_signo = SIGURG, .si_code = SI_QUEUE };

	info.si_value.sival_ptr = &kloom__notify_handler;
	kloom__syscall(SYS_rt_tgsigqueueinfo, kloom__syscall(SYS_getpid), worker->tid, SIGURG,
		       &info);
}

static bool has_ready_fd(const struct kloom__worker *worker)
{
	struct timespec no_time = { 0 };
	struct pollfd copy[32];

	for (uint32_t done = 0, count; done < worker->nr_fds; done += count) {
		count = MIN(worker->nr_fds - done, sizeof(copy) / sizeof(*copy));
		for (uint32_t i = 0; i < count; i++)
			copy[i] = worker->fds[done + i];
		if (kloom__restarting(kloom__syscall(SYS_ppoll, copy, count, &no_time, NULL)) > 0)
			return true;
	}
	return false;
}

static void notify(struct kloom__worker *worker, bool cancels)
{
	unsigned int state = worker->state;

	do {
		if (state == NOTIFIED || state == SIGNALLING)
			return;
	} while (!atomic_compare_exchange_weak(&worker->state, &state,
					       state == POLLING ? SIGNALLING : NOTIFIED));
	if (state == POLLING) {
		worker->cancel_came_first = cancels && !has_ready_fd(worker);
		send_signal(worker);
		worker->state = NOTIFIED;
	}
	if (state != AWAKE)
		kloom__futex_wake(&worker->state);
}

void kloom__worker_notify(struct kloom__worker *worker)
{
	notify(worker, false);
}

void kloom__worker_notify_of_cancel(struct kloom__worker *worker)
{
	int64_t never = KLOOM_NEVER;

	notify(worker, atomic_compare_exchange_strong(&worker->cancelled_at, &never, kloom_now()));
}

void kloom__worker_prepare_to_sleep(struct kloom__worker *worker)
{
	worker->state = AWAKE;
}

static bool change_state(struct kloom__worker *worker, unsigned int from, unsigned int to)
{
	return atomic_compare_exchange_strong(&worker->state, &from, to);
}

/*
 * SIGURG is unblocked only during ppoll(). If it comes too late for that, it is delivered before
 * this function returns.
 */
static int sleep_in_poll(struct kloom__worker *worker, struct pollfd *fds, uint32_t nr_fds,
			 int64_t deadline)
{
	const uint64_t urgent = 1ULL << (SIGURG - 1);
	int64_t now = kloom_now();
	struct timespec left = kloom__timespec(MAX(deadline, now) - now);
	uint64_t mask = 0, mask_within;
	long result = 0;

	kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, &urgent, &mask, KLOOM__SIGSET_SIZE);
	mask_within = mask & ~urgent;
	worker->fds = fds;
	worker->nr_fds = nr_fds;
	worker->cancel_came_first = false;
	if (change_state(worker, AWAKE, POLLING)) {
		kloom__worker_release_spawner(worker);
		result = kloom__syscall(SYS_ppoll, fds, nr_fds,
					deadline == KLOOM_NEVER ? NULL : &left, &mask_within,
					KLOOM__SIGSET_SIZE);
		if (!change_state(worker, POLLING, AWAKE))
			while (worker->state == SIGNALLING)
				kloom__futex_wait(&worker->state, SIGNALLING, KLOOM_NEVER);
	}
	kloom__syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, KLOOM__SIGSET_SIZE);
	if (result != -EINTR)
		return (int)result;
	kloom__run_deferred_handlers();
	return 0;
}

int kloom__worker_sleep(struct kloom__worker *worker, struct pollfd *fds, uint32_t nr_fds,
			int64_t deadline)
{
	if (nr_fds)
		return sleep_in_poll(worker, fds, nr_fds, deadline);
	if (change_state(worker, AWAKE, SLEEPING)) {
		kloom__worker_release_spawner(worker);
		kloom__futex_wait(&worker->state, SLEEPING, deadline);
		change_state(worker, SLEEPING, AWAKE);
	}
	return 0;
}

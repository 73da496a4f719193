// SPDX-License-Identifier: MIT
/* A task's wait, and what ends it. */
#include <sys/param.h>

#include "sleep.h"
#include "userlib/base/alloc.h"
#include "userlib/base/race.h"
#include "userlib/base/thread.h"
#include "wait.h"

#define FEW_FDS 4
#define MAX_FDS 65536

/* The least and the most time between two checks that each descriptor is still the same file. */
#define FIRST_CHECK (2 * KLOOM_SECOND)
#define LAST_CHECK (60 * KLOOM_SECOND)

/* Sets POLLNVAL for the descriptors that were closed, and gives how many have any event. */
static int count_ready(const struct kloom__wait_args *args, const struct kloom__watch *watches,
		       bool was_polled)
{
	int count = 0;

	for (uint32_t i = 0; i < args->nr_fds; i++) {
		struct pollfd *entry = &args->fds[i];

		/*
		 * If the poll found events, only the descriptors that have them need to be checked.
		 */
		if ((!was_polled || entry->revents) && kloom__watch_is_lost(&watches[i]))
			entry->revents = POLLNVAL;
		count += !!entry->revents;
	}
	return count;
}

/*
 * POLLNVAL does not count. A plain close() wakes nobody, and only shows when something else ends
 * the wait.
 */
static bool had_event(const struct kloom__wait_args *args)
{
	for (uint32_t i = 0; i < args->nr_fds; i++)
		if (args->fds[i].revents & ~POLLNVAL)
			return true;
	return false;
}

/*
 * If there is a cancel as well as a deadline or a descriptor's event, whichever came first decides.
 */
static int interruption(struct kloom__worker *worker, const struct kloom__wait_args *args)
{
	const struct kloom__task *task = worker->task;
	uint32_t flags = atomic_load(&task->state) & args->flags;

	if (flags & KLOOM__KILLED)
		return -EOWNERDEAD;
	if (!(flags & KLOOM__CANCELLED) || (had_event(args) && !worker->cancel_came_first))
		return 0;
	if (args->deadline < worker->cancelled_at && args->deadline < kloom_now())
		return -ETIME;
	kloom__happens_after(&task->state);
	return -ECANCELED;
}

/*
 * A file's event wakes ppoll(), which then polls whichever file has that number by now. If a plain
 * close() has let another file take the number, ppoll() sleeps on: the event is lost, and the new
 * file's events do not wake it. Only a duplicate descriptor for each wait could prevent that. So
 * the sleep ends now and then for a check. The checks grow rarer, to keep thousands of idle tasks
 * cheap.
 */
static int64_t end_of_sleep(const struct kloom__wait_args *args, int64_t began, int64_t now)
{
	if (!args->nr_fds)
		return args->deadline;
	return MIN(now + MIN(MAX(now - began, FIRST_CHECK), LAST_CHECK), args->deadline);
}

long kloom__threads_await(struct kloom__worker *worker, const struct kloom__wait_args *args,
			  const struct kloom__watch *watches)
{
	int64_t began = kloom_now();

	for (int polled = 0;;) {
		/*
		 * Read the clock first, so that an event which came in time is not taken for a
		 * time-out.
		 */
		int64_t now = kloom_now();
		int ready, result;

		kloom__worker_prepare_to_sleep(worker);
		if ((args->flags & KLOOM__WAIT_WAKE) && atomic_exchange(&worker->woken, false))
			return 0;
		ready = count_ready(args, watches, polled);
		result = interruption(worker, args) ?: ready;
		if (result || now >= args->deadline)
			return result ?: -ETIME;
		polled = kloom__worker_sleep(worker, args->fds, args->nr_fds,
					     end_of_sleep(args, began, now));
		if (polled < 0)
			return polled;
	}
}

static long await_fds(struct kloom__worker *worker, const struct kloom__wait_args *args)
{
	struct kloom__watch few[FEW_FDS], *watches = few;
	long result;

	if (args->nr_fds > FEW_FDS)
		watches = kloom__alloc(args->nr_fds * sizeof(*watches));
	if (!watches)
		return -ENOMEM;
	for (uint32_t i = 0; i < args->nr_fds; i++)
		kloom__watch_begin(&watches[i], worker, args->fds[i].fd);
	result = kloom__threads_await(worker, args, watches);
	for (uint32_t i = 0; i < args->nr_fds; i++)
		kloom__watch_end(&watches[i]);
	if (watches != few)
		free(watches);
	return result;
}

long kloom__threads_wait(const struct kloom__wait_args *args)
{
	struct kloom__worker *worker = kloom__current()->worker;
	struct timespec no_time = { 0 };
	long result;

	if (!args->nr_fds)
		return kloom__threads_await(worker, args, NULL);
	if (args->nr_fds > MAX_FDS)
		return -EINVAL;
	/* This also clears each revents, and gives EFAULT for a bad array. */
	result = kloom__restarting(
		kloom__syscall(SYS_ppoll, args->fds, args->nr_fds, &no_time, NULL));
	if (result || kloom_now() >= args->deadline)
		return result ?: -ETIME;
	return await_fds(worker, args);
}

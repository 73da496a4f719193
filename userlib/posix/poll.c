// SPDX-License-Identifier: MIT
/* The poll, select and epoll families. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>

#include "wait.h"
#include "watch.h"

#define MAX_ENTRIES 65536 /* the module's limit */
#define ENTRIES_ON_STACK 32

/* A mask that only lifts signals means that the watch may choose this guest meanwhile. */
static bool is_for_task(const struct timespec *limit, const sigset_t *mask)
{
	const struct guest *guest = this_guest_task();

	if (guest && mask &&
	    (mask->__val[0] & ~(guest->mask | NEVER_BLOCKED) ||
	     pending_signals() & guest->mask & ~mask->__val[0]))
		settle("ppoll");
	return task_that_may_wait() && (guest || !mask) &&
	       (!limit || (limit->tv_sec >= 0 && is_valid_time(limit) && nanoseconds_of(limit)));
}

static int64_t deadline_in(const struct timespec *limit)
{
	return limit ? deadline_after(nanoseconds_of(limit)) : KLOOM_NEVER;
}

/* Gives a count, which is 0 at the deadline, or a negative errno. */
static long poll_until(struct pollfd *fds, nfds_t count, int64_t deadline, const sigset_t *mask)
{
	struct guest *guest = mask ? this_guest_task() : NULL;
	long result;

	if (guest) {
		guest->lifted = ~mask->__val[0];
		watch_for(guest->lifted);
	}
	do
		result = await_any(fds, count, deadline, 0, mask);
	while (result == -EAGAIN);
	if (guest)
		guest->lifted = 0;
	return result == -ETIME ? 0 : result == -ERESTART ? -EINTR : result;
}

#define MILLISECONDS(count)   \
	((count) < 0 ? NULL : \
		       &(struct timespec){ (count) / 1000, (count) % 1000 * KLOOM_MILLISECOND })

INTERCEPT int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *limit,
		    const sigset_t *mask)
{
	if (count > MAX_ENTRIES || !is_for_task(limit, mask))
		return LIBC(ppoll)(fds, count, limit, mask);
	return (int)with_errno(poll_until(fds, count, deadline_in(limit), mask));
}

INTERCEPT int poll(struct pollfd *fds, nfds_t count, int milliseconds)
{
	if (!task_that_may_wait())
		return LIBC(poll)(fds, count, milliseconds);
	return ppoll(fds, count, MILLISECONDS(milliseconds), NULL);
}

static int take_events(int fd, struct epoll_event *events, int most, int64_t deadline,
		       const sigset_t *mask)
{
	struct pollfd entry = { .fd = fd, .events = POLLIN };

	for (;;) {
		long result = LIBC(epoll_wait)(fd, events, most, 0);

		if (result)
			return (int)result;
		result = poll_until(&entry, 1, deadline, mask);
		if (result <= 0)
			return (int)with_errno(result);
	}
}

INTERCEPT int epoll_pwait2(int fd, struct epoll_event *events, int most,
			   const struct timespec *limit, const sigset_t *mask)
{
	return is_for_task(limit, mask) ? take_events(fd, events, most, deadline_in(limit), mask) :
					  LIBC(epoll_pwait2)(fd, events, most, limit, mask);
}

INTERCEPT int epoll_pwait(int fd, struct epoll_event *events, int most, int milliseconds,
			  const sigset_t *mask)
{
	const struct timespec *limit = MILLISECONDS(milliseconds);

	return is_for_task(limit, mask) ? take_events(fd, events, most, deadline_in(limit), mask) :
					  LIBC(epoll_pwait)(fd, events, most, milliseconds, mask);
}

INTERCEPT int epoll_wait(int fd, struct epoll_event *events, int most, int milliseconds)
{
	const struct timespec *limit = MILLISECONDS(milliseconds);

	return is_for_task(limit, NULL) ? take_events(fd, events, most, deadline_in(limit), NULL) :
					  LIBC(epoll_wait)(fd, events, most, milliseconds);
}

/* For reading, writing and exceptions: what to ask, and what counts, as the kernel has it. */
static const short asked[3] = { POLLIN | POLLRDBAND, POLLOUT | POLLWRBAND, POLLPRI };
static const short counted[3] = { POLLIN | POLLRDBAND | POLLHUP | POLLERR,
				  POLLOUT | POLLWRBAND | POLLERR, POLLPRI };

/* A set may be longer than an fd_set. */
static unsigned long *word_in(fd_set *set, int fd)
{
	return (unsigned long *)set + fd / NFDBITS;
}

static nfds_t list_entries(int limit, fd_set *const sets[3], struct pollfd *entries, nfds_t room)
{
	nfds_t count = 0;

	for (int fd = 0; fd < limit; fd++) {
		short events = 0;

		for (int i = 0; i < 3; i++)
			if (sets[i] && *word_in(sets[i], fd) >> fd % NFDBITS & 1)
				events |= asked[i];
		if (events && count++ < room)
			entries[count - 1] = (struct pollfd){ .fd = fd, .events = events };
	}
	return count;
}

static bool counts_in(const struct pollfd *entry, int set)
{
	return entry->events & asked[set] && entry->revents & counted[set];
}

/* One that has hung up, and was not asked about reading, would end each wait for nothing. */
static long count_ready(struct pollfd *entries, nfds_t count)
{
	long ready = 0;

	for (struct pollfd *entry = entries; entry < entries + count; entry++) {
		int sets = counts_in(entry, 0) + counts_in(entry, 1) + counts_in(entry, 2);

		if (entry->revents & POLLNVAL)
			return -EBADF;
		if (entry->revents && !sets)
			entry->fd = ~entry->fd;
		ready += sets;
	}
	return ready;
}

static long select_among(struct pollfd *entries, nfds_t count, fd_set *const sets[3],
			 int64_t deadline, const sigset_t *mask)
{
	long result;

	while ((result = poll_until(entries, count, deadline, mask)) > 0 &&
	       !(result = count_ready(entries, count)))
		;
	for (const struct pollfd *entry = entries; result >= 0 && entry < entries + count;
	     entry++) {
		int fd = entry->fd < 0 ? ~entry->fd : entry->fd;

		for (int i = 0; i < 3; i++)
			if (sets[i] && !(result && counts_in(entry, i)))
				*word_in(sets[i], fd) &= ~(1UL << fd % NFDBITS);
	}
	return result;
}

static int select_until(int limit, fd_set *const sets[3], int64_t deadline, const sigset_t *mask)
{
	struct pollfd few[ENTRIES_ON_STACK], *entries = few;
	nfds_t count = list_entries(limit, sets, few, ENTRIES_ON_STACK);
	long result;

	if (count <= ENTRIES_ON_STACK)
		return (int)with_errno(select_among(few, count, sets, deadline, mask));
	entries = malloc(count * sizeof(*entries));
	if (!entries)
		return -1;
	list_entries(limit, sets, entries, count);
	pthread_cleanup_push(free, entries);
	result = select_among(entries, count, sets, deadline, mask);
	pthread_cleanup_pop(true);
	return (int)with_errno(result);
}

/* A program may give a number above the size of its sets, of which the kernel reads only a part. */
static bool is_plain_limit(int limit)
{
	return limit >= 0 && limit <= MAX_ENTRIES &&
	       (limit <= FD_SETSIZE || kloom__syscall(SYS_fcntl, limit - 1, F_GETFD) >= 0);
}

INTERCEPT int pselect(int limit, fd_set *reads, fd_set *writes, fd_set *exceptions,
		      const struct timespec *time, const sigset_t *mask)
{
	if (!is_for_task(time, mask) || !is_plain_limit(limit))
		return LIBC(pselect)(limit, reads, writes, exceptions, time, mask);
	return select_until(limit, (fd_set *[]){ reads, writes, exceptions }, deadline_in(time),
			    mask);
}

INTERCEPT int select(int limit, fd_set *reads, fd_set *writes, fd_set *exceptions,
		     struct timeval *time)
{
	struct timespec precise = { 0 }, *duration = time ? &precise : NULL;
	int64_t deadline;
	int result;

	if (time)
		TIMEVAL_TO_TIMESPEC(time, &precise);
	if (!is_for_task(duration, NULL) || !is_plain_limit(limit))
		return LIBC(select)(limit, reads, writes, exceptions, time);
	deadline = deadline_in(duration);
	result = select_until(limit, (fd_set *[]){ reads, writes, exceptions }, deadline, NULL);
	precise = timespec_of(time_until(deadline));
	if (time)
		TIMESPEC_TO_TIMEVAL(time, &precise);
	return result;
}

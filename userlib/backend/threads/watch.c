// SPDX-License-Identifier: MIT
/* The table of watches, and closing a descriptor that tasks wait on. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sleep.h"
#include "userlib/base/futex.h"
#include "userlib/base/lock.h"
#include "userlib/base/race.h"
#include "watch.h"

#define NR_BUCKETS 256

static struct bucket {
	struct kloom__lock lock;
	struct kloom__list watches; /* under lock */
	atomic_uint departures; /* a futex: goes up when a closed watch ends */
} buckets[NR_BUCKETS];

/* In the child of a plain thread's fork, the parent's watches are still listed. */
void kloom__watches_init(void)
{
	memset(buckets, 0, sizeof(buckets));
}

static struct bucket *bucket_of(int fd)
{
	return &buckets[(unsigned int)fd % NR_BUCKETS];
}

static struct kloom__file_id file_at(int fd)
{
	struct stat status = { 0 };

	kloom__syscall(SYS_fstat, fd, &status);
	return (struct kloom__file_id){ status.st_dev, status.st_ino };
}

static bool is_same(struct kloom__file_id one, struct kloom__file_id other)
{
	return one.device == other.device && one.inode == other.inode;
}

void kloom__watch_begin(struct kloom__watch *watch, struct kloom__worker *worker, int fd)
{
	struct bucket *bucket = bucket_of(fd);

	*watch = (struct kloom__watch){ .worker = worker, .fd = fd };
	if (fd < 0)
		return;
	watch->file = file_at(fd);
	kloom__lock(&bucket->lock, worker->task);
	kloom__list_append(&bucket->watches, &watch->link);
	kloom__unlock(&bucket->lock, worker->task);
}

void kloom__watch_end(struct kloom__watch *watch)
{
	struct bucket *bucket = bucket_of(watch->fd);
	struct kloom__task *task = watch->worker->task;

	if (watch->fd < 0)
		return;
	kloom__lock(&bucket->lock, task);
	kloom__list_remove(&watch->link);
	kloom__unlock(&bucket->lock, task);
	if (watch->closed) {
		bucket->departures++;
		kloom__futex_wake(&bucket->departures);
	}
}

bool kloom__watch_is_lost(const struct kloom__watch *watch)
{
	return watch->fd >= 0 && (watch->closed || !is_same(watch->file, file_at(watch->fd)));
}

/*
 * True if it notified the worker of another thread. The caller can have watches of its own only if
 * it is in a signal handler.
 */
static bool notify_watchers(int fd, struct kloom__file_id file, bool as_closed)
{
	struct kloom__task *caller = kloom__caller();
	struct bucket *bucket = bucket_of(fd);
	bool any = false;

	kloom__lock(&bucket->lock, caller);
	for (struct kloom__link *link = bucket->watches.first; link;
	     link = kloom__list_next(&bucket->watches, link)) {
		struct kloom__watch *watch = kloom__container(link, struct kloom__watch, link);

		if (watch->fd != fd || !is_same(watch->file, file))
			continue;
		if (as_closed)
			watch->closed = true;
		kloom__worker_notify(watch->worker);
		any |= watch->worker->task != caller;
	}
	kloom__unlock(&bucket->lock, caller);
	return any;
}

/*
 * The call goes through libc. Otherwise ThreadSanitizer would take the next file with this number
 * for the old file.
 */
static int close_unseen(int fd)
{
	int saved_errno = errno, error;

	kloom__unseen_begin();
	error = close(fd) ? -errno : 0;
	kloom__unseen_end();
	errno = saved_errno;
	return error;
}

/*
 * A thread in ppoll() keeps the file open, and a thread that has just woken is about to use the
 * number. So the close waits until all watches have ended. A watch that begins meanwhile is
 * notified after the close, and finds the file gone.
 */
int kloom__threads_close_fd(int fd)
{
	struct kloom__file_id file = file_at(fd);
	struct bucket *bucket = bucket_of(fd);
	int error;

	for (;;) {
		unsigned int departures = bucket->departures;

		if (!notify_watchers(fd, file, true))
			break;
		kloom__futex_wait(&bucket->departures, departures, KLOOM_NEVER);
	}
	error = close_unseen(fd);
	notify_watchers(fd, file, false);
	return error;
}

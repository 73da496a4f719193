// SPDX-License-Identifier: MIT
/*
 * getaddrinfo() has no deadline, so it runs on a thread that the caller can abandon. A task would
 * not do: it would stall a cooperative executor, and delay the return of kloom_run().
 *
 * The number of threads is bounded, so abandoned look-ups must not use them all up. The only way to
 * end such a thread is pthread_cancel(). glibc's resolver copes with that, but another name service
 * may leak what it held. So a thread is cancelled only when many are abandoned, the oldest first.
 */
#include <execinfo.h>

#include "lookup.h"
#include "userlib/base/alloc.h"
#include "userlib/base/lock.h"
#include "userlib/base/race.h"
#include "userlib/core/end.h"

/* docs/api/net.md promises both numbers. */
#define MAX_THREADS 384
#define MAX_ABANDONED 128

/* A thread keeps its permit until it leaves getaddrinfo(), even if it has been cancelled. */
static struct kloom_sem threads = { .permits = MAX_THREADS };

/* The look-ups that run on with no caller, and have not been cancelled. */
static struct abandoned {
	struct kloom__lock lock;
	struct kloom__list lookups;
	atomic_uint count; /* written under lock */
} abandoned;

void kloom__lookups_forget(void)
{
	threads = (struct kloom_sem){ .permits = MAX_THREADS };
	abandoned = (struct abandoned){ 0 };
}

struct kloom__lookup *kloom__lookup_new(void)
{
	struct kloom__lookup *lookup = kloom__alloc(sizeof(*lookup));

	if (lookup)
		*lookup = (struct kloom__lookup){ .references = 1 };
	return lookup;
}

void kloom__lookup_put(struct kloom__lookup *lookup)
{
	if (!kloom__drop_reference(&lookup->references))
		return;
	if (lookup->found)
		freeaddrinfo(lookup->found);
	kloom_chan_free(lookup->ended);
	free(lookup);
}

static int call_resolver(struct kloom__lookup *lookup, int flags)
{
	struct addrinfo hints = lookup->hints;

	hints.ai_flags |= flags;
	switch (getaddrinfo(lookup->host[0] ? lookup->host : NULL, lookup->service, &hints,
			    &lookup->found)) {
	case 0:
		return 0;
	case EAI_AGAIN:
		return -EAGAIN;
	case EAI_MEMORY:
		return -ENOMEM;
	case EAI_SYSTEM:
		return errno && errno != EINTR ? -errno : -EIO;
	case EAI_FAIL:
		return -EIO;
	default:
		return -ENXIO;
	}
}

/*
 * The release is hidden from ThreadSanitizer, or it would order unrelated tasks that look names up.
 */
static void release_thread(void)
{
	kloom__unseen_begin();
	kloom_sem_release(&threads);
	kloom__unseen_end();
}

static void unlist(struct kloom__lookup *lookup)
{
	abandoned.count -= !!lookup->link.next;
	kloom__list_remove(&lookup->link);
}

static void finish(void *arg)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__lookup *lookup = arg;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	kloom__lock(&abandoned.lock, caller);
	lookup->finished = true;
	unlist(lookup);
	kloom__unlock(&abandoned.lock, caller);
	release_thread();
	kloom_chan_close(lookup->ended);
	kloom__lookup_put(lookup);
}

static void *run_thread(void *arg)
{
	struct kloom__lookup *lookup = arg;

	pthread_cleanup_push(finish, lookup);
	pthread_setname_np(pthread_self(), "kloom-resolve");
	lookup->error = call_resolver(lookup, 0);
	pthread_cleanup_pop(true);
	return NULL;
}

static int start_thread(struct kloom__lookup *lookup)
{
	pthread_attr_t attr;
	sigset_t all;
	int error;

	sigfillset(&all);
	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	error = pthread_attr_setsigmask_np(&attr, &all);
	if (!error)
		error = pthread_create(&lookup->thread, &attr, run_thread, lookup);
	pthread_attr_destroy(&attr);
	return -error;
}

/*
 * pthread_cancel() aborts if it cannot load the unwinder. backtrace() loads the same library, but
 * only fails if it cannot.
 */
static bool can_cancel(void)
{
	void *frame;

	return backtrace(&frame, 1) > 0;
}

/*
 * It is safe to cancel the thread of a listed look-up, since that thread takes the list's lock
 * before it ends.
 */
static void abandon(struct kloom__lookup *lookup)
{
	struct kloom__task *caller = kloom__caller();
	/* Most programs never come near the bound, and need not load the unwinder. */
	bool cancels = abandoned.count >= MAX_ABANDONED / 2 && can_cancel();

	kloom__lock(&abandoned.lock, caller);
	if (!lookup->finished) {
		kloom__list_append(&abandoned.lookups, &lookup->link);
		abandoned.count++;
	}
	while (cancels && abandoned.count > MAX_ABANDONED) {
		struct kloom__lookup *oldest =
			kloom__container(abandoned.lookups.first, struct kloom__lookup, link);

		unlist(oldest);
		pthread_cancel(oldest->thread);
	}
	kloom__unlock(&abandoned.lock, caller);
}

static void abandon_at_death(struct kloom__hook *hook, struct kloom__task *task)
{
	struct kloom__lookup *lookup = kloom__container(hook, struct kloom__lookup, caller_died);

	(void)task;
	if (lookup->thread)
		abandon(lookup);
	kloom__lookup_put(lookup);
}

static int run_on_thread(struct kloom__lookup *lookup, int64_t deadline)
{
	int error = kloom_chan_new(&lookup->ended, 0, 0) ?: kloom_sem_acquire(&threads, deadline);

	if (error)
		return error;
	lookup->references++;
	error = start_thread(lookup);
	if (error) {
		lookup->references--;
		release_thread();
		return error;
	}
	error = kloom_chan_recv(lookup->ended, NULL, deadline);
	if (error == -EPIPE)
		return lookup->error;
	abandon(lookup);
	return error;
}

int kloom__lookup_run(struct kloom__lookup *lookup, int64_t deadline)
{
	int error = call_resolver(lookup, AI_NUMERICHOST | AI_NUMERICSERV);
	struct kloom__task *task = kloom__current();

	if (error != -ENXIO)
		return error;
	lookup->caller_died.run = abandon_at_death;
	kloom__hook_push(task, &lookup->caller_died);
	error = run_on_thread(lookup, deadline);
	task->hooks = lookup->caller_died.next;
	return error;
}

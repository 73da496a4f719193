// SPDX-License-Identifier: MIT
/*
 * Calls on a blocking descriptor. Tasks take turns to poll and then call, or the loser of a race
 * would block past its deadline. A turn lasts only for system calls that do not block.
 */
#include <string.h>
#include <sys/stat.h>

#include "io.h"
#include "userlib/core/wait.h"

#define NR_BUCKETS 64
#define LEAST_PATIENCE (10 * KLOOM_MILLISECOND)

/* Lives on the stack of the task whose turn it is. */
struct turn {
	struct kloom__link link;
	dev_t device;
	ino_t inode;
	short event;
	struct kloom__list waiters;
};

static struct bucket {
	struct kloom__lock lock;
	struct kloom__list turns;
} buckets[NR_BUCKETS];

/* The child of a plain thread's fork may have inherited turns of tasks that it does not have. */
void kloom__turns_init(void)
{
	memset(buckets, 0, sizeof(buckets));
}

static struct turn *find_rival(struct bucket *bucket, const struct turn *turn)
{
	for (struct kloom__link *link = bucket->turns.first; link;
	     link = kloom__list_next(&bucket->turns, link)) {
		struct turn *other = kloom__container(link, struct turn, link);

		if (other->device == turn->device && other->inode == turn->inode &&
		    other->event == turn->event)
			return other;
	}
	return NULL;
}

/* Even a deadline in the past gets its one try, and turns are short. */
static int64_t with_patience(int64_t deadline)
{
	int64_t soon = kloom_now() + LEAST_PATIENCE;

	return deadline > soon ? deadline : soon;
}

static int take_turn(struct bucket *bucket, struct turn *turn, int64_t deadline)
{
	struct kloom__task *task = kloom__current();
	struct turn *rival;
	int64_t until = 0;
	int outcome = 0;

	kloom__lock(&bucket->lock, task);
	while (!outcome && (rival = find_rival(bucket, turn))) {
		struct kloom__waiter waiter;

		until = until ?: with_patience(deadline);
		/* A rival empties its list before it goes, so it is there if we are still on it. */
		outcome =
			kloom__wait_in(&rival->waiters, &bucket->lock, &waiter, NULL, task, until);
	}
	if (!outcome)
		kloom__list_append(&bucket->turns, &turn->link);
	kloom__unlock(&bucket->lock, task);
	return (int)kloom__die_if_killed(outcome);
}

static void end_turn(struct bucket *bucket, struct turn *turn)
{
	struct kloom__task *task = kloom__current();
	const struct kloom__waiter *waiter;

	kloom__lock(&bucket->lock, task);
	kloom__list_remove(&turn->link);
	while ((waiter = kloom__waiter_claim(&turn->waiters)))
		kloom__wake(kloom__wakee_of(waiter));
	kloom__unlock(&bucket->lock, task);
}

long kloom__io_call_if_ready(struct kloom__io *io)
{
	struct turn turn = { .event = io->event };
	struct bucket *bucket;
	struct stat status;
	long result;

	result = kloom__syscall(SYS_fstat, io->fd, &status);
	if (result)
		return result;
	turn.device = status.st_dev;
	/* Event, timer and signal descriptors have no type, and one inode for all. */
	turn.inode = status.st_mode & S_IFMT ? status.st_ino : (ino_t)io->fd;
	bucket = &buckets[turn.inode % NR_BUCKETS];

	result = take_turn(bucket, &turn, io->deadline);
	if (result)
		return result;
	result = kloom__poll_now(io->fd, io->event);
	if (result >= 0)
		result = result ? io->call(io) : -EAGAIN;
	end_turn(bucket, &turn);
	return result;
}

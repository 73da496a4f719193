// SPDX-License-Identifier: MIT
/* A bucket lists only the first sleeper on each word, so a crowd on one slows no other down. */
#include <string.h>
#include <sys/param.h>

#include "address.h"
#include "wait.h"

#define BUCKET_BITS 12
#define FIRST_LOOK (20 * KLOOM_MILLISECOND)
#define LAST_LOOK (4 * KLOOM_SECOND)

struct sleeper {
	struct kloom__link link; /* in the bucket, or among the first one's followers */
	struct kloom__list followers;
	const atomic_uint *_Atomic word; /* changes under the locks of both buckets */
	uint64_t ticket;
	kloom_task_t id;
	uint32_t bits;
	atomic_bool woken; /* the waker's last access */
};

static struct bucket {
	struct kloom__lock lock;
	atomic_uint sleepers;
	uint64_t tickets;
	struct kloom__list leaders;
} buckets[1 << BUCKET_BITS];

static bool buckets_used;

void kloom__addresses_init(void)
{
	if (buckets_used)
		memset(buckets, 0, sizeof(buckets));
	buckets_used = false;
}

static struct bucket *bucket_of(const atomic_uint *word)
{
	return &buckets[kloom__hash((uintptr_t)word, BUCKET_BITS)];
}

static struct sleeper *sleeper_of(struct kloom__link *link)
{
	return link ? kloom__container(link, struct sleeper, link) : NULL;
}

static struct sleeper *find_leader(const struct bucket *bucket, const atomic_uint *word)
{
	struct kloom__link *link = bucket->leaders.first;

	while (link && sleeper_of(link)->word != word)
		link = kloom__list_next(&bucket->leaders, link);
	return sleeper_of(link);
}

static void add(struct bucket *bucket, struct sleeper *sleeper)
{
	struct sleeper *leader = find_leader(bucket, sleeper->word);

	kloom__list_append(leader ? &leader->followers : &bucket->leaders, &sleeper->link);
	sleeper->ticket = bucket->tickets++;
	bucket->sleepers++;
}

static void take_out(struct bucket *bucket, struct sleeper *sleeper)
{
	struct sleeper *heir = sleeper_of(sleeper->followers.first);

	if (heir) {
		kloom__list_remove(&heir->link);
		kloom__list_splice(&heir->followers, &sleeper->followers);
		kloom__list_append(&bucket->leaders, &heir->link);
	}
	kloom__list_remove(&sleeper->link);
	bucket->sleepers--;
}

static void give_up(struct sleeper *sleeper, struct kloom__task *task)
{
	for (bool is_there = false; !is_there;) {
		struct bucket *bucket = bucket_of(sleeper->word);

		kloom__lock(&bucket->lock, task);
		is_there = bucket == bucket_of(sleeper->word);
		if (is_there && !sleeper->woken)
			take_out(bucket, sleeper);
		kloom__unlock(&bucket->lock, task);
	}
}

static int sleep_until(const struct sleeper *sleeper, int64_t deadline, uint32_t flags)
{
	struct kloom__wait_args args = { .deadline = deadline, .flags = flags | KLOOM__WAIT_WAKE };
	int result = 0;

	while (!result && !sleeper->woken)
		result = (int)kloom__backend->wait(&args);
	return result;
}

static int sleep_and_look(const struct sleeper *sleeper, const atomic_uint *word,
			  unsigned int expected, int64_t deadline, uint32_t flags)
{
	for (int64_t pause = FIRST_LOOK;; pause = MIN(2 * pause, LAST_LOOK)) {
		int64_t look = kloom_now() + pause;
		int result = sleep_until(sleeper, MIN(look, deadline), flags);

		if (result != -ETIME || deadline <= look)
			return result;
		if (sleeper->word == word && !sleeper->woken && *word != expected)
			return 0;
	}
}

int kloom__address_wait(const atomic_uint *word, unsigned int expected, uint32_t bits,
			int64_t deadline, uint32_t flags)
{
	struct kloom__task *task = kloom__current();
	struct sleeper sleeper = { .word = word, .id = task->id, .bits = bits };
	struct bucket *bucket = bucket_of(word);
	int result;

	if (!buckets_used)
		buckets_used = true;
	kloom__lock(&bucket->lock, task);
	add(bucket, &sleeper);
	kloom__unlock(&bucket->lock, task);

	if (*word != expected)
		result = -EAGAIN;
	else if (flags & KLOOM__WAIT_AND_LOOK)
		result = sleep_and_look(&sleeper, word, expected, deadline,
					flags & ~KLOOM__WAIT_AND_LOOK);
	else
		result = sleep_until(&sleeper, deadline, flags);
	if (!sleeper.woken)
		give_up(&sleeper, task);
	return sleeper.woken ? 0 : result;
}

bool kloom__address_may_be_awaited(const atomic_uint *word)
{
	/* Pairs with the increment in add(). */
	atomic_thread_fence(memory_order_seq_cst);
	return bucket_of(word)->sleepers;
}

static struct sleeper *find_first(const struct bucket *bucket, const atomic_uint *word,
				  uint32_t bits)
{
	struct sleeper *leader = find_leader(bucket, word);
	struct kloom__link *link;

	if (!leader || leader->bits & bits)
		return leader;
	link = leader->followers.first;
	while (link && !(sleeper_of(link)->bits & bits))
		link = kloom__list_next(&leader->followers, link);
	return sleeper_of(link);
}

/* The lock is dropped for each, so those who come back meanwhile are told by their tickets. */
int kloom__address_wake(const atomic_uint *word, int most, uint32_t bits)
{
	struct kloom__task *caller = kloom__caller();
	struct bucket *bucket = bucket_of(word);
	uint64_t too_late = UINT64_MAX;
	int woken;

	for (woken = 0; woken < most && bucket->sleepers; woken++) {
		struct sleeper *sleeper;
		kloom_task_t id = 0;

		kloom__lock(&bucket->lock, caller);
		too_late = woken ? too_late : bucket->tickets;
		sleeper = find_first(bucket, word, bits);
		if (sleeper && sleeper->ticket < too_late) {
			id = sleeper->id;
			take_out(bucket, sleeper);
			sleeper->woken = true;
		}
		kloom__unlock(&bucket->lock, caller);
		if (!id)
			break;
		kloom__wake(id);
	}
	return woken;
}

static bool move_one(const atomic_uint *word, const atomic_uint *other, struct kloom__task *caller)
{
	struct bucket *from = bucket_of(word), *to = bucket_of(other);
	struct sleeper *sleeper;

	kloom__lock(&MIN(from, to)->lock, caller);
	if (from != to)
		kloom__lock(&MAX(from, to)->lock, caller);
	sleeper = find_leader(from, word);
	if (sleeper) {
		take_out(from, sleeper);
		sleeper->word = other;
		add(to, sleeper);
	}
	if (from != to)
		kloom__unlock(&to->lock, caller);
	kloom__unlock(&from->lock, caller);
	return sleeper;
}

int kloom__address_move(const atomic_uint *word, int most, const atomic_uint *other)
{
	int moved = 0;

	/* Or a move to the same word would never end. */
	most = MIN(most, (int)bucket_of(word)->sleepers);
	while (moved < most && move_one(word, other, kloom__caller()))
		moved++;
	return moved;
}

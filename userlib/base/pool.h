/* SPDX-License-Identifier: MIT */
/*
 * A pool of free items of one kind: task records, or stacks of one size. An item is a number that
 * is not 0, such as a slot or an address. The code that owns the items is the pool's owner.
 *
 * An executor gets and puts items in a cache of its own, and takes the pool's lock only to move a
 * whole batch. Plain threads have no cache. Outside the caches, a free item is in one of three
 * states:
 *
 *   recent  It was freed since the last call of kloom__pool_age().
 *   old     It was freed before that call, and has not been used since.
 *   cold    It stayed old until the next call, or was never used. The owner keeps track of these
 *           items, and gives their memory back to the system.
 *
 * Items are reused in that order, so the items that a program does not need are left to turn cold.
 */
#ifndef KLOOM_POOL_H
#define KLOOM_POOL_H

#include "lock.h"

#define KLOOM__BATCH 64

/*
 * To lie in a cache is not to be used. So an item that enters a cache as old or cold carries one of
 * these marks until a task gets it. If it leaves the cache unused, it returns to that state.
 */
#define KLOOM__ITEM_OLD ((uintptr_t)1 << 62)
#define KLOOM__ITEM_COLD ((uintptr_t)1 << 63)
#define KLOOM__ITEM_MARKS (KLOOM__ITEM_OLD | KLOOM__ITEM_COLD)

/* A cache needs a lock: the manager empties it, and a thread may run on after losing its executor. */
struct kloom__cache {
	struct kloom__lock lock;
	unsigned int count;
	uintptr_t items[2 * KLOOM__BATCH]; /* the newest is last */
} __attribute__((aligned(KLOOM__LINE_SIZE)));

struct kloom__pool;

/* The owner's part. Each is called under the pool's lock. */
struct kloom__pool_ops {
	/* A word in a free item's own memory, through which the pool links it into a list. */
	uintptr_t *(*link_of)(uintptr_t item);
	/* Gives a cold item with a mark, or 0. The mark is KLOOM__ITEM_OLD if it still has memory. */
	uintptr_t (*take_cold)(struct kloom__pool *pool);
	/* Takes back a cold item that was not used after all. */
	void (*return_cold)(struct kloom__pool *pool, uintptr_t item);
	/* Takes an item that has just turned cold. It may drop the lock meanwhile. */
	void (*make_cold)(struct kloom__pool *pool, uintptr_t item);
};

struct kloom__free_list {
	uintptr_t first; /* the item that was added last, or 0 */
	size_t count;
};

struct kloom__pool {
	const struct kloom__pool_ops *ops;
	struct kloom__cache *caches;
	unsigned int nr_caches; /* one for each executor, or none */
	size_t nr_kept; /* so many old items never turn cold */

	/* Guards the rest, and the owner's cold items. Take the caches' locks first, in their order. */
	struct kloom__lock lock __attribute__((aligned(KLOOM__LINE_SIZE)));
	struct kloom__free_list recent, old;
	bool is_ageing; /* the last kloom__pool_age() gave true; only the manager uses this */
};

/* Makes empty caches. NULL for a count of 0, or for want of memory. */
struct kloom__cache *kloom__caches_new(unsigned int count);
void kloom__caches_free(struct kloom__cache *caches, unsigned int count);

/* These need the cache's lock. The first is for an empty cache, and the second for a full cache. */
void kloom__cache_refill(struct kloom__cache *cache, struct kloom__pool *pool);
void kloom__cache_spill(struct kloom__cache *cache, struct kloom__pool *pool);

uintptr_t kloom__pool_get_uncached(struct kloom__pool *pool);
void kloom__pool_put_uncached(struct kloom__pool *pool, uintptr_t item);

/* 0 if there is no free item, except perhaps in other executors' caches. */
static inline uintptr_t kloom__pool_get(struct kloom__pool *pool)
{
	struct kloom__task *caller = kloom__current();
	unsigned int executor = kloom__executor_of(caller);
	struct kloom__cache *cache;
	uintptr_t item;

	if (__builtin_expect(executor >= pool->nr_caches, 0))
		return kloom__pool_get_uncached(pool);
	cache = &pool->caches[executor];
	kloom__lock(&cache->lock, caller);
	if (__builtin_expect(!cache->count, 0))
		kloom__cache_refill(cache, pool);
	item = cache->count ? cache->items[--cache->count] : 0;
	kloom__unlock(&cache->lock, caller);
	return item & ~KLOOM__ITEM_MARKS;
}

static inline void kloom__pool_put(struct kloom__pool *pool, uintptr_t item)
{
	struct kloom__task *caller = kloom__current();
	unsigned int executor = kloom__executor_of(caller);
	struct kloom__cache *cache;

	if (__builtin_expect(executor >= pool->nr_caches, 0)) {
		kloom__pool_put_uncached(pool, item);
		return;
	}
	cache = &pool->caches[executor];
	kloom__lock(&cache->lock, caller);
	if (__builtin_expect(cache->count == 2 * KLOOM__BATCH, 0))
		kloom__cache_spill(cache, pool);
	cache->items[cache->count++] = item;
	kloom__unlock(&cache->lock, caller);
}

/* For when no new item can be made. It empties all caches at once, so 0 means that none was free. */
uintptr_t kloom__pool_get_any(struct kloom__pool *pool);

/*
 * For the manager, once in each of its rounds. Empties the caches, makes the old items cold, and
 * makes the recent items old. It works in bounded steps: call it again for as long as it gives true.
 */
bool kloom__pool_age(struct kloom__pool *pool);

/* Whether further rounds would make any item cold, if none is used meanwhile. */
bool kloom__pool_has_surplus(struct kloom__pool *pool);

#endif /* KLOOM_POOL_H */

/* SPDX-License-Identifier: MIT */
/*
 * Free items of one kind, each a word that is not 0. An executor gets and puts them in a cache of its
 * own, and goes to what all share only for a batch. Plain threads go straight there.
 */
#ifndef KLOOM_POOL_H
#define KLOOM_POOL_H

#include "lock.h"

/* A spawn draws on two pools. */
#define KLOOM__BATCH 64

/* It has a lock for the manager, and because a thread may run on after it has lost its executor. */
struct kloom__cache {
	struct kloom__lock lock;
	unsigned int count;
	uintptr_t items[2 * KLOOM__BATCH]; /* the newest is last */
} __attribute__((aligned(KLOOM__LINE_SIZE)));

/* Its user keeps the items that are in no cache, in any way, and does so under the lock. */
struct kloom__pool {
	struct kloom__cache *caches;
	unsigned int nr_caches; /* one for each executor, or none */
	uintptr_t (*take)(struct kloom__pool *pool); /* 0 if there is none */
	void (*give)(struct kloom__pool *pool, uintptr_t item);

	/* Is taken inside the caches' locks, and those in their order. */
	struct kloom__lock lock __attribute__((aligned(KLOOM__LINE_SIZE)));
};

/* Empty ones. NULL for a count of 0, or for want of memory. */
struct kloom__cache *kloom__caches_new(unsigned int count);
void kloom__caches_free(struct kloom__cache *caches, unsigned int count);

/* Under the lock of a cache that is empty, and of one that is full. */
void kloom__cache_refill(struct kloom__cache *cache, struct kloom__pool *pool);
void kloom__cache_spill(struct kloom__cache *cache, struct kloom__pool *pool);

uintptr_t kloom__pool_get_uncached(struct kloom__pool *pool);
void kloom__pool_put_uncached(struct kloom__pool *pool, uintptr_t item);

/* 0 if all that are free lie in the caches of others. */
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
	return item;
}

/* Whether it gave the user any. */
static inline bool kloom__pool_put(struct kloom__pool *pool, uintptr_t item)
{
	struct kloom__task *caller = kloom__current();
	unsigned int executor = kloom__executor_of(caller);
	struct kloom__cache *cache;
	bool full;

	if (__builtin_expect(executor >= pool->nr_caches, 0)) {
		kloom__pool_put_uncached(pool, item);
		return true;
	}
	cache = &pool->caches[executor];
	kloom__lock(&cache->lock, caller);
	full = cache->count == 2 * KLOOM__BATCH;
	if (__builtin_expect(full, 0))
		kloom__cache_spill(cache, pool);
	cache->items[cache->count++] = item;
	kloom__unlock(&cache->lock, caller);
	return full;
}

/* For when no more can be made. It stops all caches at once, so 0 means that none was free. */
uintptr_t kloom__pool_get_any(struct kloom__pool *pool);

/* Gives the user what is in each cache. */
void kloom__pool_flush(struct kloom__pool *pool);

#endif /* KLOOM_POOL_H */

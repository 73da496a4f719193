// SPDX-License-Identifier: MIT
/* Moves items between the executors' caches and a pool's user. */
#include <string.h>
#include <sys/mman.h>

#include "pool.h"

/* Not from malloc(), since the pages of those that are never used should cost nothing. */
struct kloom__cache *kloom__caches_new(unsigned int count)
{
	long address = kloom__syscall(SYS_mmap, NULL, count * sizeof(struct kloom__cache),
				      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return address < 0 ? NULL : (struct kloom__cache *)address;
}

void kloom__caches_free(struct kloom__cache *caches, unsigned int count)
{
	if (caches)
		kloom__syscall(SYS_munmap, caches, count * sizeof(*caches));
}

/* Items leave the cache in the order in which the user gave them. */
void kloom__cache_refill(struct kloom__cache *cache, struct kloom__pool *pool)
{
	uintptr_t *end = cache->items + KLOOM__BATCH, *first = end, item;
	struct kloom__task *caller = kloom__caller();

	kloom__lock(&pool->lock, caller);
	while (first > cache->items && (item = pool->take(pool)))
		*--first = item;
	kloom__unlock(&pool->lock, caller);
	cache->count = end - first;
	memmove(cache->items, first, cache->count * sizeof(*first));
}

/* Under both locks. */
static void give_oldest(struct kloom__cache *cache, struct kloom__pool *pool, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		pool->give(pool, cache->items[i]);
	cache->count -= count;
	memmove(cache->items, cache->items + count, cache->count * sizeof(*cache->items));
}

void kloom__cache_spill(struct kloom__cache *cache, struct kloom__pool *pool)
{
	struct kloom__task *caller = kloom__caller();

	kloom__lock(&pool->lock, caller);
	give_oldest(cache, pool, KLOOM__BATCH);
	kloom__unlock(&pool->lock, caller);
}

uintptr_t kloom__pool_get_uncached(struct kloom__pool *pool)
{
	struct kloom__task *caller = kloom__caller();
	uintptr_t item;

	kloom__lock(&pool->lock, caller);
	item = pool->take(pool);
	kloom__unlock(&pool->lock, caller);
	return item;
}

void kloom__pool_put_uncached(struct kloom__pool *pool, uintptr_t item)
{
	struct kloom__task *caller = kloom__caller();

	kloom__lock(&pool->lock, caller);
	pool->give(pool, item);
	kloom__unlock(&pool->lock, caller);
}

uintptr_t kloom__pool_get_any(struct kloom__pool *pool)
{
	struct kloom__task *caller = kloom__caller();
	uintptr_t item;

	for (unsigned int i = 0; i < pool->nr_caches; i++)
		kloom__lock(&pool->caches[i].lock, caller);
	kloom__lock(&pool->lock, caller);
	for (unsigned int i = 0; i < pool->nr_caches; i++) {
		give_oldest(&pool->caches[i], pool, pool->caches[i].count);
		kloom__unlock(&pool->caches[i].lock, caller);
	}
	item = pool->take(pool);
	kloom__unlock(&pool->lock, caller);
	return item;
}

void kloom__pool_flush(struct kloom__pool *pool)
{
	struct kloom__task *caller = kloom__caller();

	for (unsigned int i = 0; i < pool->nr_caches; i++) {
		struct kloom__cache *cache = &pool->caches[i];

		kloom__lock(&cache->lock, caller);
		kloom__lock(&pool->lock, caller);
		give_oldest(cache, pool, cache->count);
		kloom__unlock(&pool->lock, caller);
		kloom__unlock(&cache->lock, caller);
	}
}

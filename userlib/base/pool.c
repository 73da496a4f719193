// SPDX-License-Identifier: MIT
/* Moves free items between the executors' caches and the pool, and ages those that go unused. */
#include <string.h>
#include <sys/mman.h>

#include "pool.h"

#define AGEING_STEP 1024

/* They are mapped, and not taken from malloc(), so that a cache that is never used costs no page. */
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

static void push(const struct kloom__pool *pool, struct kloom__free_list *list, uintptr_t item)
{
	*pool->ops->link_of(item) = list->first;
	list->first = item;
	list->count++;
}

static uintptr_t pop(const struct kloom__pool *pool, struct kloom__free_list *list)
{
	uintptr_t item = list->first;

	list->first = *pool->ops->link_of(item);
	list->count--;
	return item;
}

/* Needs the pool's lock. Gives the most recently used item with its mark, or 0. */
static inline uintptr_t take(struct kloom__pool *pool)
{
	if (pool->recent.count)
		return pop(pool, &pool->recent);
	if (pool->old.count)
		return pop(pool, &pool->old) | KLOOM__ITEM_OLD;
	return pool->ops->take_cold(pool);
}

/* Needs the pool's lock. The item may have a mark. */
static inline void give(struct kloom__pool *pool, uintptr_t item)
{
	if (item & KLOOM__ITEM_COLD)
		pool->ops->return_cold(pool, item & ~KLOOM__ITEM_MARKS);
	else if (item & KLOOM__ITEM_OLD)
		push(pool, &pool->old, item & ~KLOOM__ITEM_MARKS);
	else
		push(pool, &pool->recent, item);
}

/* The cache is filled backwards, so that items leave it in the order in which they were taken. */
void kloom__cache_refill(struct kloom__cache *cache, struct kloom__pool *pool)
{
	uintptr_t *end = cache->items + KLOOM__BATCH, *first = end, item;
	struct kloom__task *caller = kloom__caller();

	kloom__lock(&pool->lock, caller);
	while (first > cache->items && (item = take(pool)))
		*--first = item;
	kloom__unlock(&pool->lock, caller);
	cache->count = end - first;
	memmove(cache->items, first, cache->count * sizeof(*first));
}

/* Needs the locks of both the cache and the pool. */
static void give_oldest(struct kloom__cache *cache, struct kloom__pool *pool, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		give(pool, cache->items[i]);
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
	item = take(pool);
	kloom__unlock(&pool->lock, caller);
	return item & ~KLOOM__ITEM_MARKS;
}

void kloom__pool_put_uncached(struct kloom__pool *pool, uintptr_t item)
{
	struct kloom__task *caller = kloom__caller();

	kloom__lock(&pool->lock, caller);
	give(pool, item);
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
	item = take(pool);
	kloom__unlock(&pool->lock, caller);
	return item & ~KLOOM__ITEM_MARKS;
}

static void empty_caches(struct kloom__pool *pool)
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

/* False if no old item is left to make cold. The recent items then become old. */
static bool age_one(struct kloom__pool *pool)
{
	struct kloom__task *caller = kloom__caller();
	bool any;

	kloom__lock(&pool->lock, caller);
	any = pool->old.count > pool->nr_kept;
	if (any) {
		pool->ops->make_cold(pool, pop(pool, &pool->old));
	} else {
		while (pool->old.count)
			push(pool, &pool->recent, pop(pool, &pool->old));
		pool->old = pool->recent;
		pool->recent = (struct kloom__free_list){ 0 };
	}
	kloom__unlock(&pool->lock, caller);
	return any;
}

bool kloom__pool_age(struct kloom__pool *pool)
{
	int budget = AGEING_STEP;

	if (!pool->is_ageing)
		empty_caches(pool);
	while (budget && age_one(pool))
		budget--;
	pool->is_ageing = !budget;
	return pool->is_ageing;
}

bool kloom__pool_has_surplus(struct kloom__pool *pool)
{
	struct kloom__task *caller = kloom__caller();
	size_t count;

	kloom__lock(&pool->lock, caller);
	count = pool->recent.count + pool->old.count;
	kloom__unlock(&pool->lock, caller);
	return count > pool->nr_kept;
}

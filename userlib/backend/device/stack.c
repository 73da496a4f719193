// SPDX-License-Identifier: MIT
/*
 * Stacks come in rows, one mapping each. A free stack is warm at first, with its pages still in
 * place. If it stays unused the manager gives those back, which makes it cold, and unmaps rows
 * that are all cold, which gives back their page tables too.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stack.h"
#include "sys.h"
#include "userlib/base/alloc.h"
#include "userlib/base/lock.h"

#define FIRST_ROW_STACKS 16
#define MAX_ROW_STACKS 16384
#define MAX_ROW_BYTES ((size_t)16 << 30)
#define WARM_BYTES_KEPT ((size_t)4 << 20)
#define TRIM_BATCH 1024
#define NR_POOLS 32 /* the default size, then one for each power of two */

struct kloom__row {
	struct kloom__row *next;
	struct pool *pool;
	char *base;
	unsigned int nr_stacks;
	unsigned int nr_cold;
	uint16_t cold[]; /* a stack of their indexes */
};

/* Lies at the top of a warm stack. */
struct warm {
	struct warm *next;
	struct kloom__row *row;
};

struct pool {
	struct kloom__lock lock; /* guards all but size, and the rows */
	size_t size;
	struct warm *warm;
	size_t nr_warm;
	size_t fewest_warm; /* since the last trim: so many have not been needed */
	struct kloom__row *rows;
	size_t nr_stacks;
};

static struct pool pools[NR_POOLS];
static atomic_bool trim_wanted;

static size_t stride(const struct pool *pool)
{
	return KLOOM__GUARD_SIZE + pool->size;
}

void kloom__stacks_init(size_t default_size)
{
	size_t page = sysconf(_SC_PAGESIZE), least = 4 * page;

	memset(pools, 0, sizeof(pools));
	pools[0].size = default_size < least ? least : (default_size + page - 1) & ~(page - 1);
	for (int i = 1; i < NR_POOLS; i++)
		pools[i].size = (size_t)1 << i < least ? least : (size_t)1 << i;
	trim_wanted = false;
}

static struct pool *pool_for(size_t size)
{
	if (!size || size == pools[0].size)
		return pools;
	return &pools[64 - __builtin_clzll((size < pools[1].size ? pools[1].size : size) - 1)];
}

static void row_free(struct kloom__row *row)
{
	kloom__syscall(SYS_munmap, row->base, row->nr_stacks * stride(row->pool));
	free(row);
}

void kloom__stacks_destroy(void)
{
	for (struct pool *pool = pools; pool < pools + NR_POOLS; pool++) {
		while (pool->rows) {
			struct kloom__row *row = pool->rows;

			pool->rows = row->next;
			row_free(row);
		}
	}
}

/* Each row doubles the pool. Under a limit on address space, a smaller one may still fit. */
static struct kloom__row *row_new(struct pool *pool, size_t count)
{
	struct kloom__row *row;
	long base;

	count = count < FIRST_ROW_STACKS ? FIRST_ROW_STACKS : count;
	count = count > MAX_ROW_STACKS ? MAX_ROW_STACKS : count;
	count = count > MAX_ROW_BYTES / stride(pool) ? MAX_ROW_BYTES / stride(pool) : count;
	while ((base = kloom__device_map_stacks(pool->size, KLOOM__GUARD_SIZE,
						count * stride(pool))) < 0)
		if (!(count /= 2))
			return NULL;

	row = kloom__alloc(sizeof(*row) + count * sizeof(row->cold[0]));
	if (!row) {
		kloom__syscall(SYS_munmap, base, count * stride(pool));
		return NULL;
	}
	row->pool = pool;
	row->base = (char *)base;
	row->nr_stacks = row->nr_cold = count;
	for (size_t i = 0; i < count; i++)
		row->cold[i] = count - 1 - i;
	return row;
}

static struct warm *pop_warm(struct pool *pool)
{
	struct warm *warm = pool->warm;

	pool->warm = warm->next;
	if (--pool->nr_warm < pool->fewest_warm)
		pool->fewest_warm = pool->nr_warm;
	return warm;
}

static bool take_stack(struct pool *pool, struct kloom__stack *stack)
{
	if (pool->warm) {
		struct warm *warm = pop_warm(pool);

		*stack = (struct kloom__stack){ (char *)(warm + 1), pool->size, warm->row };
		return true;
	}
	for (struct kloom__row *row = pool->rows; row; row = row->next) {
		if (row->nr_cold) {
			char *top = row->base + (row->cold[--row->nr_cold] + 1) * stride(pool);

			*stack = (struct kloom__stack){ top, pool->size, row };
			return true;
		}
	}
	return false;
}

int kloom__stack_get(struct kloom__stack *stack, size_t size)
{
	struct kloom__task *caller = kloom__caller();
	struct pool *pool = pool_for(size);

	kloom__lock(&pool->lock, caller);
	while (!take_stack(pool, stack)) {
		size_t count = pool->nr_stacks;
		struct kloom__row *row;

		kloom__unlock(&pool->lock, caller);
		row = row_new(pool, count);
		if (!row)
			return -ENOMEM;
		kloom__lock(&pool->lock, caller);
		row->next = pool->rows;
		pool->rows = row;
		pool->nr_stacks += row->nr_stacks;
	}
	kloom__unlock(&pool->lock, caller);
	return 0;
}

static size_t warm_kept(const struct pool *pool)
{
	return WARM_BYTES_KEPT / pool->size;
}

void kloom__stack_put(const struct kloom__stack *stack)
{
	struct warm *warm = (struct warm *)stack->top - 1;
	struct kloom__task *caller = kloom__caller();
	struct pool *pool = stack->row->pool;
	bool too_many;

	warm->row = stack->row;
	kloom__lock(&pool->lock, caller);
	warm->next = pool->warm;
	pool->warm = warm;
	too_many = ++pool->nr_warm > warm_kept(pool);
	kloom__unlock(&pool->lock, caller);

	if (too_many && !trim_wanted && !atomic_exchange(&trim_wanted, true))
		kloom__notify_manager();
}

bool kloom__stacks_need_trim(void)
{
	return trim_wanted;
}

/* Under the lock. True if the whole row is now cold, and no longer in the pool. */
static bool make_cold(struct kloom__row *row, const char *top)
{
	struct pool *pool = row->pool;
	struct kloom__row **link = &pool->rows;

	row->cold[row->nr_cold++] = (top - row->base) / stride(pool) - 1;
	if (row->nr_cold < row->nr_stacks)
		return false;
	while (*link != row)
		link = &(*link)->next;
	*link = row->next;
	pool->nr_stacks -= row->nr_stacks;
	return true;
}

static bool cool_one(struct pool *pool, struct kloom__task *caller)
{
	struct warm *warm = NULL;
	struct kloom__row *row;
	bool row_unused;
	char *top;

	kloom__lock(&pool->lock, caller);
	if (pool->fewest_warm > warm_kept(pool)) {
		pool->fewest_warm--;
		warm = pop_warm(pool);
	}
	kloom__unlock(&pool->lock, caller);
	if (!warm)
		return false;

	row = warm->row;
	top = (char *)(warm + 1);
	kloom__syscall(SYS_madvise, top - pool->size, pool->size, MADV_DONTNEED);
	kloom__lock(&pool->lock, caller);
	row_unused = make_cold(row, top);
	kloom__unlock(&pool->lock, caller);
	if (row_unused)
		row_free(row);
	return true;
}

/* True if there is more to do at once. Otherwise a new period of watching the pools begins. */
bool kloom__stacks_trim(void)
{
	struct kloom__task *caller = kloom__caller();
	int budget = TRIM_BATCH;

	for (struct pool *pool = pools; pool < pools + NR_POOLS; pool++)
		while (cool_one(pool, caller))
			if (!--budget)
				return true;

	trim_wanted = false;
	for (struct pool *pool = pools; pool < pools + NR_POOLS; pool++) {
		kloom__lock(&pool->lock, caller);
		pool->fewest_warm = pool->nr_warm;
		if (pool->nr_warm > warm_kept(pool))
			trim_wanted = true;
		kloom__unlock(&pool->lock, caller);
	}
	return false;
}

// SPDX-License-Identifier: MIT
/*
 * Stacks come in rows, one mapping each. A free stack is warm at first, and in a list. If it stays
 * unused the manager makes it cold, and then gives back the pages of each run of cold stacks. A long
 * run is unmapped, which gives back its page tables too, and leaves a hole in the row for good.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "stack.h"
#include "sys.h"
#include "userlib/base/alloc.h"
#include "userlib/base/bitmap.h"
#include "userlib/base/lock.h"

#define FIRST_ROW_STACKS 16
#define MAX_ROW_STACKS 16384
#define MAX_ROW_BYTES ((size_t)16 << 30)
#define WARM_BYTES_KEPT ((size_t)4 << 20)
#define LEAST_HOLE ((size_t)4 << 20) /* is sure to cover a page table */
#define MAX_PIECES 8192 /* of the 65,530 mappings that a process may have */
#define TRIM_BATCH 1024
#define NR_POOLS 32 /* the default size, then one for each power of two */

struct kloom__row {
	struct kloom__row *next;
	struct pool *pool;
	char *base;
	unsigned int nr_stacks;
	unsigned int nr_cold;
	unsigned int first_cold; /* none before it is */
	unsigned int never_used; /* nor has any after it been */

	/* The manager's own. */
	bool has_cooled;
	uint64_t *cooled; /* have turned cold, and still have their pages */
	uint64_t *gone;

	uint64_t cold[]; /* a bitmap, and then those two */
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
	size_t nr_stacks; /* that are mapped */
};

static struct pool pools[NR_POOLS];
static atomic_bool trim_wanted;
static atomic_int nr_pieces; /* that the rows are in */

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
	nr_pieces = 0;
}

static struct pool *pool_for(size_t size)
{
	if (!size || size == pools[0].size)
		return pools;
	return &pools[64 - __builtin_clzll((size < pools[1].size ? pools[1].size : size) - 1)];
}

static bool unmap(const struct kloom__row *row, unsigned int from, unsigned int to)
{
	size_t each = stride(row->pool);

	return !kloom__syscall(SYS_munmap, row->base + from * each, (to - from) * each);
}

/* What lies in its holes by now is somebody else's. */
static void row_free(struct kloom__row *row)
{
	unsigned int from, to = 0;

	while ((from = kloom__bits_find(row->gone, to, row->nr_stacks, false)) < row->nr_stacks) {
		to = kloom__bits_find(row->gone, from, row->nr_stacks, true);
		unmap(row, from, to);
	}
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
	size_t words;
	long base;

	count = count < FIRST_ROW_STACKS ? FIRST_ROW_STACKS : count;
	count = count > MAX_ROW_STACKS ? MAX_ROW_STACKS : count;
	count = count > MAX_ROW_BYTES / stride(pool) ? MAX_ROW_BYTES / stride(pool) : count;
	while ((base = kloom__device_map_stacks(pool->size, KLOOM__GUARD_SIZE,
						count * stride(pool))) < 0)
		if (!(count /= 2))
			return NULL;

	words = KLOOM__BITMAP_WORDS(count);
	row = kloom__alloc(sizeof(*row) + 3 * words * sizeof(row->cold[0]));
	if (!row) {
		kloom__syscall(SYS_munmap, base, count * stride(pool));
		return NULL;
	}
	*row = (struct kloom__row){
		.pool = pool,
		.base = (char *)base,
		.nr_stacks = count,
		.nr_cold = count,
		.cooled = row->cold + words,
		.gone = row->cold + 2 * words,
	};
	memset(row->cold, 0xff, words * sizeof(row->cold[0]));
	memset(row->cooled, 0, 2 * words * sizeof(row->cold[0]));
	nr_pieces++;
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

/* Under the lock. */
static void set_cold(struct kloom__row *row, unsigned int from, unsigned int to, bool cold)
{
	kloom__bits_put(row->cold, from, to, cold);
	row->nr_cold += cold ? to - from : from - to;
	if (cold && from < row->first_cold)
		row->first_cold = from;
}

/* The lowest, so that those in use lie together. */
static char *take_cold(struct kloom__row *row)
{
	unsigned int index = kloom__bits_find(row->cold, row->first_cold, row->nr_stacks, true);

	set_cold(row, index, index + 1, false);
	row->first_cold = index + 1;
	if (row->never_used <= index)
		row->never_used = index + 1;
	return row->base + (index + 1) * stride(row->pool);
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
			*stack = (struct kloom__stack){ take_cold(row), pool->size, row };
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

static bool cool_one(struct pool *pool, struct kloom__task *caller)
{
	bool any;

	kloom__lock(&pool->lock, caller);
	any = pool->fewest_warm > warm_kept(pool);
	if (any) {
		const struct warm *warm;
		unsigned int end;

		pool->fewest_warm--;
		warm = pop_warm(pool);
		end = ((const char *)(warm + 1) - warm->row->base) / stride(pool);
		set_cold(warm->row, end - 1, end, true);
		kloom__bits_put(warm->row->cooled, end - 1, end, true);
		warm->row->has_cooled = true;
	}
	kloom__unlock(&pool->lock, caller);
	return any;
}

/* How many more pieces the row would be in without this run: -1, 0 or 1. */
static int pieces_added(const struct kloom__row *row, unsigned int from, unsigned int to)
{
	return (from && !kloom__bit(row->gone, from - 1)) +
	       (to < row->nr_stacks && !kloom__bit(row->gone, to)) - 1;
}

struct run {
	unsigned int from, to;
};

/*
 * Under the lock. Takes the next run of cold stacks that has pages out of the row. Those that were
 * never used stay, or the next task would need a new row; unless that piece of it is wholly unused.
 */
static bool take_run(struct kloom__row *row, struct run *run)
{
	do {
		run->from = kloom__bits_find(row->cold, run->to, row->nr_stacks, true);
		run->to = kloom__bits_find(row->cold, run->from, row->nr_stacks, false);
		if (run->from == run->to)
			return false;
	} while (kloom__bits_find(row->cooled, run->from, run->to, true) == run->to);

	if (MIN(run->to, row->never_used) > run->from + TRIM_BATCH) {
		run->to = run->from + TRIM_BATCH;
		kloom__bits_put(row->cooled, run->to, run->to + 1, true);
	} else if (pieces_added(row, run->from, run->to) >= 0) {
		run->to = MIN(run->to, row->never_used);
	}
	kloom__bits_put(row->cooled, run->from, run->to, false);
	set_cold(row, run->from, run->to, false);
	return true;
}

/* True if the run was unmapped. */
static bool give_back(struct kloom__row *row, struct run run)
{
	size_t each = stride(row->pool), size = (run.to - run.from) * each;
	int added = pieces_added(row, run.from, run.to);

	if ((added < 0 || (size >= LEAST_HOLE && nr_pieces < MAX_PIECES)) &&
	    unmap(row, run.from, run.to)) {
		nr_pieces += added;
		kloom__bits_put(row->gone, run.from, run.to, true);
		return true;
	}
	kloom__syscall(SYS_madvise, row->base + run.from * each, size, MADV_DONTNEED);
	return false;
}

/* False once no cold stack of the row has pages. */
static bool give_back_some(struct kloom__row *row, struct kloom__task *caller)
{
	struct pool *pool = row->pool;
	struct run run = { 0 };
	int budget = TRIM_BATCH;

	kloom__lock(&pool->lock, caller);
	while (budget > 0 && take_run(row, &run)) {
		bool gone;

		kloom__unlock(&pool->lock, caller);
		gone = give_back(row, run);
		budget -= run.to - run.from;
		kloom__lock(&pool->lock, caller);
		if (gone)
			pool->nr_stacks -= run.to - run.from;
		else
			set_cold(row, run.from, run.to, true);
	}
	kloom__unlock(&pool->lock, caller);
	return budget <= 0;
}

static void drop_row(struct kloom__row *row, struct kloom__task *caller)
{
	struct kloom__row **link = &row->pool->rows;

	kloom__lock(&row->pool->lock, caller);
	while (*link != row)
		link = &(*link)->next;
	*link = row->next;
	kloom__unlock(&row->pool->lock, caller);
	free(row);
}

/* False if no row has had stacks turn cold. Others only ever add rows, and only at the front. */
static bool thin_out_one_row(struct pool *pool, struct kloom__task *caller)
{
	struct kloom__row *row;

	kloom__lock(&pool->lock, caller);
	row = pool->rows;
	kloom__unlock(&pool->lock, caller);
	while (row && !row->has_cooled)
		row = row->next;
	if (!row)
		return false;

	row->has_cooled = give_back_some(row, caller);
	if (kloom__bits_find(row->gone, 0, row->nr_stacks, false) == row->nr_stacks)
		drop_row(row, caller);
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
	for (struct pool *pool = pools; pool < pools + NR_POOLS; pool++)
		if (thin_out_one_row(pool, caller))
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

// SPDX-License-Identifier: MIT
/*
 * Stacks come in rows, one mapping each. A free stack is in an executor's cache at first, and then
 * warm, in a list. If it stays unused the manager makes it cold, and then gives back the pages of
 * each run of cold stacks. A long run is unmapped, which gives back its page tables too, and leaves
 * a hole in the row for good.
 */
#include <linux/mman.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "stack.h"
#include "sys.h"
#include "userlib/backend/objects.h"
#include "userlib/backend/overflow.h"
#include "userlib/base/alloc.h"
#include "userlib/base/bitmap.h"
#include "userlib/base/pool.h"

#define FIRST_ROW_STACKS 16
#define MAX_ROW_STACKS 16384
#define MAX_ROW_BYTES ((size_t)16 << 30)
#define WARM_BYTES_KEPT ((size_t)4 << 20)
#define LEAST_HOLE ((size_t)4 << 20) /* a hole of this size is sure to free a page table */
#define MAX_PIECES 8192 /* of the 65,530 mappings that a process may have */
#define TRIM_BATCH 1024
#define NR_SIZES 32 /* the default, then one for each power of two */
/* For shared tasks, and then for tasks with their own thread-locals. */
#define NR_POOLS (2 * NR_SIZES)

/* What glibc takes from a pthread's stack, besides the thread-locals. */
#define CONTROL_BLOCK_ROOM ((size_t)8 << 10)

/* An item of a pool is a stack's top. Until it is used, one of these may say what it was. */
#define WAS_COLD 1UL
#define WAS_SURPLUS 2UL /* counted in fewest_warm */
#define TOP_OF(item) ((char *)((item) & ~(WAS_COLD | WAS_SURPLUS)))

struct row {
	struct row *next;
	struct kloom__stacks *pool;
	char *base;
	unsigned int nr_stacks;
	unsigned int nr_cold;
	unsigned int first_cold; /* none before it is */
	unsigned int never_used; /* nor has any after it been */
	uint64_t *cooled; /* have turned cold, and still have their pages */

	/* The manager's own. */
	bool has_cooled;
	uint64_t *gone;

	uint64_t cold[]; /* a bitmap, and then those two */
};

/* Lies at the top of a warm stack. */
struct warm {
	struct warm *next;
};

struct kloom__stacks {
	size_t size, guard;
	struct kloom__pool free; /* its lock guards the rest, and the rows */
	struct warm *warm;
	size_t nr_warm;
	size_t fewest_warm; /* since the last trim: so many have not been needed */
	struct row *rows;
	size_t nr_stacks; /* that are mapped */
};

struct kloom__stacks *kloom__default_stacks[2];

static struct kloom__stacks pools[NR_POOLS];
static atomic_bool trim_wanted;
static atomic_int nr_pieces; /* that the rows are in */

static size_t stride(const struct kloom__stacks *pool)
{
	return pool->guard + pool->size;
}

struct kloom__stacks *kloom__stacks_for(size_t size, bool has_own_tls)
{
	struct kloom__stacks *first = kloom__default_stacks[has_own_tls];

	if (!size || size == pools[0].size)
		return first;
	return &first[64 - __builtin_clzll(MAX(size, pools[1].size) - 1)];
}

static bool unmap(const struct row *row, unsigned int from, unsigned int to)
{
	size_t each = stride(row->pool);

	return !kloom__syscall(SYS_munmap, row->base + from * each, (to - from) * each);
}

/* The row's holes are skipped, since other mappings may lie there by now. */
static void row_free(struct row *row)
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
	for (struct kloom__stacks *pool = pools; pool < pools + NR_POOLS; pool++) {
		while (pool->rows) {
			struct row *row = pool->rows;

			pool->rows = row->next;
			row_free(row);
		}
	}
	kloom__caches_free(pools->free.caches, NR_POOLS * pools->free.nr_caches);
}

/* Each new row doubles the pool. Under a limit on address space, a smaller row may still fit. */
static struct row *row_new(struct kloom__stacks *pool, size_t count)
{
	struct row *row;
	size_t words;
	long base;

	count = count < FIRST_ROW_STACKS ? FIRST_ROW_STACKS : count;
	count = count > MAX_ROW_STACKS ? MAX_ROW_STACKS : count;
	count = count > MAX_ROW_BYTES / stride(pool) ? MAX_ROW_BYTES / stride(pool) : count;
	while ((base = kloom__device_map_stacks(pool->size, pool->guard, count * stride(pool))) < 0)
		if (!(count /= 2))
			return NULL;

	words = KLOOM__BITMAP_WORDS(count);
	row = kloom__alloc(sizeof(*row) + 3 * words * sizeof(row->cold[0]));
	if (!row) {
		kloom__syscall(SYS_munmap, base, count * stride(pool));
		return NULL;
	}
	*row = (struct row){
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

static struct warm *pop_warm(struct kloom__stacks *pool)
{
	struct warm *warm = pool->warm;

	pool->warm = warm->next;
	if (--pool->nr_warm < pool->fewest_warm)
		pool->fewest_warm = pool->nr_warm;
	return warm;
}

/* Under the lock. */
static void set_cold(struct row *row, unsigned int from, unsigned int to, bool cold)
{
	kloom__bits_put(row->cold, from, to, cold);
	row->nr_cold += cold ? to - from : from - to;
	if (cold && from < row->first_cold)
		row->first_cold = from;
}

/* Takes the lowest cold stack, so that the stacks in use lie together. */
static uintptr_t take_cold(struct row *row)
{
	unsigned int index = kloom__bits_find(row->cold, row->first_cold, row->nr_stacks, true);
	/* The manager will not find this one now, so if it has pages it must come back as warm. */
	uintptr_t mark = kloom__bit(row->cooled, index) ? WAS_SURPLUS : WAS_COLD;

	kloom__bits_put(row->cooled, index, index + 1, false);
	set_cold(row, index, index + 1, false);
	row->first_cold = index + 1;
	if (row->never_used <= index)
		row->never_used = index + 1;
	return (uintptr_t)(row->base + (index + 1) * stride(row->pool)) | mark;
}

static uintptr_t take_stack(struct kloom__pool *free)
{
	struct kloom__stacks *pool = kloom__container(free, struct kloom__stacks, free);

	if (pool->warm) {
		uintptr_t mark = pool->nr_warm == pool->fewest_warm ? WAS_SURPLUS : 0;

		return (uintptr_t)(pop_warm(pool) + 1) | mark;
	}
	for (struct row *row = pool->rows; row; row = row->next)
		if (row->nr_cold)
			return take_cold(row);
	return 0;
}

/*
 * Gives the stack's index in the row too. A newer row may lie in a hole of an older row, so the
 * newest is tried first.
 */
static struct row *row_of(const struct kloom__stacks *pool, const char *top, unsigned int *index)
{
	struct row *row = pool->rows;

	while (top <= row->base || top > row->base + row->nr_stacks * stride(pool))
		row = row->next;
	*index = (top - row->base) / stride(pool) - 1;
	return row;
}

/* To have lain in a cache is not to have been needed. */
static void give_stack(struct kloom__pool *free, uintptr_t item)
{
	struct kloom__stacks *pool = kloom__container(free, struct kloom__stacks, free);

	if (item & WAS_COLD) {
		unsigned int index;
		struct row *row = row_of(pool, TOP_OF(item), &index);

		set_cold(row, index, index + 1, true);
	} else {
		struct warm *warm = (struct warm *)TOP_OF(item) - 1;

		warm->next = pool->warm;
		pool->warm = warm;
		pool->nr_warm++;
		pool->fewest_warm += !!(item & WAS_SURPLUS);
	}
}

void kloom__stacks_init(size_t default_size)
{
	unsigned int executors = kloom__count_executors();
	struct kloom__cache *caches = kloom__caches_new(NR_POOLS * executors);
	size_t page = sysconf(_SC_PAGESIZE), least = 4 * page;

	kloom__tls_room = roundup(kloom__objects_tls_size() + CONTROL_BLOCK_ROOM, page);
	for (size_t i = 0; i < NR_POOLS; i++) {
		size_t size = MAX(least, i % NR_SIZES ? (size_t)1 << i % NR_SIZES :
							roundup(default_size, page));
		bool is_shared = i < NR_SIZES;

		pools[i] = (struct kloom__stacks){
			.size = is_shared ? size :
					    MAX(size + kloom__tls_room, (size_t)PTHREAD_STACK_MIN),
			.guard = is_shared ? KLOOM__SMALL_GUARD_SIZE : KLOOM__GUARD_SIZE,
			.free.caches = caches ? caches + i * executors : NULL,
			.free.nr_caches = caches ? executors : 0,
			.free.take = take_stack,
			.free.give = give_stack,
		};
	}
	kloom__default_stacks[false] = pools;
	kloom__default_stacks[true] = pools + NR_SIZES;
	trim_wanted = false;
	nr_pieces = 0;
}

static bool add_row(struct kloom__stacks *pool)
{
	struct kloom__task *caller = kloom__caller();
	struct row *row;
	size_t count;

	kloom__lock(&pool->free.lock, caller);
	count = pool->nr_stacks;
	kloom__unlock(&pool->free.lock, caller);
	row = row_new(pool, count);
	if (!row)
		return false;
	kloom__lock(&pool->free.lock, caller);
	row->next = pool->rows;
	pool->rows = row;
	pool->nr_stacks += row->nr_stacks;
	kloom__unlock(&pool->free.lock, caller);
	return true;
}

/* 0 for want of memory. */
static __attribute__((noinline)) uintptr_t grow_and_get(struct kloom__stacks *pool)
{
	while (add_row(pool)) {
		uintptr_t item = kloom__pool_get(&pool->free);

		if (item)
			return item;
	}
	return kloom__pool_get_any(&pool->free);
}

int kloom__stack_get(struct kloom__stack *stack, size_t size, bool has_own_tls)
{
	struct kloom__stacks *pool = kloom__stacks_for(size, has_own_tls);
	uintptr_t item = kloom__pool_get(&pool->free) ?: grow_and_get(pool);

	*stack = (struct kloom__stack){ TOP_OF(item), pool->size, pool };
	return item ? 0 : -ENOMEM;
}

static size_t warm_kept(const struct kloom__stacks *pool)
{
	return WARM_BYTES_KEPT / pool->size;
}

static __attribute__((noinline)) void want_trim_if_too_many(struct kloom__stacks *pool)
{
	struct kloom__task *caller = kloom__caller();
	bool too_many;

	if (trim_wanted)
		return;
	kloom__lock(&pool->free.lock, caller);
	too_many = pool->nr_warm > warm_kept(pool);
	kloom__unlock(&pool->free.lock, caller);
	if (too_many && !atomic_exchange(&trim_wanted, true))
		kloom__notify_manager();
}

void kloom__stack_put(const struct kloom__stack *stack)
{
	struct kloom__stacks *pool = stack->pool;

	if (kloom__pool_put(&pool->free, (uintptr_t)stack->top))
		want_trim_if_too_many(pool);
}

static struct row *first_row(struct kloom__stacks *pool, struct kloom__task *caller)
{
	struct row *row;

	kloom__lock(&pool->free.lock, caller);
	row = pool->rows;
	kloom__unlock(&pool->free.lock, caller);
	return row;
}

void kloom__stacks_collect(void)
{
	for (struct kloom__stacks *pool = pools; pool < pools + NR_POOLS; pool++) {
		if (first_row(pool, kloom__caller())) {
			kloom__pool_flush(&pool->free);
			want_trim_if_too_many(pool);
		}
	}
}

bool kloom__stacks_need_trim(void)
{
	return trim_wanted;
}

static bool cool_one(struct kloom__stacks *pool, struct kloom__task *caller)
{
	bool any;

	kloom__lock(&pool->free.lock, caller);
	any = pool->fewest_warm > warm_kept(pool);
	if (any) {
		unsigned int index;
		struct row *row;

		pool->fewest_warm--;
		row = row_of(pool, (char *)(pop_warm(pool) + 1), &index);
		set_cold(row, index, index + 1, true);
		kloom__bits_put(row->cooled, index, index + 1, true);
		row->has_cooled = true;
	}
	kloom__unlock(&pool->free.lock, caller);
	return any;
}

/* How the number of the row's pieces changes if this run is unmapped: by -1, 0 or 1. */
static int pieces_added(const struct row *row, unsigned int from, unsigned int to)
{
	return (from && !kloom__bit(row->gone, from - 1)) +
	       (to < row->nr_stacks && !kloom__bit(row->gone, to)) - 1;
}

struct run {
	unsigned int from, to;
};

/*
 * Needs the lock. Finds the next run of cold stacks of which some still have pages, and takes it
 * out of the row so that no spawn uses it. Stacks that were never used are left in the row, or the
 * next task would need a new row. But they go too if the run is a whole piece of the row.
 */
static bool take_run(struct row *row, struct run *run)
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

/* Gives back the run's pages. True if the run was unmapped for that. */
static bool give_back(struct row *row, struct run run)
{
	size_t each = stride(row->pool), size = (run.to - run.from) * each;
	int added = pieces_added(row, run.from, run.to);

	if ((added < 0 || (size >= LEAST_HOLE && nr_pieces < MAX_PIECES)) &&
	    unmap(row, run.from, run.to)) {
		nr_pieces += added;
		kloom__bits_put(row->gone, run.from, run.to, true);
		return true;
	}
	/* MADV_DONTNEED would stop at the first page that a task had left locked. */
	kloom__syscall(SYS_madvise, row->base + run.from * each, size, MADV_DONTNEED_LOCKED);
	return false;
}

/* Gives back a bounded number of the row's cold stacks. False once none of them has pages. */
static bool give_back_some(struct row *row, struct kloom__task *caller)
{
	struct kloom__stacks *pool = row->pool;
	struct run run = { 0 };
	int budget = TRIM_BATCH;

	kloom__lock(&pool->free.lock, caller);
	while (budget > 0 && take_run(row, &run)) {
		bool gone;

		kloom__unlock(&pool->free.lock, caller);
		gone = give_back(row, run);
		budget -= run.to - run.from;
		kloom__lock(&pool->free.lock, caller);
		if (gone)
			pool->nr_stacks -= run.to - run.from;
		else
			set_cold(row, run.from, run.to, true);
	}
	kloom__unlock(&pool->free.lock, caller);
	return budget <= 0;
}

static void drop_row(struct row *row, struct kloom__task *caller)
{
	struct row **link = &row->pool->rows;

	kloom__lock(&row->pool->free.lock, caller);
	while (*link != row)
		link = &(*link)->next;
	*link = row->next;
	kloom__unlock(&row->pool->free.lock, caller);
	free(row);
}

/* False if no row has had stacks turn cold. Others only ever add rows, and only at the front. */
static bool thin_out_one_row(struct kloom__stacks *pool, struct kloom__task *caller)
{
	struct row *row = first_row(pool, caller);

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

	kloom__stacks_collect();
	for (struct kloom__stacks *pool = pools; pool < pools + NR_POOLS; pool++)
		while (cool_one(pool, caller))
			if (!--budget)
				return true;
	for (struct kloom__stacks *pool = pools; pool < pools + NR_POOLS; pool++)
		if (thin_out_one_row(pool, caller))
			return true;

	trim_wanted = false;
	for (struct kloom__stacks *pool = pools; pool < pools + NR_POOLS; pool++) {
		kloom__lock(&pool->free.lock, caller);
		pool->fewest_warm = pool->nr_warm;
		if (pool->nr_warm > warm_kept(pool))
			trim_wanted = true;
		kloom__unlock(&pool->free.lock, caller);
	}
	return false;
}

// SPDX-License-Identifier: MIT
/*
 * Stacks come in rows, each of which is one mapping of the device. Free stacks age in a pool for
 * each size, and the manager gives back the pages of each run of adjacent cold stacks. It unmaps a
 * long run, which gives back the page tables too, and leaves a hole in the row for good.
 */
#include <linux/mman.h>
#include <malloc.h>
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
#define BYTES_KEPT ((size_t)4 << 20) /* of the free stacks of each size */
#define LEAST_HOLE ((size_t)4 << 20) /* a hole of this size is sure to free a page table */
#define MAX_PIECES 8192 /* of the 65,530 mappings that a process may have */
#define TRIM_BATCH 1024
#define NR_SIZES 32 /* the default, then one for each power of two */
/* For shared tasks, and then for tasks with their own thread-locals. */
#define NR_POOLS (2 * NR_SIZES)

/* What glibc takes from a pthread's stack, besides the thread-locals. */
#define CONTROL_BLOCK_ROOM ((size_t)8 << 10)

struct row {
	struct row *next;
	struct kloom__stacks *pool;
	char *base;
	unsigned int nr_stacks;
	unsigned int nr_cold;
	unsigned int first_cold; /* no lower stack is cold */
	unsigned int never_used; /* this stack and all above it have never left the row */
	uint64_t *dirty; /* a bitmap of the cold stacks that still have their pages */

	/* Only the manager uses these two. */
	bool has_dirty;
	uint64_t *gone; /* a bitmap of the stacks that have been unmapped */

	uint64_t cold[]; /* a bitmap of the cold stacks, followed by the other two bitmaps */
};

/* The stacks of one size. */
struct kloom__stacks {
	size_t size, guard;
	struct kloom__pool free; /* of the stacks' tops; its lock guards the rest, and the rows */
	struct row *rows;
	size_t nr_stacks; /* that are mapped */
};

struct kloom__stacks *kloom__default_stacks[2];

static struct kloom__stacks pools[NR_POOLS];
static atomic_int nr_pieces; /* the mappings into which holes have split the rows */

/* How far the manager has come with its present trim. */
static struct trim {
	unsigned int pool; /* an index in pools */
	bool is_aged; /* that pool has been aged */
	bool gave_back;
} trim;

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
		.dirty = row->cold + words,
		.gone = row->cold + 2 * words,
	};
	memset(row->cold, 0xff, words * sizeof(row->cold[0]));
	memset(row->dirty, 0, 2 * words * sizeof(row->cold[0]));
	nr_pieces++;
	return row;
}

/* Needs the pool's lock. */
static void set_cold(struct row *row, unsigned int from, unsigned int to, bool cold)
{
	kloom__bits_put(row->cold, from, to, cold);
	row->nr_cold += cold ? to - from : from - to;
	if (cold && from < row->first_cold)
		row->first_cold = from;
}

static struct kloom__stacks *stacks_of(struct kloom__pool *free)
{
	return kloom__container(free, struct kloom__stacks, free);
}

static uintptr_t *link_of(uintptr_t top)
{
	return (uintptr_t *)top - 1;
}

/* Takes the lowest cold stack of a row, so that the stacks in use lie together. */
static uintptr_t take_cold(struct kloom__pool *free)
{
	struct row *row = stacks_of(free)->rows;
	unsigned int index;
	uintptr_t mark;

	while (row && !row->nr_cold)
		row = row->next;
	if (!row)
		return 0;
	index = kloom__bits_find(row->cold, row->first_cold, row->nr_stacks, true);
	mark = kloom__bit(row->dirty, index) ? KLOOM__ITEM_OLD : KLOOM__ITEM_COLD;
	kloom__bits_put(row->dirty, index, index + 1, false);
	set_cold(row, index, index + 1, false);
	row->first_cold = index + 1;
	if (row->never_used <= index)
		row->never_used = index + 1;
	return (uintptr_t)(row->base + (index + 1) * stride(row->pool)) | mark;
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

static void return_cold(struct kloom__pool *free, uintptr_t top)
{
	unsigned int index;
	struct row *row = row_of(stacks_of(free), (char *)top, &index);

	set_cold(row, index, index + 1, true);
}

/* The pages are given back later, for many adjacent stacks in one system call. */
static void make_cold(struct kloom__pool *free, uintptr_t top)
{
	unsigned int index;
	struct row *row = row_of(stacks_of(free), (char *)top, &index);

	set_cold(row, index, index + 1, true);
	kloom__bits_put(row->dirty, index, index + 1, true);
	row->has_dirty = true;
}

static const struct kloom__pool_ops pool_ops = {
	.link_of = link_of,
	.take_cold = take_cold,
	.return_cold = return_cold,
	.make_cold = make_cold,
};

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
			.free.ops = &pool_ops,
		};
		pools[i].free.nr_kept = BYTES_KEPT / pools[i].size;
	}
	kloom__default_stacks[false] = pools;
	kloom__default_stacks[true] = pools + NR_SIZES;
	trim = (struct trim){ 0 };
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

	*stack = (struct kloom__stack){ (char *)item, pool->size, pool };
	return item ? 0 : -ENOMEM;
}

void kloom__stack_put(const struct kloom__stack *stack)
{
	kloom__pool_put(&stack->pool->free, (uintptr_t)stack->top);
}

static struct row *first_row(struct kloom__stacks *pool, struct kloom__task *caller)
{
	struct row *row;

	kloom__lock(&pool->free.lock, caller);
	row = pool->rows;
	kloom__unlock(&pool->free.lock, caller);
	return row;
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
	} while (kloom__bits_find(row->dirty, run->from, run->to, true) == run->to);

	if (MIN(run->to, row->never_used) > run->from + TRIM_BATCH) {
		run->to = run->from + TRIM_BATCH;
		kloom__bits_put(row->dirty, run->to, run->to + 1, true);
	} else if (pieces_added(row, run->from, run->to) >= 0) {
		run->to = MIN(run->to, row->never_used);
	}
	kloom__bits_put(row->dirty, run->from, run->to, false);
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

/*
 * False if no row has a dirty stack. The walk needs no lock, since other threads only add rows, and
 * only at the front.
 */
static bool thin_out_one_row(struct kloom__stacks *pool, struct kloom__task *caller)
{
	struct row *row = first_row(pool, caller);

	while (row && !row->has_dirty)
		row = row->next;
	if (!row)
		return false;

	row->has_dirty = give_back_some(row, caller);
	if (kloom__bits_find(row->gone, 0, row->nr_stacks, false) == row->nr_stacks)
		drop_row(row, caller);
	return true;
}

bool kloom__stacks_trim(void)
{
	struct kloom__task *caller = kloom__caller();

	for (; trim.pool < NR_POOLS; trim.pool++, trim.is_aged = false) {
		struct kloom__stacks *pool = &pools[trim.pool];

		/* Most sizes are never used, and their caches should stay untouched. */
		if (!first_row(pool, caller))
			continue;
		if (!trim.is_aged && kloom__pool_age(&pool->free))
			return true;
		trim.is_aged = true;
		if (thin_out_one_row(pool, caller)) {
			trim.gave_back = true;
			return true;
		}
	}
	/* glibc has freed a block for each pthread, but by itself gives back only the top of its heap. */
	if (trim.gave_back)
		malloc_trim(0);
	trim = (struct trim){ 0 };
	return false;
}

bool kloom__stacks_need_trim(void)
{
	for (struct kloom__stacks *pool = pools; pool < pools + NR_POOLS; pool++)
		if (kloom__pool_has_surplus(&pool->free))
			return true;
	return false;
}

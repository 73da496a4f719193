// SPDX-License-Identifier: MIT
/*
 * The table of task records, which grows by blocks. Free records age in a pool, and a page on which
 * all records have turned cold is given back. That page then reads as zeros, which no id matches, so
 * a stale id can still be checked.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "slot.h"
#include "userlib/base/bitmap.h"
#include "userlib/base/pool.h"

#define BLOCK_SLOTS 4096U
#define BLOCK_BYTES (BLOCK_SLOTS * sizeof(struct kloom__task))
#define NR_BLOCKS ((KLOOM__SLOT_MASK + 1) / BLOCK_SLOTS)

/* The top bit of an id stays clear, for KLOOM__WAKEE_FUTEX. */
#define NR_LEASES ((1ULL << 63) / KLOOM__LEASE)

static struct kloom__task *_Atomic blocks[NR_BLOCKS];

/* Debuggers find the tasks by this name. It is exported so that strip(1) leaves it. */
KLOOM_API const struct kloom__directory kloom__directory = {
	.blocks = blocks,
	.nr_blocks = NR_BLOCKS,
	.records_per_block = BLOCK_SLOTS,
	.record_size = sizeof(struct kloom__task),
};

static struct {
	_Atomic uint64_t first_generation; /* for a record that reads as zeros */
	struct kloom__pool pool; /* of slots; its lock guards the next three */
	uint32_t first_cold; /* no lower slot is cold */
	uint32_t never_used; /* the first slot that has never left the table */
	uint32_t limit;
	bool has_zeroed; /* a page was given back in this trim; only the manager uses this */
	_Atomic uint64_t leases; /* goes on from one run to the next, so old handles stay stale */
} slots;

/* A bit for each slot, under the pool's lock. Only the part for used slots is ever touched. */
static uint64_t cold[KLOOM__BITMAP_WORDS(KLOOM__SLOT_MASK + 1)];

struct kloom__task *kloom__task_find(kloom_task_t id)
{
	uint32_t slot = id & KLOOM__SLOT_MASK;
	struct kloom__task *block = blocks[slot / BLOCK_SLOTS];

	return block && slot && id != slot ? &block[slot % BLOCK_SLOTS] : NULL;
}

static int provide_block(unsigned int index)
{
	struct kloom__task *none = NULL;
	long address;

	if (blocks[index])
		return 0;
	address = kloom__syscall(SYS_mmap, NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (address < 0)
		return -ENOMEM;
	/*
	 * Otherwise the kernel would fill in the pages that were given back, to make a huge page.
	 */
	kloom__syscall(SYS_madvise, address, BLOCK_BYTES, MADV_NOHUGEPAGE);
	if (!atomic_compare_exchange_strong(&blocks[index], &none, (void *)address))
		kloom__syscall(SYS_munmap, address, BLOCK_BYTES);
	return 0;
}

static struct kloom__task *record_in(uint32_t slot)
{
	return &blocks[slot / BLOCK_SLOTS][slot % BLOCK_SLOTS];
}

static uintptr_t *link_of(uintptr_t slot)
{
	return &record_in(slot)->next_free;
}

/*
 * Takes the lowest slot, so that records in use lie together, here and in the back end. 0 if there
 * is none.
 */
static uintptr_t take_cold_or_new(struct kloom__pool *pool)
{
	uint32_t slot = kloom__bits_find(cold, slots.first_cold, slots.never_used, true);

	(void)pool;
	if (slot < slots.never_used)
		kloom__bits_put(cold, slot, slot + 1, false);
	else if (slot < slots.limit && blocks[slot / BLOCK_SLOTS])
		slots.never_used++;
	else
		return 0;
	slots.first_cold = slot + 1;
	return slot | KLOOM__ITEM_COLD;
}

uint64_t kloom__generations_lease(void)
{
	return slots.leases++ % NR_LEASES * KLOOM__LEASE + KLOOM__GENERATION;
}

/* Needs the pool's lock. */
static void set_cold(uint32_t from, uint32_t to)
{
	kloom__bits_put(cold, from, to, true);
	slots.first_cold = MIN(slots.first_cold, from);
}

static bool is_on_page(const void *address, const char *page, size_t page_size)
{
	return (size_t)((const char *)address - page) < page_size;
}

/*
 * A caller with a stale id may hold a free record's lock, which must not turn to zero under it. So
 * this first takes every lock that lies on the page. Zeroing the page releases them.
 */
static void zero_page(char *page, size_t page_size, uint32_t from, uint32_t to)
{
	struct kloom__task *caller = kloom__caller();
	bool zeroed;

	for (uint32_t slot = from; slot < to; slot++)
		if (is_on_page(&record_in(slot)->lock, page, page_size))
			kloom__lock(&record_in(slot)->lock, caller);
	zeroed = !kloom__syscall(SYS_madvise, page, page_size, MADV_DONTNEED);
	for (uint32_t slot = from; slot < to; slot++) {
		if (!is_on_page(&record_in(slot)->lock, page, page_size))
			continue;
		if (zeroed)
			kloom__allow_preemption(caller);
		else
			kloom__unlock(&record_in(slot)->lock, caller);
	}
}

/*
 * Gives the page back if all records on it are cold. Needs the pool's lock, and may drop it
 * meanwhile. The page is named by its offset in a block.
 */
static void give_back_if_cold(uint32_t block, size_t offset, size_t page_size)
{
	uint32_t from = block * BLOCK_SLOTS + offset / sizeof(struct kloom__task);
	uint32_t to = block * BLOCK_SLOTS +
		      MIN(howmany(offset + page_size, sizeof(struct kloom__task)), BLOCK_SLOTS);
	struct kloom__task *caller = kloom__caller();

	if (kloom__bits_find(cold, from, to, false) < to)
		return;
	/*
	 * These records are about to forget their generations, so they need a range that none has
	 * had. One lease serves a whole trim, since a record that is used again cannot turn cold
	 * before the next.
	 */
	if (!slots.has_zeroed)
		slots.first_generation = kloom__generations_lease();
	slots.has_zeroed = true;
	kloom__bits_put(cold, from, to, false);
	kloom__unlock(&slots.pool.lock, caller);
	zero_page((char *)blocks[block] + offset, page_size, from, to);
	kloom__lock(&slots.pool.lock, caller);
	set_cold(from, to);
}

static void return_cold(struct kloom__pool *pool, uintptr_t slot)
{
	(void)pool;
	set_cold(slot, slot + 1);
}

/* A record may lie across two pages. */
static void make_cold(struct kloom__pool *pool, uintptr_t slot)
{
	size_t start = slot % BLOCK_SLOTS * sizeof(struct kloom__task), page_size = getpagesize();

	(void)pool;
	set_cold(slot, slot + 1);
	for (size_t offset = start - start % page_size; offset < start + sizeof(struct kloom__task);
	     offset += page_size)
		give_back_if_cold(slot / BLOCK_SLOTS, offset, page_size);
}

static const struct kloom__pool_ops pool_ops = {
	.link_of = link_of,
	.take_cold = take_cold_or_new,
	.return_cold = return_cold,
	.make_cold = make_cold,
};

void kloom__slots_init(uint32_t nr_slots, unsigned int executors)
{
	struct kloom__cache *caches = kloom__caches_new(executors);

	/* In the child of a plain thread's fork, the parent's blocks are still listed. */
	for (unsigned int i = 0; i < NR_BLOCKS && blocks[i]; i++)
		blocks[i] = NULL;
	slots.pool = (struct kloom__pool){
		.caches = caches,
		.nr_caches = caches ? executors : 0,
		.ops = &pool_ops,
	};
	memset(cold, 0, KLOOM__BITMAP_WORDS(slots.never_used) * sizeof(*cold));
	slots.first_cold = slots.never_used = 1;
	slots.limit = nr_slots;
	slots.has_zeroed = false;
	slots.first_generation = kloom__generations_lease();
}

void kloom__slots_destroy(void)
{
	for (unsigned int i = 0; i < NR_BLOCKS && blocks[i]; i++)
		kloom__syscall(SYS_munmap, atomic_exchange(&blocks[i], NULL), BLOCK_BYTES);
	kloom__caches_free(slots.pool.caches, slots.pool.nr_caches);
}

/* Gives a slot, or an error. */
static __attribute__((noinline)) int grow_and_get(void)
{
	struct kloom__task *caller = kloom__caller();
	int slot = 0;

	while (!slot) {
		uint32_t next;
		int error;

		kloom__lock(&slots.pool.lock, caller);
		next = slots.never_used;
		kloom__unlock(&slots.pool.lock, caller);
		error = next == slots.limit ? -EAGAIN : provide_block(next / BLOCK_SLOTS);
		slot = error ? (int)kloom__pool_get_any(&slots.pool) ?: error :
			       (int)kloom__pool_get(&slots.pool);
	}
	return slot;
}

int kloom__slot_get(struct kloom__task **got)
{
	int slot = (int)kloom__pool_get(&slots.pool) ?: grow_and_get();
	struct kloom__task *task;

	if (slot < 0)
		return slot;
	*got = task = record_in(slot);
	/*
	 * Write before reading. A read would map the zero page, and the write would then fault
	 * again and flush the TLBs of other CPUs.
	 */
	task->waits_on = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	if (task->id)
		kloom__slot_renew(task);
	else
		task->id = slots.first_generation | slot;
	return 0;
}

void kloom__slot_free(struct kloom__task *task)
{
	kloom__pool_put(&slots.pool, task->id & KLOOM__SLOT_MASK);
}

bool kloom__slots_trim(void)
{
	if (kloom__pool_age(&slots.pool))
		return true;
	slots.has_zeroed = false;
	return false;
}

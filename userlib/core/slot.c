// SPDX-License-Identifier: MIT
/*
 * The table of task records, which grows by blocks. A free record is warm at first, and in a list.
 * If it stays unused it turns cold, and a page that holds only cold ones is given back. That page
 * then reads as zeros, which no id matches, so a stale id can still be checked.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "slot.h"
#include "userlib/base/bitmap.h"
#include "userlib/base/lock.h"

#define BLOCK_SLOTS 4096U
#define BLOCK_BYTES (BLOCK_SLOTS * sizeof(struct kloom__task))
#define TRIM_BATCH 1024
#define NR_BLOCKS ((KLOOM__SLOT_MASK + 1) / BLOCK_SLOTS)

/* The top bit of an id is left for wait.h. */
#define MAX_GENERATION ((1ULL << (63 - KLOOM__SLOT_BITS)) - 1)

static struct kloom__task *_Atomic blocks[NR_BLOCKS];

/* Debuggers find the tasks by this name, so it is exported, and outlasts strip(1). */
KLOOM_API const struct kloom__directory kloom__directory = {
	.blocks = blocks,
	.nr_blocks = NR_BLOCKS,
	.records_per_block = BLOCK_SLOTS,
	.record_size = sizeof(struct kloom__task),
};

static struct {
	struct kloom__lock lock;
	struct kloom__task *warm; /* freed since the last trim */
	struct kloom__task *cooling; /* freed before it */
	uint32_t first_cold; /* none before it is */
	uint32_t never_used;
	uint32_t limit;
	uint64_t generation; /* goes on from one run to the next, so old handles stay stale */
} slots;

/* Under the lock too. Only the pages for slots that have been used are ever touched. */
static uint64_t cold[KLOOM__BITMAP_WORDS(KLOOM__SLOT_MASK + 1)];

void kloom__slots_init(uint32_t nr_slots)
{
	/* The child of a plain thread's fork has its parent's. */
	for (unsigned int i = 0; i < NR_BLOCKS && blocks[i]; i++)
		blocks[i] = NULL;
	atomic_init(&slots.lock.held, 0);
	memset(cold, 0, KLOOM__BITMAP_WORDS(slots.never_used) * sizeof(*cold));
	slots.warm = slots.cooling = NULL;
	slots.first_cold = slots.never_used = 1;
	slots.limit = nr_slots;
}

void kloom__slots_destroy(void)
{
	for (unsigned int i = 0; i < NR_BLOCKS && blocks[i]; i++)
		kloom__syscall(SYS_munmap, atomic_exchange(&blocks[i], NULL), BLOCK_BYTES);
}

struct kloom__task *kloom__task_find(kloom_task_t id)
{
	uint32_t slot = id & KLOOM__SLOT_MASK;
	struct kloom__task *block = blocks[slot / BLOCK_SLOTS];

	return block && slot && id != slot ? &block[slot % BLOCK_SLOTS] : NULL;
}

static int add_block(unsigned int index)
{
	long address = kloom__syscall(SYS_mmap, NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct kloom__task *none = NULL;

	if (address < 0)
		return -ENOMEM;
	/* Or the kernel would fill the pages that were given back in again, to make a huge one. */
	kloom__syscall(SYS_madvise, address, BLOCK_BYTES, MADV_NOHUGEPAGE);
	if (!atomic_compare_exchange_strong(&blocks[index], &none, (void *)address))
		kloom__syscall(SYS_munmap, address, BLOCK_BYTES);
	return 0;
}

static struct kloom__task *record_in(uint32_t slot)
{
	return kloom__task_find(~KLOOM__SLOT_MASK | slot);
}

static struct kloom__task *pop(struct kloom__task **list)
{
	struct kloom__task *task = *list;

	*list = task->next_free;
	return task;
}

/* The lowest, so that records in use lie together, here and in the back end. 0 if there is none. */
static uint32_t take_cold_or_new(void)
{
	uint32_t slot = kloom__bits_find(cold, slots.first_cold, slots.never_used, true);

	if (slot < slots.never_used)
		kloom__bits_put(cold, slot, slot + 1, false);
	else if (slot < slots.limit && record_in(slot))
		slots.never_used++;
	else
		return 0;
	slots.first_cold = slot + 1;
	return slot;
}

static struct kloom__task *take_slot(void)
{
	struct kloom__task *task;
	uint64_t slot;

	if (slots.warm || slots.cooling) {
		task = pop(slots.warm ? &slots.warm : &slots.cooling);
		slot = task->id & KLOOM__SLOT_MASK;
	} else {
		slot = take_cold_or_new();
		if (!slot)
			return NULL;
		task = record_in(slot);
	}
	slots.generation = slots.generation == MAX_GENERATION ? 1 : slots.generation + 1;
	task->id = slots.generation << KLOOM__SLOT_BITS | slot;
	return task;
}

int kloom__slot_get(struct kloom__task **task)
{
	struct kloom__task *caller = kloom__caller();

	for (;;) {
		uint32_t next;

		kloom__lock(&slots.lock, caller);
		*task = take_slot();
		next = slots.never_used;
		kloom__unlock(&slots.lock, caller);
		if (*task)
			return 0;
		if (next == slots.limit)
			return -EAGAIN;
		if (add_block(next / BLOCK_SLOTS))
			return -ENOMEM;
	}
}

void kloom__slot_put(struct kloom__task *task)
{
	struct kloom__task *caller;

	if (atomic_fetch_sub(&task->references, 1) > 1)
		return;
	caller = kloom__caller();
	kloom__lock(&slots.lock, caller);
	task->next_free = slots.warm;
	slots.warm = task;
	kloom__unlock(&slots.lock, caller);
}

/* Under the lock. */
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
 * this takes the locks on the page itself, and the zeroing releases them.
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

/* Under the lock, which it may drop meanwhile. The page is given by its offset in a block. */
static void give_back_if_cold(uint32_t block, size_t offset, size_t page_size)
{
	uint32_t from = block * BLOCK_SLOTS + offset / sizeof(struct kloom__task);
	uint32_t to = block * BLOCK_SLOTS +
		      MIN(howmany(offset + page_size, sizeof(struct kloom__task)), BLOCK_SLOTS);
	struct kloom__task *caller = kloom__caller();

	if (kloom__bits_find(cold, from, to, false) < to)
		return;
	kloom__bits_put(cold, from, to, false);
	kloom__unlock(&slots.lock, caller);
	zero_page((char *)blocks[block] + offset, page_size, from, to);
	kloom__lock(&slots.lock, caller);
	set_cold(from, to);
}

/* False if none is left, and then it is the turn of those that are warm now. */
static bool cool_one(size_t page_size)
{
	struct kloom__task *caller = kloom__caller();
	bool any;

	kloom__lock(&slots.lock, caller);
	any = slots.cooling;
	if (any) {
		uint32_t slot = pop(&slots.cooling)->id & KLOOM__SLOT_MASK;
		size_t start = slot % BLOCK_SLOTS * sizeof(struct kloom__task);

		set_cold(slot, slot + 1);
		for (size_t offset = start - start % page_size;
		     offset < start + sizeof(struct kloom__task); offset += page_size)
			give_back_if_cold(slot / BLOCK_SLOTS, offset, page_size);
	} else {
		slots.cooling = slots.warm;
		slots.warm = NULL;
	}
	kloom__unlock(&slots.lock, caller);
	return any;
}

bool kloom__slots_trim(void)
{
	size_t page_size = sysconf(_SC_PAGESIZE);

	for (int budget = TRIM_BATCH; cool_one(page_size);)
		if (!--budget)
			return true;
	return false;
}

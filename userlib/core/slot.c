// SPDX-License-Identifier: MIT
/* The table of task records, which grows by blocks. */
#include <sys/mman.h>

#include "slot.h"
#include "userlib/base/lock.h"

#define BLOCK_SLOTS 4096U
#define BLOCK_BYTES (BLOCK_SLOTS * sizeof(struct kloom__task))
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
	struct kloom__task *free;
	uint32_t never_used;
	uint32_t limit;
	uint64_t generation; /* goes on from one run to the next, so old handles stay stale */
} slots;

void kloom__slots_init(uint32_t nr_slots)
{
	/* The child of a plain thread's fork has its parent's. */
	for (unsigned int i = 0; i < NR_BLOCKS && blocks[i]; i++)
		blocks[i] = NULL;
	atomic_init(&slots.lock.held, 0);
	slots.free = NULL;
	slots.never_used = 1;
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
	if (!atomic_compare_exchange_strong(&blocks[index], &none, (void *)address))
		kloom__syscall(SYS_munmap, address, BLOCK_BYTES);
	return 0;
}

static struct kloom__task *take_slot(void)
{
	struct kloom__task *task = slots.free;
	uint64_t slot;

	if (task) {
		slots.free = task->next_free;
		slot = task->id & KLOOM__SLOT_MASK;
	} else {
		slot = slots.never_used;
		task = slot < slots.limit ? kloom__task_find(~KLOOM__SLOT_MASK | slot) : NULL;
		if (!task)
			return NULL;
		slots.never_used++;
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
	task->next_free = slots.free;
	slots.free = task;
	kloom__unlock(&slots.lock, caller);
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * The table of task records. Records are allocated in blocks when a spawn first needs them, and a
 * periodic sweep frees the blocks that have become empty.
 */
#include <linux/sched.h>
#include <linux/slab.h>

#include "base/task.h"
#include "base/work.h"

#define FEW_BLOCKS 16 /* up to this many are not worth a sweep */

/*
 * The value of events in a free record whose block the sweep may be about to free. It is not 0, so
 * no spawn can take the record, and its generation is 0, so no id matches it.
 */
#define BEING_FREED KLOOM_EVENT_ABANDON

/* If the block has no task, marks all its records BEING_FREED. Otherwise leaves it as it was. */
static bool mark_if_empty(struct kloom_task *block)
{
	u32 marked = 0;

	for (u32 i = 0; i < KLOOM_BLOCK_TASKS; i++)
		if (atomic64_read(&block[i].events))
			return false;
	while (marked < KLOOM_BLOCK_TASKS &&
	       !atomic64_cmpxchg(&block[marked].events, 0, BEING_FREED))
		marked++;
	if (marked == KLOOM_BLOCK_TASKS)
		return true;
	while (marked--)
		atomic64_set_release(&block[marked].events, 0);
	return false;
}

/* Takes the shelf's empty blocks out of the table, and adds them to the list at *to_free. */
static void sweep_shelf(struct kloom_tasks *tasks, struct kloom_shelf *shelf,
			struct kloom_task **to_free)
{
	for (unsigned int i = 0; i < KLOOM_SHELF_BLOCKS; i++) {
		struct kloom_task *block = READ_ONCE(shelf->blocks[i]);

		if (!block)
			continue;
		spin_lock(&tasks->lock);
		if (mark_if_empty(block)) {
			WRITE_ONCE(shelf->blocks[i], NULL);
			tasks->nr_blocks--;
			block->next_to_free = *to_free;
			*to_free = block;
		}
		spin_unlock(&tasks->lock);
		cond_resched();
	}
}

static void free_empty_blocks(struct kloom_tasks *tasks)
{
	struct kloom_task *to_free = NULL;

	for (unsigned int i = 0; i < ARRAY_SIZE(tasks->shelves); i++) {
		struct kloom_shelf *shelf = READ_ONCE(tasks->shelves[i]);

		if (shelf)
			sweep_shelf(tasks, shelf, &to_free);
	}
	if (to_free)
		synchronize_rcu();
	while (to_free) {
		struct kloom_task *block = to_free;

		to_free = block->next_to_free;
		kvfree(block);
		cond_resched();
	}
}

/*
 * The sweep queues itself again for as long as there are many blocks, so that ending a task never
 * has to queue it.
 */
static void sweep(struct work_struct *work)
{
	struct kloom_tasks *tasks = container_of(work, struct kloom_tasks, sweep.work);
	int room;

	spin_lock(&tasks->lock);
	room = tasks->nr_blocks * KLOOM_BLOCK_TASKS;
	if (tasks->nr_blocks > FEW_BLOCKS)
		kloom_sweep_later(&tasks->sweep);
	spin_unlock(&tasks->lock);
	if (atomic_read(&tasks->count) < room / 2)
		free_empty_blocks(tasks);
}

void kloom_tasks_init(struct kloom_tasks *tasks)
{
	spin_lock_init(&tasks->lock);
	INIT_DELAYED_WORK(&tasks->sweep, sweep);
}

static struct kloom_shelf *provide_shelf(struct kloom_tasks *tasks, u32 slot)
{
	struct kloom_shelf **place = &tasks->shelves[slot / KLOOM_SHELF_TASKS];

	if (!READ_ONCE(*place)) {
		struct kloom_shelf *shelf = kzalloc(sizeof(*shelf), GFP_KERNEL_ACCOUNT);

		if (cmpxchg(place, NULL, shelf))
			kfree(shelf);
	}
	return READ_ONCE(*place);
}

/*
 * Makes sure that the slot has a block. Taking the lock also waits for any mark_if_empty() that is
 * under way, so the caller does not spin on BEING_FREED.
 */
static noinline int provide_block(struct kloom_tasks *tasks, u32 slot)
{
	struct kloom_shelf *shelf = provide_shelf(tasks, array_index_nospec(slot, KLOOM_MAX_TASKS));
	struct kloom_task *block, **place;

	block = shelf ? kvcalloc(KLOOM_BLOCK_TASKS, sizeof(*block), GFP_KERNEL_ACCOUNT) : NULL;
	if (!block)
		return -ENOMEM;
	place = &shelf->blocks[slot % KLOOM_SHELF_TASKS / KLOOM_BLOCK_TASKS];
	spin_lock(&tasks->lock);
	if (!*place) {
		/* Pairs with the read in kloom_task_in(). */
		smp_store_release(place, block);
		block = NULL;
		if (++tasks->nr_blocks > FEW_BLOCKS)
			kloom_sweep_later(&tasks->sweep);
	}
	spin_unlock(&tasks->lock);
	kvfree(block);
	return 0;
}

/*
 * Tries to take a slot. Returns 0 on success, and otherwise the events that the record had. A
 * missing block counts as BEING_FREED.
 */
static __always_inline s64 try_slot(struct kloom_tasks *tasks, u32 slot, u64 generation,
				    struct kloom_task **task)
{
	s64 found = BEING_FREED;

	rcu_read_lock_sched();
	*task = kloom_task_in(tasks, slot);
	if (likely(*task))
		found = atomic64_cmpxchg(&(*task)->events, 0, generation);
	rcu_read_unlock_sched();
	return found;
}

static noinline struct kloom_task *take_slot_slowly(struct kloom_tasks *tasks, u32 slot,
						    u64 generation)
{
	for (;;) {
		struct kloom_task *task;
		s64 found = try_slot(tasks, slot, generation, &task);

		if (found != BEING_FREED)
			return found ? ERR_PTR(-EEXIST) : task;
		if (provide_block(tasks, slot))
			return ERR_PTR(-ENOMEM);
	}
}

/*
 * Makes a task in the slot that its id names. The caller must then count the task, give it an
 * executor and queue it.
 */
struct kloom_task *kloom_task_new(struct kloom_tasks *tasks, const struct kloom_ioc_spawn *spawn)
{
	u32 slot = spawn->id & KLOOM_SLOT_MASK;
	struct kloom_task *task;

	if (!kloom_generation_of(spawn->id) || slot >= KLOOM_MAX_TASKS)
		return ERR_PTR(-EINVAL);
	if (unlikely(try_slot(tasks, slot, kloom_generation_of(spawn->id), &task))) {
		task = take_slot_slowly(tasks, slot, kloom_generation_of(spawn->id));
		if (IS_ERR(task))
			return task;
	}

	kloom_entity_init(&task->entity, spawn->class_id, spawn->family);
	task->slot = slot;
	task->sp = spawn->sp;
	task->cookie = spawn->cookie;
	task->result = 0;
	task->bound = false;
	kloom_usage_init(&task->usage);
	return task;
}

/*
 * Advances *slot to the first slot from there on that has a task, or returns false if none has.
 * Nothing keeps that task from ending before the caller looks at it.
 */
bool kloom_task_next(struct kloom_tasks *tasks, u32 *slot)
{
	while (*slot < KLOOM_MAX_TASKS) {
		u32 shelf = array_index_nospec(*slot, KLOOM_MAX_TASKS) / KLOOM_SHELF_TASKS;
		const struct kloom_task *task;
		bool found;

		if (*slot % KLOOM_BLOCK_TASKS == 0)
			cond_resched();
		rcu_read_lock_sched();
		task = kloom_task_in(tasks, *slot);
		found = task && kloom_generation_of(atomic64_read(&task->events));
		rcu_read_unlock_sched();
		if (found)
			return true;
		if (task)
			++*slot;
		else if (READ_ONCE(tasks->shelves[shelf]))
			*slot = roundup(*slot + 1, KLOOM_BLOCK_TASKS);
		else
			*slot = roundup(*slot + 1, KLOOM_SHELF_TASKS);
	}
	return false;
}

void kloom_tasks_free(struct kloom_tasks *tasks)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(tasks->shelves); i++) {
		struct kloom_shelf *shelf = tasks->shelves[i];

		for (unsigned int j = 0; shelf && j < KLOOM_SHELF_BLOCKS; j++) {
			kvfree(shelf->blocks[j]);
			cond_resched();
		}
		kfree(shelf);
	}
}

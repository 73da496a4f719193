// SPDX-License-Identifier: GPL-2.0-only
/* The table of task records. */
#include <linux/sched.h>
#include <linux/slab.h>

#include "base/task.h"

static noinline struct kloom_task *make_slot(struct kloom_tasks *tasks, u32 slot)
{
	u32 index = array_index_nospec(slot, KLOOM_MAX_TASKS) / KLOOM_SHELF_TASKS;
	struct kloom_shelf *shelf = READ_ONCE(tasks->shelves[index]);
	struct kloom_task *block;

	if (!shelf) {
		shelf = kzalloc(sizeof(*shelf), GFP_KERNEL_ACCOUNT);
		if (!shelf)
			return NULL;
		if (cmpxchg(&tasks->shelves[index], NULL, shelf))
			kfree(shelf);
		shelf = READ_ONCE(tasks->shelves[index]);
	}
	block = kvcalloc(KLOOM_BLOCK_TASKS, sizeof(*block), GFP_KERNEL_ACCOUNT);
	if (cmpxchg(&shelf->blocks[slot % KLOOM_SHELF_TASKS / KLOOM_BLOCK_TASKS], NULL, block))
		kvfree(block);
	return kloom_task_in(tasks, slot);
}

/* The caller gives the new task an executor and queues it. */
struct kloom_task *kloom_task_new(struct kloom_tasks *tasks, const struct kloom_ioc_spawn *spawn)
{
	u32 slot = spawn->id & KLOOM_SLOT_MASK;
	struct kloom_task *task;

	if (!kloom_generation_of(spawn->id) || slot >= KLOOM_MAX_TASKS)
		return ERR_PTR(-EINVAL);
	task = kloom_task_in(tasks, slot) ?: make_slot(tasks, slot);
	if (!task)
		return ERR_PTR(-ENOMEM);
	if (atomic64_cmpxchg(&task->events, 0, kloom_generation_of(spawn->id)))
		return ERR_PTR(-EEXIST);
	if (!atomic_inc_unless_negative(&tasks->count)) {
		atomic64_set(&task->events, 0);
		return ERR_PTR(-ESHUTDOWN);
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

/* The first task in *slot or after it, which sets *slot, or NULL. */
struct kloom_task *kloom_task_next(struct kloom_tasks *tasks, u32 *slot)
{
	while (*slot < KLOOM_MAX_TASKS) {
		struct kloom_task *task = kloom_task_in(tasks, *slot);
		u32 shelf = array_index_nospec(*slot, KLOOM_MAX_TASKS) / KLOOM_SHELF_TASKS;

		if (*slot % KLOOM_BLOCK_TASKS == 0)
			cond_resched();
		if (task && atomic64_read(&task->events))
			return task;
		if (task)
			++*slot;
		else if (READ_ONCE(tasks->shelves[shelf]))
			*slot = roundup(*slot + 1, KLOOM_BLOCK_TASKS);
		else
			*slot = roundup(*slot + 1, KLOOM_SHELF_TASKS);
	}
	return NULL;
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

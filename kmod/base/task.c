// SPDX-License-Identifier: GPL-2.0-only
/* The table of task records. */
#include <linux/sched.h>
#include <linux/slab.h>

#include "base/task.h"

static struct kloom_task *make_slot(struct kloom_tasks *tasks, u32 slot)
{
	struct kloom_task *block = kvcalloc(KLOOM_BLOCK_TASKS, sizeof(*block), GFP_KERNEL_ACCOUNT);

	if (block && xa_insert(&tasks->blocks, slot / KLOOM_BLOCK_TASKS, block, GFP_KERNEL_ACCOUNT))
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
	struct kloom_task *block;
	unsigned long index;

	xa_for_each_start(&tasks->blocks, index, block, *slot / KLOOM_BLOCK_TASKS) {
		cond_resched();
		*slot = max_t(u32, *slot, index * KLOOM_BLOCK_TASKS);
		for (; *slot / KLOOM_BLOCK_TASKS == index; ++*slot)
			if (atomic64_read(&block[*slot % KLOOM_BLOCK_TASKS].events))
				return &block[*slot % KLOOM_BLOCK_TASKS];
	}
	return NULL;
}

void kloom_tasks_free(struct kloom_tasks *tasks)
{
	struct kloom_task *block;
	unsigned long index;

	xa_for_each(&tasks->blocks, index, block) {
		xa_erase(&tasks->blocks, index);
		kvfree(block);
		cond_resched();
	}
}

// SPDX-License-Identifier: GPL-2.0-only
/* Task records, their ids, and the events that end their waits. */
#include <linux/slab.h>

#include "sched/executor.h"
#include "sched/trace.h"

/* Records come in blocks that fit an allocation which the kernel does not find costly. */
#define BLOCK_BYTES (4 * 4096)
#define BLOCK_TASKS ((u32)(BLOCK_BYTES / sizeof(struct kloom_task)))

static u64 generation_of(u64 id)
{
	return id & ~KLOOM_SLOT_MASK;
}

static struct kloom_task *find_slot(struct kloom_runtime *runtime, u32 slot)
{
	struct kloom_task *block = xa_load(&runtime->task_blocks, slot / BLOCK_TASKS);

	return block ? &block[slot % BLOCK_TASKS] : NULL;
}

static struct kloom_task *make_slot(struct kloom_runtime *runtime, u32 slot)
{
	struct kloom_task *block = kvzalloc(BLOCK_BYTES, GFP_KERNEL_ACCOUNT);

	if (block && xa_insert(&runtime->task_blocks, slot / BLOCK_TASKS, block, GFP_KERNEL_ACCOUNT))
		kvfree(block);
	return find_slot(runtime, slot);
}

/* The caller gives the new task an executor and queues it. */
struct kloom_task *kloom_task_new(struct kloom_runtime *runtime,
				  const struct kloom_ioc_spawn *spawn)
{
	u32 slot = spawn->id & KLOOM_SLOT_MASK;
	struct kloom_task *task;

	if (!generation_of(spawn->id) || slot >= KLOOM_MAX_TASKS)
		return ERR_PTR(-EINVAL);
	task = find_slot(runtime, slot) ?: make_slot(runtime, slot);
	if (!task)
		return ERR_PTR(-ENOMEM);
	if (atomic64_cmpxchg(&task->events, 0, generation_of(spawn->id)))
		return ERR_PTR(-EEXIST);
	if (!atomic_inc_unless_negative(&runtime->nr_tasks)) {
		atomic64_set(&task->events, 0);
		return ERR_PTR(-ESHUTDOWN);
	}

	task->slot = slot;
	task->sp = spawn->sp;
	task->cookie = spawn->cookie;
	task->result = 0;
	task->bound = false;
	kloom_usage_init(&task->usage);
	return task;
}

/* Ends a runtime that has no task, so that it takes no more and its threads go. */
int kloom_tasks_finish(struct kloom_runtime *runtime)
{
	if (atomic_cmpxchg(&runtime->nr_tasks, 0, -1) > 0)
		return -EBUSY;
	kloom_spares_finish(&runtime->spares);
	return 0;
}

/* The task's wait has been finished, so nothing but its id can reach it. */
void kloom_task_end(struct kloom_runtime *runtime, struct kloom_task *task)
{
	trace_kloom_exit(task->executor, task);
	atomic64_set_release(&task->events, 0);
	if (atomic_dec_and_test(&runtime->nr_tasks))
		kloom_tasks_finish(runtime);
}

/* The first task in *slot or after it, which sets *slot, or NULL. */
struct kloom_task *kloom_task_next(struct kloom_runtime *runtime, u32 *slot)
{
	struct kloom_task *block;
	unsigned long index;

	xa_for_each_start(&runtime->task_blocks, index, block, *slot / BLOCK_TASKS) {
		cond_resched();
		*slot = max_t(u32, *slot, index * BLOCK_TASKS);
		for (; *slot / BLOCK_TASKS == index; ++*slot)
			if (atomic64_read(&block[*slot % BLOCK_TASKS].events))
				return &block[*slot % BLOCK_TASKS];
	}
	return NULL;
}

void kloom_tasks_free(struct kloom_runtime *runtime)
{
	struct kloom_task *block;
	unsigned long index;

	xa_for_each(&runtime->task_blocks, index, block) {
		xa_erase(&runtime->task_blocks, index);
		kvfree(block);
		cond_resched();
	}
}

/* 1 if the caller must now queue the task, else 0. A generation of 0 matches any. */
static __always_inline int record_event(struct kloom_task *task, unsigned int event, u64 generation)
{
	s64 old = atomic64_read(&task->events), new;
	bool awaited;

	do {
		if (generation ? generation_of(old) != generation : !old)
			return -ESRCH;
		awaited = old & event << KLOOM_AWAITED_SHIFT;
		new = (awaited ? old & ~KLOOM_AWAITED_MASK : old) | event;
	} while (!atomic64_try_cmpxchg(&task->events, &old, new));

	if (awaited)
		task->woken_by = event;
	return awaited;
}

/* From any context. The caller holds a lock that keeps the task in its wait. */
void kloom_task_signal(struct kloom_task *task, unsigned int event)
{
	if (record_event(task, event, 0) > 0)
		kloom_executor_submit(task, KLOOM_QUEUE_WOKEN);
}

/* near is the executor of the task that sends the event, if a task does. */
int kloom_task_signal_id(struct kloom_runtime *runtime, u64 id, unsigned int event,
			 struct kloom_executor *near)
{
	struct kloom_task *task = find_slot(runtime, id & KLOOM_SLOT_MASK);
	int ours;

	if (!task || !generation_of(id))
		return -ESRCH;
	ours = record_event(task, event, generation_of(id));
	if (ours <= 0)
		return ours;

	if (near && near != task->executor && !READ_ONCE(task->carrier) &&
	    kloom_executor_should_adopt(near, task->executor))
		WRITE_ONCE(task->executor, near);
	kloom_executor_submit(task, KLOOM_QUEUE_WOKEN);
	return 0;
}

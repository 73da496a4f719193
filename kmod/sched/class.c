// SPDX-License-Identifier: GPL-2.0-only
/* Making classes, and moving a task from one to another. */
#include <linux/slab.h>

#include "sched/class.h"
#include "sched/executor.h"

struct kloom_class {
	struct kloom_ioc_class description;
	struct {
		struct kloom_class_rq rq;
		struct kloom_histogram delays;
	} ____cacheline_aligned on[]; /* one for each executor */
};

void kloom_classes_init(struct kloom_classes *classes)
{
	mutex_init(&classes->lock);
	classes->count = 1;
}

/* Thieves look at classes without a lock, so call this only after an RCU grace period. */
void kloom_classes_free(struct kloom_classes *classes)
{
	for (unsigned int id = 1; id < classes->count; id++)
		kvfree(classes->added[id]);
}

static int add(struct kloom_runtime *runtime, const struct kloom_ioc_class *request)
{
	struct kloom_classes *classes = &runtime->classes;
	unsigned int id = classes->count;
	struct kloom_class *class;

	lockdep_assert_held(&classes->lock);
	if (id == KLOOM_MAX_CLASSES)
		return -ENOSPC;
	class = kvzalloc(struct_size(class, on, runtime->nr_executors), GFP_KERNEL_ACCOUNT);
	if (!class)
		return -ENOMEM;
	class->description.id = id;
	class->description.weight = request->weight;
	strscpy(class->description.name, request->name, KLOOM_NAME_SIZE);

	for (unsigned int i = 0; i < runtime->nr_executors; i++) {
		struct kloom_executor *executor = &runtime->executors[i];

		raw_spin_lock_irq(&executor->lock);
		kloom_rq_add_class(&executor->rq, id, &class->on[i].rq, request->weight);
		kloom_delays_add_class(&executor->delays, id, &class->on[i].delays);
		raw_spin_unlock_irq(&executor->lock);
	}
	classes->added[id] = class;
	/* Pairs with the acquire in kloom_class_exists(). */
	smp_store_release(&classes->count, id + 1);
	return id;
}

int kloom_classes_add(struct kloom_runtime *runtime, const struct kloom_ioc_class *request)
{
	int id;

	if (request->id || request->weight < KLOOM_WEIGHT_MIN ||
	    request->weight > KLOOM_WEIGHT_MAX || !memchr(request->name, 0, KLOOM_NAME_SIZE))
		return -EINVAL;
	mutex_lock(&runtime->classes.lock);
	id = add(runtime, request);
	mutex_unlock(&runtime->classes.lock);
	return id;
}

int kloom_classes_describe(const struct kloom_classes *classes, struct kloom_ioc_class *answer)
{
	static const struct kloom_ioc_class first = { 0, KLOOM_WEIGHT_DEFAULT, "default" };
	u32 id = answer->id;

	if (!kloom_class_exists(classes, &id))
		return -ENOENT;
	*answer = id ? classes->added[id]->description : first;
	return 0;
}

/*
 * Applies a change of class to a task that runs or is queued on this executor. A task that waits,
 * or is on its way to another executor, needs nothing: its next enqueue reads the new class.
 */
static void reclass(struct kloom_executor *executor, struct kloom_task *task, bool lends)
{
	struct kloom_carrier *holder = executor->holder;
	bool queued = kloom_is_queued_on(task, executor);

	if (holder && holder->task == task)
		kloom_charge(holder, task);
	else if (!queued)
		return;
	kloom_rq_reclass(&executor->rq, &task->entity);
	if (queued && lends)
		kloom_executor_lend(executor, task);
	/* A lender that runs on this executor is about to wait, so it need not be preempted. */
	if (holder && !(lends && holder == kloom_this_carrier()))
		kloom_executor_review(executor);
}

/*
 * If the task ends meanwhile, the next task in its slot may get the class. That is harmless, since
 * the caller could have asked for it too.
 */
static int move_task(struct kloom_task *task, u64 generation, u32 class, bool lends)
{
	struct kloom_executor *executor;

	if (!task || !generation || !READ_ONCE(task->executor) ||
	    kloom_generation_of(atomic64_read(&task->events)) != generation)
		return -ESRCH;

	/* Pairs with the lock of an executor that the task is being moved to. */
	smp_store_mb(task->entity.class, class);
	executor = kloom_executor_lock_of(task);
	reclass(executor, task, lends);
	raw_spin_unlock_irq(&executor->lock);
	return 0;
}

int kloom_task_set_class(struct kloom_runtime *runtime, const struct kloom_ioc_set_class *request)
{
	u32 id = request->class_id;
	int error;

	if (request->flags & ~KLOOM_SET_CLASS_LEND || !kloom_class_exists(&runtime->classes, &id))
		return -EINVAL;
	rcu_read_lock_sched();
	error = move_task(kloom_task_in(&runtime->tasks, request->id & KLOOM_SLOT_MASK),
			  kloom_generation_of(request->id), id,
			  request->flags & KLOOM_SET_CLASS_LEND);
	rcu_read_unlock_sched();
	return error;
}

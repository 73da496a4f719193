// SPDX-License-Identifier: GPL-2.0-only
/* How a task gets into a run queue, when it is new or its wait ends. */
#include "sched/balance.h"
#include "sched/count.h"
#include "sched/trace.h"
#include "sched/wake.h"

/* Whether the caller is the executor's holder itself, and not an interrupt on its thread. */
static __always_inline bool is_called_by_holder(const struct kloom_executor *executor)
{
	return executor->holder && executor->holder == kloom_this_carrier() && in_task();
}

static bool has_vacancy(const struct kloom_runtime *runtime)
{
	return runtime->nr_executors > 1 && !bitmap_empty(runtime->vacant, runtime->nr_executors);
}

/*
 * Call when a task that was just queued may have more right to the executor than the running task.
 * If some executor is vacant, the queued task can run there instead.
 */
noinline void kloom_make_way(struct kloom_executor *executor)
{
	lockdep_assert_held(&executor->lock);
	if (!has_vacancy(executor->runtime))
		kloom_executor_review(executor);
}

/* Queues a task that the caller owns, on the task's executor. Interrupts must be off. */
static __always_inline void __submit(struct kloom_task *task, enum kloom_reason why)
{
	struct kloom_executor *executor = task->executor;
	bool was_vacant;

	lockdep_assert_irqs_disabled();
	raw_spin_lock(&executor->lock);
	if (why == KLOOM_NEW)
		kloom_count_spawn(executor);
	trace_kloom_ready(executor, task);
	if (why == KLOOM_NEW && is_called_by_holder(executor))
		why = KLOOM_CHILD;
	kloom_enqueue(executor, task, why);
	was_vacant = !executor->holder;
	if (was_vacant)
		kloom_executor_find_holder(executor);
	else if (kloom_rq_may_make_way(&executor->rq, &task->entity, why))
		kloom_make_way(executor);
	raw_spin_unlock(&executor->lock);

	if (executor->runtime->nr_executors > 1 && !was_vacant)
		kloom_offer_surplus(executor);
}

static __always_inline void submit(struct kloom_task *task, enum kloom_reason why)
{
	unsigned long flags;

	local_irq_save(flags);
	__submit(task, why);
	local_irq_restore(flags);
}

/* Queues a new task on the executor. The caller must keep the runtime from finishing meanwhile. */
void kloom_task_place(struct kloom_task *task, struct kloom_executor *executor)
{
	task->executor = executor;
	submit(task, KLOOM_NEW);
}

/* Queues a new task that a plain thread has spawned. The runtime may have finished already. */
int kloom_task_place_from_outside(struct kloom_runtime *runtime, struct kloom_task *task)
{
	if (!kloom_count_get(runtime)) {
		kloom_task_free(task);
		return -ESHUTDOWN;
	}
	kloom_task_place(task, &runtime->executors[task->slot % runtime->nr_executors]);
	kloom_count_put(runtime, 1);
	return 0;
}

/* Queues a task that was suspended, and that the caller has claimed. */
void kloom_task_wake_owned(struct kloom_task *task)
{
	submit(task, KLOOM_WOKEN);
}

/*
 * Records an event, and queues the task if it was suspended for that event. Interrupts must be off,
 * and the caller must hold a lock that keeps the task from finishing its wait.
 */
void kloom_task_signal(struct kloom_task *task, unsigned int event)
{
	if (kloom_task_claim(task, event, 0) > 0)
		__submit(task, KLOOM_WOKEN);
}

/*
 * Like kloom_task_signal(), but by id and from any context. If a task sends the event, near is that
 * task's executor; otherwise it is NULL.
 */
int kloom_task_signal_id(struct kloom_runtime *runtime, u64 id, unsigned int event,
			 struct kloom_executor *near)
{
	struct kloom_task *task = kloom_task_claim_id(&runtime->tasks, id, event);

	if (IS_ERR_OR_NULL(task))
		return PTR_ERR_OR_ZERO(task);
	if (near)
		kloom_task_draw_near(task, near);
	submit(task, KLOOM_WOKEN);
	return 0;
}

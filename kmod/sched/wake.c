// SPDX-License-Identifier: GPL-2.0-only
/* How a task gets into a run queue, when it is new or its wait ends. */
#include "sched/balance.h"
#include "sched/count.h"
#include "sched/trace.h"
#include "sched/wake.h"

static __always_inline bool is_own_doing(const struct kloom_executor *executor)
{
	return executor->holder && executor->holder == kloom_this_carrier() && in_task();
}

static bool has_vacancy(const struct kloom_runtime *runtime)
{
	return runtime->nr_executors > 1 && !bitmap_empty(runtime->vacant, runtime->nr_executors);
}

/* For a queued task that may have more right to the executor than the running one. */
noinline void kloom_make_way(struct kloom_executor *executor)
{
	lockdep_assert_held(&executor->lock);
	if (!has_vacancy(executor->runtime))
		kloom_executor_review(executor);
}

/* Queues a task that the caller owns, on the task's executor, with interrupts off. */
static __always_inline void __submit(struct kloom_task *task, enum kloom_reason why)
{
	struct kloom_executor *executor = task->executor;
	bool was_vacant;

	lockdep_assert_irqs_disabled();
	raw_spin_lock(&executor->lock);
	if (why == KLOOM_NEW)
		kloom_count_spawn(executor);
	trace_kloom_ready(executor, task);
	if (why == KLOOM_NEW && is_own_doing(executor))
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

/* For a new task that one on this executor made. */
void kloom_task_place(struct kloom_task *task, struct kloom_executor *executor)
{
	task->executor = executor;
	submit(task, KLOOM_NEW);
}

/* For a new task that no task made, and which may come too late. */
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

/* For a suspended task that the caller has come to own. */
void kloom_task_wake_owned(struct kloom_task *task)
{
	submit(task, KLOOM_WOKEN);
}

/* With interrupts off. The caller holds a lock that keeps the task in its wait. */
void kloom_task_signal(struct kloom_task *task, unsigned int event)
{
	if (kloom_task_claim(task, event, 0) > 0)
		__submit(task, KLOOM_WOKEN);
}

/* near is the executor of the task that sends the event, if a task does. */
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

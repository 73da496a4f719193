// SPDX-License-Identifier: GPL-2.0-only
/*
 * The switch. Every task that does not run is in the same ioctl, with its registers on its own
 * stack, so switching is a matter of returning with another stack pointer. The kernel touches no
 * user stack before then, which is why a task can be resumed elsewhere the moment it is given up.
 */
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/task_work.h>

#include "runtime/switch.h"
#include "sched/balance.h"
#include "sched/nudge.h"
#include "sched/trace.h"
#include "sched/wake.h"
#include "wait/wait.h"

static __always_inline void save_stack(struct kloom_task *task)
{
	task->sp = current_pt_regs()->sp;
}

static __always_inline long return_to(unsigned long sp, long result)
{
	current_pt_regs()->sp = sp;
	return result;
}

/* The executor may have been asked for, or taken, while nothing was watching this carrier. */
static void start_running(struct kloom_carrier *carrier)
{
	preempt_disable();
	kloom_carrier_enter(carrier, KLOOM_CARRIER_RUNNING);
	kloom_nudge_if_due(carrier);
	preempt_enable();
}

/* The library does the pinning, since sched_setaffinity() knows what the thread is allowed. */
static long must_move(struct kloom_carrier *carrier)
{
	int index = carrier->executor->index;

	if (!carrier->runtime->pinned || carrier->pinned_to == index)
		return 0;
	carrier->pinned_to = index;
	return KLOOM_RUN_MOVED + index;
}

static __always_inline void begin_task(struct kloom_executor *executor,
				       struct kloom_carrier *carrier, struct kloom_task *task)
{
	kloom_start(executor, task);
	trace_kloom_switch(executor, task);
	WRITE_ONCE(carrier->task, task);
}

static __always_inline struct kloom_task *take_next(struct kloom_executor *executor,
						    struct kloom_carrier *carrier)
{
	struct kloom_task *task;

	lockdep_assert_held(&executor->lock);
	if (unlikely(executor->holder != carrier || !executor->rq.nr_queued))
		return NULL;
	task = kloom_task_of(kloom_rq_peek(&executor->rq));
	if (unlikely(task->carrier))
		return NULL;

	kloom_dequeue(executor, task);
	begin_task(executor, carrier, task);
	return task;
}

/* 0 with an executor to try; otherwise the carrier holds none and is to go home. */
static noinline long wait_as_spare(struct kloom_carrier *carrier)
{
	long result = -EINTR;

	kloom_carrier_enter(carrier, KLOOM_CARRIER_HOME);
	kloom_executor_release(carrier);

	/* The last fput() of a file is put off until user mode, and a peer may be waiting for it. */
	if (task_work_pending(current) || signal_pending(current)) {
		kloom_seek_work(carrier->runtime);
		return result;
	}

	kloom_spare_offer(carrier);
	kloom_seek_work(carrier->runtime);
	result = kloom_spare_sleep(carrier) ?: must_move(carrier);
	if (!result)
		kloom_carrier_enter(carrier, KLOOM_CARRIER_RUNNING);
	return result;
}

static bool try_to_steal(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;

	return kloom_holds_executor(carrier) && !READ_ONCE(executor->rq.nr_queued) &&
	       kloom_steal(executor);
}

/* 0 once the carrier has a task; otherwise the result to go home with. */
static __always_inline long find_task(struct kloom_carrier *carrier)
{
	for (bool searched = false;; searched = true) {
		struct kloom_executor *executor = carrier->executor;
		struct kloom_task *task;
		long result;

		raw_spin_lock_irq(&executor->lock);
		task = take_next(executor, carrier);
		raw_spin_unlock_irq(&executor->lock);
		if (likely(task)) {
			/* Where there was work for one thief, there may be for another. */
			if (unlikely(searched))
				kloom_seek_work(carrier->runtime);
			return 0;
		}

		result = try_to_steal(carrier) ? 0 : wait_as_spare(carrier);
		if (result)
			return result;
		cond_resched();
	}
}

/* 0 once the kept task may run. The sleep is interruptible, for setuid(), stops and the freezer. */
static noinline long wait_for_kept_task(struct kloom_carrier *carrier)
{
	long result;

	for (;;) {
		set_current_state(TASK_INTERRUPTIBLE);
		result = signal_pending(current) ? -EINTR : 0;
		/* Pairs with the release in give_to_keeper(). */
		if (result || smp_load_acquire(&carrier->task))
			break;
		schedule();
	}
	__set_current_state(TASK_RUNNING);

	result = result ?: must_move(carrier);
	if (!result) {
		carrier->kept = NULL;
		start_running(carrier);
	}
	return result;
}

/* From here on the carrier runs nothing but this task, which it must now queue or suspend. */
static void keep(struct kloom_carrier *carrier, struct kloom_task *task,
		 enum kloom_carrier_state state)
{
	lockdep_assert_held(&task->executor->lock);
	kloom_carrier_enter(carrier, state);
	INIT_LIST_HEAD(&carrier->link);
	carrier->kept = task;
	WRITE_ONCE(task->carrier, carrier);
}

/* Under one lock, so that no other executor can be given to the carrier while it has this one. */
static noinline void suspend_bound(struct kloom_carrier *carrier, struct kloom_task *task)
{
	struct kloom_executor *executor = task->executor;
	struct kloom_runtime *runtime = carrier->runtime;

	raw_spin_lock_irq(&executor->lock);
	keep(carrier, task, KLOOM_CARRIER_BOUND);
	if (!kloom_task_suspend(task))
		kloom_enqueue(executor, task, KLOOM_WOKEN);
	kloom_executor_step_aside(executor, carrier);
	raw_spin_unlock_irq(&executor->lock);
	kloom_seek_work(runtime);
}

static __always_inline void suspend(struct kloom_carrier *carrier, struct kloom_task *task)
{
	kloom_usage_stop(&task->usage);
	WRITE_ONCE(carrier->task, NULL);
	if (unlikely(task->bound))
		suspend_bound(carrier, task);
	else if (unlikely(!kloom_task_suspend(task)))
		kloom_task_wake(task);
}

/* Runs the carrier's task, or the one that it keeps, or the next that it finds. */
static __always_inline long __schedule_task(struct kloom_carrier *carrier)
{
	for (;;) {
		struct kloom_task *task;
		long result = 0;

		if (unlikely(carrier->kept))
			result = wait_for_kept_task(carrier);
		else if (!carrier->task)
			result = find_task(carrier);
		if (unlikely(result))
			return return_to(carrier->home_sp, result);

		task = carrier->task;
		if (task->wait == KLOOM_WAITS_NOT)
			return return_to(task->sp, task->result);
		if (unlikely(task->wait & KLOOM_WAITS_ABANDONED)) {
			WRITE_ONCE(carrier->task, NULL);
			kloom_wait_finish(task);
			kloom_task_end(carrier->runtime, task);
		} else {
			result = kloom_wait_resume(task);
			if (likely(result != -EAGAIN))
				return return_to(task->sp, result);
			suspend(carrier, task);
		}

		cond_resched();
		if (unlikely(signal_pending(current)) && !carrier->kept)
			return return_to(carrier->home_sp, wait_as_spare(carrier));
	}
}

static noinline long schedule_task(struct kloom_carrier *carrier)
{
	return __schedule_task(carrier);
}

/* Queues the running task, to return result later. An eager child goes in front of it. */
static noinline long requeue(struct kloom_carrier *carrier, enum kloom_reason why, long result,
			     struct kloom_task *child)
{
	struct kloom_executor *executor = carrier->executor;
	struct kloom_task *task = carrier->task;
	bool steps_aside;

	save_stack(task);
	task->result = result;
	WRITE_ONCE(carrier->task, NULL);

	raw_spin_lock_irq(&executor->lock);
	steps_aside = task->bound || executor->holder != carrier;
	if (task->bound)
		keep(carrier, task, KLOOM_CARRIER_BOUND);
	kloom_enqueue(executor, task, why);
	if (child)
		kloom_enqueue(executor, child, why);
	if (steps_aside)
		kloom_executor_step_aside(executor, carrier);
	else
		take_next(executor, carrier);
	raw_spin_unlock_irq(&executor->lock);

	if (steps_aside)
		kloom_seek_work(carrier->runtime);
	return schedule_task(carrier);
}

long kloom_switch_yield(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;
	struct kloom_task *task = carrier->task, *next;
	struct kloom_entity *entity;

	raw_spin_lock_irq(&executor->lock);
	entity = kloom_rq_peek_to_trade(&executor->rq);
	next = kloom_task_of(entity);
	if (unlikely(!entity || executor->holder != carrier || task->bound || next->carrier)) {
		raw_spin_unlock_irq(&executor->lock);
		return requeue(carrier, KLOOM_YIELDED, 0, NULL);
	}

	save_stack(task);
	task->result = 0;
	kloom_usage_stop(&task->usage);
	kloom_usage_dequeue(&next->usage, &executor->queued_jiffies);
	kloom_rq_trade(&executor->rq, &task->entity, entity);
	begin_task(executor, carrier, next);
	raw_spin_unlock_irq(&executor->lock);

	if (unlikely(next->wait != KLOOM_WAITS_NOT))
		return schedule_task(carrier);
	return return_to(next->sp, next->result);
}

/* Ends an ioctl that may wait, for which -EAGAIN means that it has set up its wait. */
long kloom_switch_after(struct kloom_carrier *carrier, long result)
{
	struct kloom_task *task = carrier->task;

	if (result == -EAGAIN) {
		save_stack(task);
		suspend(carrier, task);
		return __schedule_task(carrier);
	}

	/* A task whose calls never have to wait is seldom in user mode, so it is stopped here. */
	if (unlikely(kloom_must_stop(carrier)))
		return requeue(carrier, KLOOM_STOPPED, result, NULL);
	if (kloom_rq_yields_in_call(&carrier->executor->rq, &carrier->calls))
		return requeue(carrier, KLOOM_YIELDED, result, NULL);
	return result;
}

long kloom_switch_to_child(struct kloom_carrier *carrier, struct kloom_task *child)
{
	child->executor = carrier->executor;
	return requeue(carrier, KLOOM_EAGER, 0, child);
}

long kloom_switch_exit(struct kloom_carrier *carrier)
{
	struct kloom_task *task = carrier->task;
	bool bound = task->bound;

	WRITE_ONCE(carrier->task, NULL);
	kloom_task_end(carrier->runtime, task);
	if (!bound)
		return schedule_task(carrier);

	kloom_carrier_enter(carrier, KLOOM_CARRIER_HOME);
	kloom_executor_release(carrier);
	kloom_seek_work(carrier->runtime);
	return return_to(carrier->home_sp, KLOOM_RUN_RETIRE);
}

long kloom_switch_run(struct kloom_carrier *carrier)
{
	if (kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) ||
	    kloom_carrier_is(carrier, KLOOM_CARRIER_PREEMPTED))
		return -EBUSY;
	carrier->home_sp = current_pt_regs()->sp;
	/* It was sent home to move to its executor's CPU. */
	if (kloom_carrier_is(carrier, KLOOM_CARRIER_CALLED))
		kloom_carrier_enter(carrier, KLOOM_CARRIER_RUNNING);
	return schedule_task(carrier);
}

/* False if the task may as well run on. */
static bool queue_preempted(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;
	struct kloom_task *task = carrier->task;
	bool holds, stops;

	raw_spin_lock_irq(&executor->lock);
	holds = executor->holder == carrier;
	stops = !holds || kloom_rq_should_yield(&executor->rq);
	if (stops) {
		WRITE_ONCE(carrier->task, NULL);
		keep(carrier, task, KLOOM_CARRIER_PREEMPTED);
		kloom_enqueue(executor, task, holds ? KLOOM_PREEMPTED : KLOOM_STOPPED);
		executor->preemptions++;
		task->usage.preemptions++;
		trace_kloom_preempt(executor, task);
		kloom_executor_step_aside(executor, carrier);
	} else {
		WRITE_ONCE(executor->stop_wanted, false);
	}
	raw_spin_unlock_irq(&executor->lock);
	return stops;
}

/* The task keeps its thread and its stack pointer: only the executor moves. */
long kloom_switch_preempt(struct kloom_carrier *carrier)
{
	if (kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING)) {
		if (!queue_preempted(carrier))
			return 0;
		kloom_seek_work(carrier->runtime);
	} else if (!kloom_carrier_is(carrier, KLOOM_CARRIER_PREEMPTED)) {
		return -EPERM;
	}
	return wait_for_kept_task(carrier);
}

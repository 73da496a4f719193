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

#include "base/compat.h"
#include "runtime/identity.h"
#include "runtime/switch.h"
#include "sched/balance.h"
#include "sched/count.h"
#include "sched/mailbox.h"
#include "sched/preempt.h"
#include "sched/trace.h"
#include "sched/wake.h"
#include "wait/resume.h"

static __always_inline void leave_task(struct kloom_carrier *carrier, struct kloom_task *task)
{
	task->sp = current_pt_regs()->sp;
	kloom_identity_unload(carrier);
}

static __always_inline long return_to(struct kloom_carrier *carrier, struct kloom_task *task,
				      long result)
{
	current_pt_regs()->sp = task->sp;
	kloom_identity_load(carrier, task->identity);
	return result;
}

static noinline long go_home(struct kloom_carrier *carrier, long result)
{
	current_pt_regs()->sp = carrier->home_sp;
	kloom_identity_load_own(carrier);
	return result;
}

/* The executor may have been asked for, or taken, while nothing was watching this carrier. */
static void start_running(struct kloom_carrier *carrier)
{
	preempt_disable();
	kloom_carrier_enter(carrier, KLOOM_CARRIER_RUNNING);
	kloom_kick_if_due(carrier);
	preempt_enable();
}

/*
 * For a carrier that has been given an executor. 0, or the result to go home with: the library
 * does the pinning, since sched_setaffinity() knows what the thread is allowed.
 */
static long take_up_executor(struct kloom_carrier *carrier)
{
	int index = carrier->executor->index;

	if (carrier->told != index && carrier->tell_at && !put_user(index, carrier->tell_at))
		carrier->told = index;
	if (!carrier->runtime->pinned || carrier->pinned_to == index)
		return 0;
	carrier->pinned_to = index;
	return KLOOM_RUN_MOVED + index;
}

static __always_inline void begin_task(struct kloom_executor *executor,
				       struct kloom_carrier *carrier, struct kloom_task *task)
{
	kloom_mark_started(executor, task);
	trace_kloom_switch(executor, task);
	WRITE_ONCE(carrier->task, task);
}

static __always_inline struct kloom_task *take_next(struct kloom_executor *executor,
						    struct kloom_carrier *carrier)
{
	struct kloom_task *task;
	struct kloom_pick pick;

	lockdep_assert_held(&executor->lock);
	if (unlikely(executor->holder != carrier || !executor->rq.nr_queued))
		return NULL;
	pick = kloom_rq_peek(&executor->rq);
	task = kloom_task_of(pick.entity);
	if (unlikely(task->carrier))
		return NULL;

	kloom_rq_start(&executor->rq, pick);
	begin_task(executor, carrier, task);
	return task;
}

/* 0 with an executor to try; otherwise the carrier holds none and is to go home. */
static noinline long wait_as_spare(struct kloom_carrier *carrier)
{
	long result = -EINTR;

	kloom_carrier_enter(carrier, KLOOM_CARRIER_HOME);
	kloom_executor_release(carrier);
	kloom_identity_load_own(carrier);

	/* The last fput() of a file is put off until user mode, and a peer may be waiting for it. */
	if (task_work_pending(current) || signal_pending(current)) {
		kloom_seek_work(carrier->runtime);
		return result;
	}

	kloom_spare_offer(carrier);
	kloom_seek_work(carrier->runtime);
	result = kloom_spare_sleep(carrier) ?: take_up_executor(carrier);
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
		/* The time that it took to find work is nobody's. */
		carrier->charged = kloom_carrier_clock(carrier);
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

	result = result ?: take_up_executor(carrier);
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

static __always_inline void let_go(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;

	WRITE_ONCE(carrier->task, NULL);
	if (likely(executor->holder == carrier))
		kloom_rq_stop(&executor->rq);
}

/* Needs the lock. The task has waited or yielded. */
static __always_inline void give_up(struct kloom_carrier *carrier, struct kloom_task *task)
{
	kloom_charge(carrier, task);
	kloom_rq_end_burst(&carrier->executor->rq, &task->entity);
	let_go(carrier);
}

/*
 * Drops the lock, for a carrier that keeps its task or has lost the executor. That the lock was
 * held throughout means that no other executor can be given to it while it has this one.
 */
static noinline void step_aside_and_unlock(struct kloom_executor *executor,
					   struct kloom_carrier *carrier, struct kloom_task *queued)
	__releases(executor->lock)
{
	if (queued && executor->holder && executor->holder != carrier &&
	    kloom_rq_may_make_way(&executor->rq, &queued->entity, KLOOM_WOKEN))
		kloom_make_way(executor);
	kloom_executor_step_aside(executor, carrier);
	raw_spin_unlock_irq(&executor->lock);
	kloom_seek_work(carrier->runtime);
}

/*
 * Takes the lock, for a running task that is about to wait or end, having woken the one with this
 * id, if any. Gives that one if it is to follow at once; otherwise it has been queued.
 */
static __always_inline struct kloom_task *wake_and_lock(struct kloom_carrier *carrier, u64 id)
	__acquires(carrier->executor->lock)
{
	struct kloom_task *woken = kloom_task_claim_id(&carrier->runtime->tasks, id, KLOOM_EVENT_WAKE);
	struct kloom_executor *executor = carrier->executor;

	if (!IS_ERR_OR_NULL(woken)) {
		kloom_task_draw_near(woken, executor);
		if (likely(woken->executor == executor && !woken->bound && !carrier->task->bound &&
			   !READ_ONCE(executor->rq.nr_queued))) {
			raw_spin_lock_irq(&executor->lock);
			if (likely(executor->holder == carrier &&
				   kloom_rq_may_skip_queue(&executor->rq, &woken->entity)))
				return woken;
			raw_spin_unlock_irq(&executor->lock);
		}
		kloom_task_wake_owned(woken);
	}
	raw_spin_lock_irq(&executor->lock);
	return NULL;
}

/* To those who look in, it was queued for no time. */
static __always_inline void follow_with(struct kloom_executor *executor,
					struct kloom_carrier *carrier, struct kloom_task *woken)
{
	trace_kloom_ready(executor, woken);
	kloom_mark_queued(executor, woken, KLOOM_WOKEN);
	kloom_rq_skip_queue(&executor->rq, &woken->entity);
	begin_task(executor, carrier, woken);
}

/* Once it is suspended, the task is its waker's. takes_next saves taking the lock again. */
static __always_inline void suspend(struct kloom_carrier *carrier, struct kloom_task *task,
				    u64 wakes, bool takes_next)
{
	struct kloom_executor *executor = carrier->executor;
	bool bound = task->bound, queued;
	struct kloom_task *next;

	kloom_usage_stop(&task->usage);
	next = wake_and_lock(carrier, wakes);
	give_up(carrier, task);
	if (next)
		follow_with(executor, carrier, next);
	else if (unlikely(bound))
		keep(carrier, task, KLOOM_CARRIER_BOUND);
	queued = !kloom_task_suspend(task);
	if (unlikely(queued)) {
		trace_kloom_ready(executor, task);
		kloom_enqueue(executor, task, KLOOM_WOKEN);
	}
	if (!next && unlikely(bound || executor->holder != carrier)) {
		step_aside_and_unlock(executor, carrier, queued ? task : NULL);
		return;
	}
	if (!next && takes_next)
		take_next(executor, carrier);
	raw_spin_unlock_irq(&executor->lock);
}

static __always_inline void end_task(struct kloom_carrier *carrier, struct kloom_task *task,
				     u64 wakes, bool takes_next)
{
	struct kloom_executor *executor = carrier->executor;
	struct kloom_task *next = wake_and_lock(carrier, wakes);

	kloom_charge(carrier, task);
	kloom_rq_end_last_burst(&executor->rq, &task->entity);
	let_go(carrier);
	trace_kloom_exit(executor, task);
	kloom_task_free(task);
	kloom_count_end(executor);
	if (next)
		follow_with(executor, carrier, next);
	else if (takes_next)
		take_next(executor, carrier);
	raw_spin_unlock_irq(&executor->lock);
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
			return go_home(carrier, result);

		task = carrier->task;
		if (task->wait == KLOOM_WAITS_NOT)
			return return_to(carrier, task, task->result);
		if (unlikely(task->wait & KLOOM_WAITS_ABANDONED)) {
			if (task->identity)
				kloom_identity_drop(carrier->runtime, task);
			kloom_wait_finish(task);
			end_task(carrier, task, 0, false);
		} else {
			/* First, since the task's protection keys decide what may be copied. */
			return_to(carrier, task, 0);
			result = kloom_wait_resume(task);
			if (likely(result != -EAGAIN))
				return result;
			leave_task(carrier, task);
			suspend(carrier, task, 0, false);
		}

		cond_resched();
		if (unlikely(signal_pending(current)) && !carrier->kept)
			return go_home(carrier, wait_as_spare(carrier));
	}
}

static noinline long schedule_task(struct kloom_carrier *carrier)
{
	return __schedule_task(carrier);
}

/* Queues the task that was given up, and drops the lock. An eager child goes in front of it. */
static __always_inline void queue_and_unlock(struct kloom_carrier *carrier, struct kloom_task *task,
					     enum kloom_reason why, struct kloom_task *child)
	__releases(carrier->executor->lock)
{
	struct kloom_executor *executor = carrier->executor;

	if (task->bound)
		keep(carrier, task, KLOOM_CARRIER_BOUND);
	kloom_enqueue(executor, task, why);
	if (child) {
		kloom_count_spawn(executor);
		kloom_enqueue(executor, child, why);
	}
	if (task->bound || executor->holder != carrier) {
		step_aside_and_unlock(executor, carrier, task);
	} else {
		take_next(executor, carrier);
		raw_spin_unlock_irq(&executor->lock);
	}
}

static noinline long queue_and_switch(struct kloom_carrier *carrier, struct kloom_task *task,
				      enum kloom_reason why, struct kloom_task *child)
	__releases(carrier->executor->lock)
{
	queue_and_unlock(carrier, task, why, child);
	return schedule_task(carrier);
}

/* The running task will return result later. */
static noinline long requeue(struct kloom_carrier *carrier, enum kloom_reason why, long result,
			     struct kloom_task *child)
{
	struct kloom_task *task = carrier->task;

	leave_task(carrier, task);
	task->result = result;
	raw_spin_lock_irq(&carrier->executor->lock);
	give_up(carrier, task);
	return queue_and_switch(carrier, task, why, child);
}

long kloom_switch_yield(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;
	struct kloom_task *task = carrier->task, *next;
	struct kloom_entity *entity;

	leave_task(carrier, task);
	task->result = 0;
	raw_spin_lock_irq(&executor->lock);
	give_up(carrier, task);
	entity = kloom_rq_peek_to_trade(&executor->rq, &task->entity);
	next = kloom_task_of(entity);
	if (unlikely(!entity || executor->holder != carrier || task->bound || next->carrier))
		return queue_and_switch(carrier, task, KLOOM_YIELDED, NULL);

	kloom_mark_queued(executor, task, KLOOM_YIELDED);
	kloom_rq_trade(&executor->rq, &task->entity, entity);
	begin_task(executor, carrier, next);
	raw_spin_unlock_irq(&executor->lock);

	if (unlikely(next->wait != KLOOM_WAITS_NOT))
		return schedule_task(carrier);
	return return_to(carrier, next, next->result);
}

/* A tick may be charging the task just now, and then this is off by what it charges. */
static s64 burst_so_far(const struct kloom_carrier *carrier)
{
	/* See above. */
	return data_race(carrier->task->entity.burst - carrier->charged) +
	       kloom_carrier_clock(carrier);
}

static noinline long suspend_and_switch(struct kloom_carrier *carrier)
{
	struct kloom_task *task = carrier->task;

	leave_task(carrier, task);
	suspend(carrier, task, 0, true);
	return __schedule_task(carrier);
}

/* A task whose requests never have to wait is stopped here, where it need not keep a thread. */
static noinline long stop_if_due(struct kloom_carrier *carrier, long result)
{
	const struct kloom_rq *rq = &carrier->executor->rq;

	if (kloom_should_preempt(carrier) || kloom_rq_stops_in_call(rq, burst_so_far(carrier)))
		return requeue(carrier, KLOOM_STOPPED, result, NULL);
	if (kloom_rq_yields_in_call(rq, carrier->calls))
		return requeue(carrier, KLOOM_YIELDED, result, NULL);
	return result;
}

/* Ends a request that may wait. A result of -EAGAIN means that the task's wait has been set up. */
long kloom_switch_after(struct kloom_carrier *carrier, long result)
{
	if (result == -EAGAIN)
		return suspend_and_switch(carrier);
	if (++carrier->calls % KLOOM_CALLS_PER_CHECK && likely(!kloom_should_preempt(carrier)))
		return result;
	return stop_if_due(carrier, result);
}

/* The same for a request before which the mail has not been delivered. */
long kloom_switch_after_wait(struct kloom_carrier *carrier, long result)
{
	struct kloom_task *task = carrier->task;

	if (unlikely(result != -EAGAIN)) {
		kloom_mailbox_deliver(carrier->executor);
		return kloom_switch_after(carrier, result);
	}
	leave_task(carrier, task);
	suspend(carrier, task, kloom_mailbox_take(carrier->executor), true);
	return __schedule_task(carrier);
}

long kloom_switch_to_child(struct kloom_carrier *carrier, struct kloom_task *child)
{
	child->executor = carrier->executor;
	return requeue(carrier, KLOOM_EAGER, 0, child);
}

static noinline long retire(struct kloom_carrier *carrier)
{
	kloom_carrier_enter(carrier, KLOOM_CARRIER_HOME);
	kloom_executor_release(carrier);
	kloom_seek_work(carrier->runtime);
	return go_home(carrier, KLOOM_RUN_RETIRE);
}

/* The thread retires, and the task goes on as the first on another. */
long kloom_switch_move(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;
	struct kloom_task *task = carrier->task;

	if (task->bound || task->identity)
		return -EINVAL;
	leave_task(carrier, task);
	task->result = 0;
	raw_spin_lock_irq(&executor->lock);
	give_up(carrier, task);
	kloom_enqueue(executor, task, KLOOM_EAGER);
	raw_spin_unlock_irq(&executor->lock);
	return retire(carrier);
}

long kloom_switch_exit(struct kloom_carrier *carrier, u64 joiner)
{
	struct kloom_task *task = carrier->task;
	bool bound;

	if (task->identity) {
		carrier->runtime->identity_ops->exit(carrier);
		kloom_identity_drop(carrier->runtime, task);
	}
	bound = task->bound;
	end_task(carrier, task, joiner, !bound);
	return likely(!bound) ? __schedule_task(carrier) : retire(carrier);
}

long kloom_switch_run(struct kloom_carrier *carrier, u32 __user *tell_at)
{
	if (kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) ||
	    kloom_carrier_is(carrier, KLOOM_CARRIER_PREEMPTED))
		return -EBUSY;
	carrier->told = READ_ONCE(carrier->executor)->index;
	if (tell_at && put_user(carrier->told, tell_at))
		return -EFAULT;
	carrier->tell_at = tell_at;
	carrier->home_sp = current_pt_regs()->sp;
	carrier->switch_ip = instruction_pointer(current_pt_regs());
	/* It was sent home to move to its executor's CPU. */
	if (kloom_carrier_is(carrier, KLOOM_CARRIER_CALLED))
		kloom_carrier_enter(carrier, KLOOM_CARRIER_RUNNING);
	return schedule_task(carrier);
}

/* For a carrier that has been asked to stop. Needs the lock. False if its task may as well run on. */
static bool is_due(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;

	kloom_charge(carrier, carrier->task);
	if (executor->holder != carrier || !kloom_rq_time_left(&executor->rq))
		return true;
	WRITE_ONCE(executor->preempt_requested, false);
	return false;
}

/* Needs the lock. Gives the reason for which the task is to be queued. */
static enum kloom_reason count_preemption(struct kloom_carrier *carrier, struct kloom_task *task)
{
	struct kloom_executor *executor = carrier->executor;

	executor->preemptions++;
	task->usage.preemptions++;
	trace_kloom_preempt(executor, task);
	return executor->holder == carrier ? KLOOM_PREEMPTED : KLOOM_UNBLOCKED;
}

static bool queue_preempted(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;
	struct kloom_task *task = carrier->task;

	raw_spin_lock_irq(&executor->lock);
	if (!is_due(carrier)) {
		raw_spin_unlock_irq(&executor->lock);
		return false;
	}
	WRITE_ONCE(carrier->task, NULL);
	keep(carrier, task, KLOOM_CARRIER_PREEMPTED);
	kloom_enqueue(executor, task, count_preemption(carrier, task));
	step_aside_and_unlock(executor, carrier, task);
	return true;
}

/* The task keeps its thread and its stack pointer: only the executor moves. */
long kloom_switch_preempt(struct kloom_carrier *carrier)
{
	long result;

	if (kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING)) {
		if (!queue_preempted(carrier))
			return 0;
	} else if (!kloom_carrier_is(carrier, KLOOM_CARRIER_PREEMPTED)) {
		return -EPERM;
	}
	/* If it is wanted back already, that need not wait for a way out and another signal. */
	do
		result = wait_for_kept_task(carrier);
	while (!result && kloom_should_preempt(carrier) && queue_preempted(carrier));
	return result;
}

/* 0 once the carrier has a task; otherwise the result to go home with. */
long kloom_switch_find(struct kloom_carrier *carrier)
{
	return find_task(carrier);
}

/* The task waits for KLOOM_EVENT_READY. */
void kloom_switch_suspend(struct kloom_carrier *carrier, bool for_lock)
{
	struct kloom_task *task = carrier->task;

	task->wait = KLOOM_WAITS_EVENT;
	kloom_wait_begin(task, KLOOM_EVENT_READY, KLOOM_DEADLINE_NEVER);
	if (for_lock)
		kloom_wait_for_libc_lock(task);
	suspend(carrier, task, 0, true);
}

bool kloom_switch_is_due(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;
	bool due;

	raw_spin_lock_irq(&executor->lock);
	due = is_due(carrier);
	raw_spin_unlock_irq(&executor->lock);
	return due;
}

/* Queues the task, which has either yielded or been preempted. */
void kloom_switch_give_way(struct kloom_carrier *carrier, bool yields)
{
	struct kloom_executor *executor = carrier->executor;
	struct kloom_task *task = carrier->task;
	enum kloom_reason why = KLOOM_YIELDED;

	raw_spin_lock_irq(&executor->lock);
	if (yields) {
		give_up(carrier, task);
	} else {
		kloom_charge(carrier, task);
		why = count_preemption(carrier, task);
		let_go(carrier);
	}
	queue_and_unlock(carrier, task, why, NULL);
}

/* For a task that has all its registers in memory, as at a yield. */
long kloom_switch_preempt_without_thread(struct kloom_carrier *carrier)
{
	if (!kloom_switch_is_due(carrier))
		return 0;
	leave_task(carrier, carrier->task);
	carrier->task->result = 0;
	kloom_switch_give_way(carrier, false);
	return schedule_task(carrier);
}

void kloom_switch_end(struct kloom_carrier *carrier)
{
	end_task(carrier, carrier->task, 0, false);
}

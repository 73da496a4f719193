// SPDX-License-Identifier: GPL-2.0-only
/*
 * The switch between tasks. Every task that is not running is stopped in an ioctl that was made
 * from the same instruction, with its registers pushed on its own stack. So to switch, the ioctl
 * only has to return with another task's stack pointer. The kernel touches no user stack on the
 * way, which is why another carrier can resume a task the moment that this carrier has given the
 * task up.
 *
 * A carrier that has no task to return to goes "home": it returns on the stack on which it called
 * KLOOM_IOC_RUN.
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

/*
 * Kicks ignore a carrier that is not RUNNING, so this checks whether a preemption was requested, or
 * the executor taken away, before the change of state.
 */
static void start_running(struct kloom_carrier *carrier)
{
	preempt_disable();
	kloom_carrier_enter(carrier, KLOOM_CARRIER_RUNNING);
	kloom_kick_if_due(carrier);
	preempt_enable();
}

/*
 * For a carrier that has just been given an executor. Tells user space the executor's index, and
 * returns 0, or the result to go home with if the thread must first move to the executor's CPU. The
 * library does that move, since sched_setaffinity() knows which CPUs the thread may use.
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

/*
 * Starts the executor's next task on this carrier. Returns NULL if the carrier has lost the
 * executor, if nothing is queued, or if another carrier keeps the next task.
 */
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

/*
 * Gives up the executor and sleeps as a spare. Returns 0 once the carrier has an executor again, or
 * else the result to go home with.
 */
static noinline long wait_as_spare(struct kloom_carrier *carrier)
{
	long result = -EINTR;

	kloom_carrier_enter(carrier, KLOOM_CARRIER_HOME);
	kloom_executor_release(carrier);
	kloom_identity_load_own(carrier);
	if (carrier->is_rescuer)
		return KLOOM_RUN_RETIRE;

	/* The last fput() of a file is deferred to user mode, and a peer may be waiting for it. */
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

/* Returns 0 once the carrier has a task, or else the result to go home with. */
static __always_inline long find_task(struct kloom_carrier *carrier)
{
	for (bool searched = false;; searched = true) {
		struct kloom_executor *executor = carrier->executor;
		struct kloom_task *task = NULL;
		long result;

		/* A task that this check misses is seen when the carrier gives the executor up. */
		if (READ_ONCE(executor->rq.nr_queued)) {
			raw_spin_lock_irq(&executor->lock);
			/* No task is charged for the time that it took to find work. */
			carrier->charged = kloom_carrier_clock(carrier);
			task = take_next(executor, carrier);
			raw_spin_unlock_irq(&executor->lock);
		}
		if (likely(task)) {
			/* If there was work for this carrier, there may be some for another. */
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

/*
 * Returns 0 once the kept task may run, or else the result to go home with. The sleep is
 * interruptible so that setuid(), job control and the kernel's freezer can reach the thread.
 */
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
		/* A rescuer now has an executor, and only the tie keeps it from other tasks. */
		if (unlikely(carrier->is_rescuer))
			kloom_carrier_tie(carrier);
		start_running(carrier);
	}
	return result;
}

/* From here on the carrier runs no other task. The caller must now queue or suspend this task. */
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

/* Ends the burst of a task that waits or yields, and lets it go. Needs the executor's lock. */
static __always_inline void give_up(struct kloom_carrier *carrier, struct kloom_task *task)
{
	kloom_charge(carrier, task);
	kloom_rq_end_burst(&carrier->executor->rq, &task->entity);
	let_go(carrier);
}

/*
 * Passes the executor on and drops its lock, for a carrier that keeps its task or has lost the
 * executor. queued is the task that the caller has just queued, or NULL. The lock has been held
 * since before that task was queued, so no thief can have given the carrier a second executor.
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
 * For a running task that is about to wait or end. Wakes the task with the given id, if there is
 * such a task, and takes the executor's lock. If the woken task can run next without being queued,
 * it is returned, and the caller must start it. Otherwise the result is NULL.
 */
static __always_inline struct kloom_task *wake_and_lock(struct kloom_carrier *carrier, u64 id)
	__acquires(carrier->executor->lock)
{
	struct kloom_task *woken =
		kloom_task_claim_id(&carrier->runtime->tasks, id, KLOOM_EVENT_WAKE);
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

/* Starts a woken task without queueing it. Tracing and statistics see it queued for no time. */
static __always_inline void follow_with(struct kloom_executor *executor,
					struct kloom_carrier *carrier, struct kloom_task *woken)
{
	trace_kloom_ready(executor, woken);
	kloom_mark_queued(executor, woken, KLOOM_WOKEN);
	kloom_rq_skip_queue(&executor->rq, &woken->entity);
	begin_task(executor, carrier, woken);
}

/*
 * Suspends the running task, which from then on belongs to whoever wakes it. wakes is the id of a
 * task to wake first, or 0. With takes_next, this also starts the next task, which saves taking the
 * lock again.
 */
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

/* Ends the running task. wakes and takes_next are as for suspend(). */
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

/*
 * Returns into a task: the carrier's present task, the task that it keeps, or the next that it
 * finds. If that task was waiting, this first tries to complete the wait, and looks for another
 * task if the wait has to go on. The result is that of the task's request, or of KLOOM_IOC_RUN if
 * the carrier goes home.
 */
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
			/* Load the task first: its protection keys decide what may be copied. */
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

/* Queues the task that was given up, with any eager child in front of it, and drops the lock. */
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

/* Queues the running task and switches. The task's request returns result when it runs again. */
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

/* Returns the length of the running task's burst, without taking the lock. */
static s64 burst_so_far(const struct kloom_carrier *carrier)
{
	/* If a tick is charging the task just now, the result is only off by that charge. */
	return data_race(carrier->task->entity.burst - carrier->charged) +
	       kloom_carrier_clock(carrier);
}

static noinline long suspend_and_switch(struct kloom_carrier *carrier)
{
	struct kloom_task *task = carrier->task;

	carrier->calls = 0;
	leave_task(carrier, task);
	suspend(carrier, task, 0, true);
	return __schedule_task(carrier);
}

/*
 * Stops a task at the end of a request that did not have to wait, if its time is up. Unlike a task
 * that is preempted later by a signal, a task that stops here need not keep its thread.
 */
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

/*
 * Like kloom_switch_after(), for a request that began without delivering the mailbox's wake. If the
 * task waits, the carrier may switch straight to the task that the mailbox names.
 */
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

/* Retires this thread, and queues its task at the front, to go on with another thread. */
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
	/* A CALLED carrier is a rescuer, or is back from moving to its executor's CPU. */
	if (kloom_carrier_is(carrier, KLOOM_CARRIER_CALLED))
		start_running(carrier);
	return schedule_task(carrier);
}

/*
 * For a carrier that has been asked to stop: asks the policy once more. Returns false, and
 * withdraws the preemption, if the task may run on after all. Needs the executor's lock.
 */
static bool is_due(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;

	kloom_charge(carrier, carrier->task);
	if (executor->holder != carrier || !kloom_rq_time_left(&executor->rq))
		return true;
	WRITE_ONCE(executor->preempt_requested, false);
	return false;
}

/* Counts a preemption, and returns the reason to queue the task with. Needs the executor's lock. */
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
	/* If the task must stop again already, that need not wait for another signal. */
	do
		result = wait_for_kept_task(carrier);
	while (!result && kloom_should_preempt(carrier) && queue_preempted(carrier));
	return result;
}

/* Returns 0 once the carrier has a task, or else the result to go home with. */
long kloom_switch_find(struct kloom_carrier *carrier)
{
	return find_task(carrier);
}

/* Suspends the running task until KLOOM_EVENT_READY. */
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

/* Queues the running task, which has either yielded or been preempted. */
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

/* Preempts a task that has saved all its registers in memory, and so needs no thread. */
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

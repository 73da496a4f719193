// SPDX-License-Identifier: GPL-2.0-only
/* Passes executors between carriers, and asks an executor's holder to stop its task. */
#include <linux/sched.h>

#include "sched/count.h"
#include "sched/kick.h"
#include "sched/trace.h"

void kloom_executor_init(struct kloom_runtime *runtime, unsigned int index, bool cooperative,
			 s64 slice)
{
	struct kloom_executor *executor = &runtime->executors[index];

	executor->runtime = runtime;
	executor->mailbox = &runtime->mailboxes[index].wake;
	executor->index = index;
	raw_spin_lock_init(&executor->lock);
	kloom_rq_init(&executor->rq, cooperative, slice, KLOOM_WEIGHT_DEFAULT);
	kloom_delays_add_class(&executor->delays, 0, &executor->delays.of_default_class);
	INIT_LIST_HEAD(&executor->with_thread);
	set_bit(index, runtime->vacant);
}

/* Locks the task's executor and disables interrupts. The task may be stolen until then. */
struct kloom_executor *kloom_executor_lock_of(const struct kloom_task *task)
	__acquires(executor->lock)
{
	for (;;) {
		struct kloom_executor *executor = READ_ONCE(task->executor);

		raw_spin_lock_irq(&executor->lock);
		if (executor == READ_ONCE(task->executor))
			return executor;
		raw_spin_unlock_irq(&executor->lock);
	}
}

/*
 * Returns a task's CPU time, or 0 if the task has ended. The time includes the present burst up to
 * now if the task is the caller's own, or is running on its executor's holder.
 */
u64 kloom_task_cpu_time(struct kloom_runtime *runtime, u64 id)
{
	struct kloom_executor *executor;
	struct kloom_carrier *carrier;
	struct kloom_task *task;
	u64 time = 0;

	rcu_read_lock_sched();
	task = kloom_task_in(&runtime->tasks, id & KLOOM_SLOT_MASK);
	if (task && kloom_task_id(task) == id) {
		executor = kloom_executor_lock_of(task);
		carrier = kloom_this_carrier();
		if (!carrier || carrier->task != task)
			carrier = executor->holder;
		if (carrier && READ_ONCE(carrier->task) == task)
			kloom_charge(carrier, task);
		time = task->usage.cpu_time;
		raw_spin_unlock_irq(&executor->lock);
	}
	rcu_read_unlock_sched();
	return time;
}

/*
 * The tick is not stopped when an executor becomes vacant, but only when a tick finds no holder. So
 * a short idle spell does not cost setting the timer again.
 */
void kloom_executor_start_ticking(struct kloom_executor *executor)
{
	lockdep_assert_held(&executor->lock);
	if (!executor->ticking && kloom_rq_preempts(&executor->rq)) {
		WRITE_ONCE(executor->ticking, true);
		kloom_executor_tick_after(executor, executor->rq.period);
	}
}

/* Brings the next tick forward. Setting the timer is costly, so it stays if nearly soon enough. */
static void tick_within(struct kloom_executor *executor, s64 delay)
{
	if (executor->ticking && delay < executor->rq.period &&
	    hrtimer_get_expires(&executor->tick) - ktime_get() > delay + delay / 4)
		kloom_executor_tick_after(executor, delay);
}

static void set_holder(struct kloom_executor *executor, struct kloom_carrier *carrier)
{
	lockdep_assert_held(&executor->lock);
	WRITE_ONCE(executor->holder, carrier);
	WRITE_ONCE(executor->preempt_requested, false);
	clear_bit(executor->index, executor->runtime->vacant);
	kloom_executor_start_ticking(executor);
}

/* Gives a vacant executor back to the running carrier that had lost it. */
void kloom_executor_take_back(struct kloom_executor *executor, struct kloom_carrier *carrier)
{
	kloom_rq_resume(&executor->rq, carrier->task ? &carrier->task->entity : NULL);
	set_holder(executor, carrier);
	trace_kloom_switch(executor, carrier->task);
}

bool kloom_executor_give_to_spare(struct kloom_executor *executor)
{
	struct kloom_carrier *spare = kloom_spare_take(executor);

	if (!spare)
		return false;
	kloom_rq_resume(&executor->rq, NULL);
	set_holder(executor, spare);
	wake_up_process(spare->thread);
	return true;
}

/* Starts a queued task on the carrier that keeps it, which becomes the executor's holder. */
static void give_to_keeper(struct kloom_executor *executor, struct kloom_task *task)
{
	struct kloom_carrier *carrier = task->carrier;

	list_del_init(&carrier->link);
	WRITE_ONCE(task->carrier, NULL);
	WRITE_ONCE(carrier->executor, executor);
	kloom_rq_start(&executor->rq, (struct kloom_pick){ &task->entity });
	kloom_mark_started(executor, task);
	trace_kloom_switch(executor, task);
	set_holder(executor, carrier);
	/* Pairs with the acquire in wait_for_kept_task(). */
	smp_store_release(&carrier->task, task);
	wake_up_process(carrier->thread);
}

/*
 * Gives a queued task to a new carrier, out of turn. The task starts without the executor, as it
 * runs after a blocking call. Returns -ESRCH if the task is not queued, or has a thread already.
 * The caller must keep the task from ending.
 */
int kloom_take_to_rescue(struct kloom_carrier *carrier, u64 id)
{
	struct kloom_task *task = kloom_task_in(&carrier->runtime->tasks, id & KLOOM_SLOT_MASK);
	struct kloom_executor *executor = kloom_executor_lock_of(task);
	bool takes = kloom_is_queued_on(task, executor) && !task->carrier;

	if (takes) {
		kloom_dequeue(executor, task);
		kloom_delay_end(&executor->delays, task);
		task->usage.switches++;
		task->usage.thread = task_pid_nr(current);
		carrier->is_rescuer = true;
		carrier->charged = kloom_carrier_clock(carrier);
		WRITE_ONCE(carrier->executor, executor);
		WRITE_ONCE(carrier->task, task);
		kloom_carrier_enter(carrier, KLOOM_CARRIER_CALLED);
	}
	raw_spin_unlock_irq(&executor->lock);
	return takes ? 0 : -ESRCH;
}

/*
 * Finds a holder for a vacant executor that has tasks queued. If the next task needs a spare and
 * there is none, a task that has a thread of its own runs out of turn.
 */
void kloom_executor_find_holder(struct kloom_executor *executor)
{
	struct kloom_task *next = kloom_task_of(kloom_rq_peek(&executor->rq).entity);

	lockdep_assert_held(&executor->lock);
	if (!next->carrier) {
		if (kloom_executor_give_to_spare(executor))
			return;
		executor->shortages++;
		if (list_empty(&executor->with_thread))
			return;
		next = list_first_entry(&executor->with_thread, struct kloom_carrier, link)->kept;
	}
	give_to_keeper(executor, next);
}

/*
 * The carrier stops holding the executor, if it did. If the executor is then vacant and has tasks
 * queued, it goes to a carrier that can run them.
 */
void kloom_executor_step_aside(struct kloom_executor *executor, struct kloom_carrier *carrier)
{
	lockdep_assert_held(&executor->lock);
	if (executor->holder == carrier) {
		trace_kloom_switch(executor, NULL);
		kloom_rq_stop(&executor->rq);
		WRITE_ONCE(executor->holder, NULL);
		set_bit(executor->index, executor->runtime->vacant);
		if (executor->credit)
			kloom_count_set_credit(executor, 0);
	}
	if (!executor->holder && executor->rq.nr_queued)
		kloom_executor_find_holder(executor);
}

/*
 * Lends a short turn to a queued task that holds a lock which another task wants. If holder is
 * NULL, the policy guesses which task has the lock.
 */
void kloom_executor_lend(struct kloom_executor *executor, struct kloom_task *holder)
{
	s64 length = kloom_rq_lend(&executor->rq, holder ? &holder->entity : NULL);

	if (length)
		tick_within(executor, length);
}

/* Takes the executor from a holder that cannot use it, or will not stop. */
void kloom_executor_hand_off(struct kloom_executor *executor)
{
	struct kloom_carrier *holder = executor->holder;
	struct kloom_task *task = READ_ONCE(holder->task);

	if (task) {
		/* A task that would not stop is counted as preempted instead, when it does stop. */
		if (kloom_carrier_is(holder, KLOOM_CARRIER_BLOCKED) || !READ_ONCE(holder->on_cpu))
			task->usage.handoffs++;
		task->usage.thread = task_pid_nr(holder->thread);
		kloom_charge(holder, task);
	}
	if (kloom_carrier_is(holder, KLOOM_CARRIER_BLOCKED) && READ_ONCE(holder->waits_for_lock))
		kloom_executor_lend(executor, NULL);
	trace_kloom_handoff(executor, task);
	executor->handoffs++;
	kloom_executor_step_aside(executor, holder);
}

void kloom_executor_release(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;

	raw_spin_lock_irq(&executor->lock);
	if (executor->holder == carrier)
		kloom_executor_step_aside(executor, carrier);
	raw_spin_unlock_irq(&executor->lock);
}

void kloom_executor_request_preempt(struct kloom_executor *executor)
{
	struct kloom_carrier *holder = executor->holder;

	lockdep_assert_held(&executor->lock);
	if (executor->preempt_requested)
		return;
	WRITE_ONCE(holder->kicks, 0);
	WRITE_ONCE(executor->preempt_requested, true);
	/*
	 * Pairs with the scheduler's barrier: a holder that migrates past the kick sees the flag.
	 */
	smp_mb();
	kloom_kick_cpu(task_cpu(holder->thread));
}

/*
 * Asks the policy whether the running task should stop, and either requests a preemption or sets
 * the tick for the next review. The executor must have a holder.
 */
void kloom_executor_review(struct kloom_executor *executor)
{
	s64 time_left;

	kloom_charge_if_running(executor->holder);
	time_left = kloom_rq_time_left(&executor->rq);
	if (time_left)
		tick_within(executor, time_left);
	else
		kloom_executor_request_preempt(executor);
}

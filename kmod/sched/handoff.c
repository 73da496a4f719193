// SPDX-License-Identifier: GPL-2.0-only
/*
 * A preempt notifier follows each carrier's thread on and off the CPU. When the thread blocks while
 * it runs a task, the executor is handed off to another carrier. The notifier runs with the
 * kernel's run queue locked, so it leaves the hand-off itself to an irq_work.
 */
#include "base/compat.h"
#include "sched/balance.h"
#include "sched/handoff.h"
#include "sched/mailbox.h"
#include "sched/preempt.h"

static void hand_off(struct irq_work *work)
{
	struct kloom_carrier *carrier = container_of(work, struct kloom_carrier, handoff);
	struct kloom_executor *executor = READ_ONCE(carrier->executor);
	unsigned long flags;

	raw_spin_lock_irqsave(&executor->lock, flags);
	if (kloom_carrier_is(carrier, KLOOM_CARRIER_BLOCKED) && executor->holder == carrier) {
		kloom_executor_hand_off(executor);
		/*
		 * Have the tick deliver the mailbox's wake. This irq_work cannot, since it may run
		 * after the task records have been freed.
		 */
		if (kloom_has_mail(executor) && executor->ticking)
			kloom_executor_tick_after(executor, 0);
	}
	raw_spin_unlock_irqrestore(&executor->lock, flags);
	kloom_seek_work(carrier->runtime);
}

static void carrier_sched_out(struct preempt_notifier *notifier, struct task_struct *next)
{
	struct kloom_carrier *carrier = container_of(notifier, struct kloom_carrier, notifier);

	__this_cpu_write(kloom_cpu_carrier, NULL);
	WRITE_ONCE(carrier->on_cpu, false);
	kloom_carrier_stop_clock(carrier);

	/*
	 * A changed address space is the only sign that a module gets of exit or exec. The
	 * scheduler is walking the list of notifiers, so the link's next must stay valid.
	 */
	if (unlikely(current->mm != carrier->runtime->mm)) {
		hlist_del_rcu(&notifier->link);
		irq_work_queue(&carrier->lost);
		return;
	}

	if (!kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING))
		return;
	if (carrier->task)
		kloom_usage_sched_out(&carrier->task->usage);

	/* A thread that is preempted just before it sleeps looks blocked too, which is harmless. */
	if (task_is_running(current) || !kloom_rq_preempts(&carrier->executor->rq))
		return;
	WRITE_ONCE(carrier->kicks, 0);
	WRITE_ONCE(carrier->waits_for_lock, kloom_is_waiting_for_lock());
	kloom_carrier_enter(carrier, KLOOM_CARRIER_BLOCKED);
	if (kloom_holds_executor(carrier))
		irq_work_queue(&carrier->handoff);
}

static void resume_tick(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor;
	unsigned long flags;

	WRITE_ONCE(carrier->on_cpu, true);
	/* Pairs with the barrier in keeps_ticking(). */
	smp_mb();
	executor = READ_ONCE(carrier->executor);
	if (READ_ONCE(executor->ticking))
		return;
	raw_spin_lock_irqsave(&executor->lock, flags);
	if (executor->holder == carrier)
		kloom_executor_start_ticking(executor);
	raw_spin_unlock_irqrestore(&executor->lock, flags);
}

/* To the policy, a blocking call ends a burst like any other wait. */
static void end_blocking_call(struct kloom_carrier *carrier, struct kloom_task *task)
{
	struct kloom_executor *executor = carrier->executor;

	kloom_charge(carrier, task);
	if (carrier->waits_for_lock && executor->holder && executor->holder != carrier)
		kloom_rq_note_lock_wait(&executor->rq, &task->entity);
	kloom_rq_end_burst(&executor->rq, &task->entity);
}

/*
 * The thread has a CPU again, and takes its executor back if that is vacant. The state changes
 * under the executor's lock, so a pending hand_off() either has acted already or will do nothing.
 */
static noinline void come_back(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;
	unsigned long flags;

	raw_spin_lock_irqsave(&executor->lock, flags);
	if (kloom_carrier_is(carrier, KLOOM_CARRIER_BLOCKED)) {
		kloom_carrier_enter(carrier, KLOOM_CARRIER_RUNNING);
		if (carrier->task)
			end_blocking_call(carrier, carrier->task);
	}
	if (!executor->holder && (!carrier->is_rescuer || carrier->is_tied))
		kloom_executor_take_back(executor, carrier);
	raw_spin_unlock_irqrestore(&executor->lock, flags);
}

static void carrier_sched_in(struct preempt_notifier *notifier, int cpu)
{
	struct kloom_carrier *carrier = container_of(notifier, struct kloom_carrier, notifier);
	bool blocked = kloom_carrier_is(carrier, KLOOM_CARRIER_BLOCKED);

	__this_cpu_write(kloom_cpu_carrier, carrier);
	kloom_carrier_start_clock(carrier);
	resume_tick(carrier);
	if (!blocked && !kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING))
		return;
	if (carrier->task)
		kloom_usage_sched_in(&carrier->task->usage);
	if (blocked || !kloom_holds_executor(carrier))
		come_back(carrier);
	kloom_kick_if_due(carrier);
}

static struct preempt_ops carrier_notifier_ops = {
	.sched_in = carrier_sched_in,
	.sched_out = carrier_sched_out,
};

void kloom_handoff_start(struct kloom_carrier *carrier)
{
	carrier->on_cpu = true;
	init_irq_work(&carrier->handoff, hand_off);
	preempt_notifier_init(&carrier->notifier, &carrier_notifier_ops);

	preempt_disable();
	carrier->clock = local_clock();
	preempt_notifier_register(&carrier->notifier);
	__this_cpu_write(kloom_cpu_carrier, carrier);
	preempt_enable();
}

void kloom_handoff_stop(struct kloom_carrier *carrier)
{
	lockdep_assert_preemption_disabled();
	__this_cpu_write(kloom_cpu_carrier, NULL);
	preempt_notifier_unregister(&carrier->notifier);
}

// SPDX-License-Identifier: GPL-2.0-only
/* Carriers: how a thread becomes one and stops being one, and hand-off when it blocks. */
#include <linux/module.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "sched/executor.h"
#include "sched/nudge.h"
#include "wait/wait.h"

DEFINE_PER_CPU(struct kloom_carrier *, kloom_cpu_carrier);

static struct workqueue_struct *dismissals;

/* A waker may hold the task just now, so it is left for the next carrier that picks it to end. */
static void abandon_kept_task(struct kloom_carrier *carrier)
{
	struct kloom_task *task = carrier->kept;
	struct kloom_executor *executor = kloom_executor_lock_of(task);
	bool still_kept = task->carrier == carrier;
	u64 id = kloom_task_id(task);

	if (still_kept) {
		list_del_init(&carrier->link);
		task->wait |= KLOOM_WAITS_ABANDONED;
		WRITE_ONCE(task->carrier, NULL);
	}
	raw_spin_unlock_irq(&executor->lock);
	if (still_kept)
		kloom_task_signal_id(carrier->runtime, id, KLOOM_EVENT_ABANDON, NULL);
}

/* The notifier is unlinked, so this is the last use of the carrier. */
static void dismiss(struct kloom_carrier *carrier)
{
	struct kloom_runtime *runtime = carrier->runtime;

	irq_work_sync(&carrier->handoff);
	if (carrier->kept)
		abandon_kept_task(carrier);
	kloom_executor_release(carrier);
	if (carrier->task) {
		kloom_wait_finish(carrier->task);
		kloom_task_end(runtime, carrier->task);
	}

	kloom_spares_dismiss(&runtime->spares);
	kloom_runtime_break_cycles(runtime);
	put_task_struct(carrier->thread);
	/* hand_off() can run on two CPUs at once, and the sync waited for only one of them. */
	kfree_rcu(carrier, rcu);
	kloom_runtime_put(runtime);
}

static void dismiss_lost(struct work_struct *work)
{
	struct kloom_carrier *carrier = container_of(work, struct kloom_carrier, dismissal);

	irq_work_sync(&carrier->lost);
	dismiss(carrier);
}

/* Unloading waits for the work, so rmmod need not fail while that is pending. */
static void queue_dismissal(struct irq_work *work)
{
	struct kloom_carrier *carrier = container_of(work, struct kloom_carrier, lost);

	queue_work(dismissals, &carrier->dismissal);
	module_put(THIS_MODULE);
}

static void hand_off(struct irq_work *work)
{
	struct kloom_carrier *carrier = container_of(work, struct kloom_carrier, handoff);
	struct kloom_executor *executor = READ_ONCE(carrier->executor);
	unsigned long flags;

	raw_spin_lock_irqsave(&executor->lock, flags);
	if (READ_ONCE(carrier->blocked) && executor->holder == carrier)
		kloom_executor_hand_off(executor);
	raw_spin_unlock_irqrestore(&executor->lock, flags);
	kloom_executors_seek_work(carrier->runtime);
}

static bool is_preemptible(const struct kloom_carrier *carrier)
{
	return carrier->state == KLOOM_CARRIER_RUNNING && !carrier->runtime->cooperative;
}

static void carrier_sched_out(struct preempt_notifier *notifier, struct task_struct *next)
{
	struct kloom_carrier *carrier = container_of(notifier, struct kloom_carrier, notifier);

	__this_cpu_write(kloom_cpu_carrier, NULL);
	WRITE_ONCE(carrier->on_cpu, false);

	/* Nothing tells a module of exit or exec. The caller still follows the link's next. */
	if (unlikely(current->mm != carrier->runtime->mm)) {
		hlist_del_rcu(&notifier->link);
		irq_work_queue(&carrier->lost);
		return;
	}

	if (carrier->state == KLOOM_CARRIER_RUNNING && carrier->task)
		kloom_usage_sched_out(&carrier->task->usage);

	/* Being preempted just before a sleep looks the same, and does no harm. */
	if (!is_preemptible(carrier) || task_is_running(current))
		return;
	WRITE_ONCE(carrier->nudges, 0);
	if (kloom_holds_executor(carrier)) {
		WRITE_ONCE(carrier->blocked, true);
		irq_work_queue(&carrier->handoff);
	}
}

static void resume_tick(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = READ_ONCE(carrier->executor);
	unsigned long flags;

	if (READ_ONCE(executor->slice.ticking))
		return;
	raw_spin_lock_irqsave(&executor->lock, flags);
	if (executor->holder == carrier)
		kloom_slice_resume(executor);
	raw_spin_unlock_irqrestore(&executor->lock, flags);
}

static void carrier_sched_in(struct preempt_notifier *notifier, int cpu)
{
	struct kloom_carrier *carrier = container_of(notifier, struct kloom_carrier, notifier);

	__this_cpu_write(kloom_cpu_carrier, carrier);
	if (carrier->state == KLOOM_CARRIER_RUNNING && carrier->task)
		kloom_usage_sched_in(&carrier->task->usage);
	if (carrier->runtime->cooperative)
		return;
	WRITE_ONCE(carrier->on_cpu, true);
	/* Pairs with the one in keeps_ticking(). */
	smp_mb();
	resume_tick(carrier);
	if (!is_preemptible(carrier))
		return;

	/* Under the lock, hand_off() has either happened or will not. */
	if (READ_ONCE(carrier->blocked) || !kloom_holds_executor(carrier)) {
		struct kloom_executor *executor = carrier->executor;
		unsigned long flags;

		raw_spin_lock_irqsave(&executor->lock, flags);
		WRITE_ONCE(carrier->blocked, false);
		if (!executor->holder)
			kloom_executor_take_back(executor, carrier);
		raw_spin_unlock_irqrestore(&executor->lock, flags);
	}
	kloom_preempt_soon(carrier);
}

static struct preempt_ops carrier_notifier_ops = {
	.sched_in = carrier_sched_in,
	.sched_out = carrier_sched_out,
};

struct kloom_carrier *kloom_carrier_join(struct kloom_runtime *runtime)
{
	struct kloom_carrier *carrier;
	int error;

	if (kloom_has_shadow_stack())
		return ERR_PTR(-EOPNOTSUPP);
	carrier = kzalloc(sizeof(*carrier), GFP_KERNEL_ACCOUNT);
	if (!carrier)
		return ERR_PTR(-ENOMEM);
	error = kloom_spares_admit(&runtime->spares);
	if (error) {
		kfree(carrier);
		return ERR_PTR(error);
	}

	__module_get(THIS_MODULE);
	kref_get(&runtime->refs);
	carrier->runtime = runtime;
	carrier->thread = get_task_struct(current);
	carrier->executor = runtime->executors;
	carrier->pinned_to = -1;
	carrier->on_cpu = true;
	init_irq_work(&carrier->handoff, hand_off);
	init_irq_work(&carrier->lost, queue_dismissal);
	INIT_WORK(&carrier->dismissal, dismiss_lost);
	preempt_notifier_init(&carrier->notifier, &carrier_notifier_ops);

	preempt_disable();
	preempt_notifier_register(&carrier->notifier);
	__this_cpu_write(kloom_cpu_carrier, carrier);
	preempt_enable();
	return carrier;
}

/* Ends the calling thread's time as a carrier, if it is one, and with it the task that it has. */
void kloom_carrier_leave(void)
{
	struct kloom_carrier *carrier;

	/* After an exec, the next sched_out would take the carrier from under us. */
	preempt_disable();
	carrier = kloom_this_carrier();
	if (carrier) {
		__this_cpu_write(kloom_cpu_carrier, NULL);
		preempt_notifier_unregister(&carrier->notifier);
	}
	preempt_enable();

	if (carrier) {
		dismiss(carrier);
		module_put(THIS_MODULE);
	}
}

int __init kloom_carriers_init(void)
{
	dismissals = alloc_workqueue("kloom", WQ_UNBOUND, 0);
	if (!dismissals)
		return -ENOMEM;
	/* This patches the scheduler's code, so it is done once and not per runtime. */
	preempt_notifier_inc();
	return 0;
}

void kloom_carriers_exit(void)
{
	preempt_notifier_dec();
	destroy_workqueue(dismissals);
}

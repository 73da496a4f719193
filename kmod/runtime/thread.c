// SPDX-License-Identifier: GPL-2.0-only
/* How a thread becomes a carrier, and stops being one. */
#include <linux/module.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "base/work.h"
#include "runtime/identity.h"
#include "runtime/runtime.h"
#include "runtime/stop.h"
#include "runtime/thread.h"
#include "sched/count.h"
#include "sched/handoff.h"
#include "sched/trace.h"
#include "sched/wake.h"
#include "wait/wait.h"

/*
 * Gives up the task of a carrier that is leaving. A waker may own the task just now, so the task
 * cannot be freed here. It is marked and woken instead, and the next carrier that picks it ends it.
 */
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

static void end_running_task(struct kloom_executor *executor, struct kloom_task *task)
{
	if (task->identity)
		kloom_identity_drop(executor->runtime, task);
	kloom_wait_finish(task);
	raw_spin_lock_irq(&executor->lock);
	trace_kloom_exit(executor, task);
	kloom_task_free(task);
	kloom_count_end(executor);
	raw_spin_unlock_irq(&executor->lock);
}

/* Frees a carrier, and ends its task. The notifier must have been unlinked already. */
static void dismiss(struct kloom_carrier *carrier)
{
	struct kloom_runtime *runtime = carrier->runtime;

	irq_work_sync(&carrier->handoff);
	if (carrier->identity)
		runtime->identity_ops->end(carrier->identity);
	if (carrier->kept)
		abandon_kept_task(carrier);
	kloom_executor_release(carrier);
	if (carrier->task)
		end_running_task(carrier->executor, carrier->task);

	kloom_spares_remove_carrier(carrier);
	kloom_runtime_break_cycles(runtime);
	put_cred(carrier->creds);
	put_task_struct(carrier->thread);
	kloom_carrier_put(carrier);
	kloom_runtime_put(runtime);
}

static void dismiss_lost(struct work_struct *work)
{
	struct kloom_carrier *carrier = container_of(work, struct kloom_carrier, dismissal);

	irq_work_sync(&carrier->lost);
	dismiss(carrier);
}

/*
 * The carrier's reference to the module can be dropped here, since unloading waits for the
 * workqueue. So rmmod does not fail just because the work is pending.
 */
static void queue_dismissal(struct irq_work *work)
{
	struct kloom_carrier *carrier = container_of(work, struct kloom_carrier, lost);

	queue_work(kloom_workqueue, &carrier->dismissal);
	module_put(THIS_MODULE);
}

struct kloom_carrier *kloom_carrier_join(struct kloom_runtime *runtime)
{
	struct kloom_carrier *carrier;
	int error;

	if (kloom_has_shadow_stack())
		return ERR_PTR(-EOPNOTSUPP);
	carrier = kzalloc(sizeof(*carrier), GFP_KERNEL_ACCOUNT);
	if (!carrier)
		return ERR_PTR(-ENOMEM);
	error = kloom_spares_add_carrier(&runtime->spares);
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
	refcount_set(&carrier->refs, 1);
	init_task_work(&carrier->stop, kloom_stop_task);
	init_irq_work(&carrier->lost, queue_dismissal);
	INIT_WORK(&carrier->dismissal, dismiss_lost);
	kloom_handoff_start(carrier);
	return carrier;
}

/*
 * Stops the calling thread being a carrier, if it is one, and ends any task that it runs or keeps.
 */
void kloom_carrier_leave(void)
{
	struct kloom_carrier *carrier;

	/* After an exec, being scheduled out would free the carrier while this is using it. */
	preempt_disable();
	carrier = kloom_this_carrier();
	if (carrier)
		kloom_handoff_stop(carrier);
	preempt_enable();

	if (carrier) {
		dismiss(carrier);
		module_put(THIS_MODULE);
	}
}

int __init kloom_carriers_init(void)
{
	int error = kloom_work_init();

	if (error)
		return error;
	/* This patches the scheduler's code, so it is done once and not per runtime. */
	preempt_notifier_inc();
	return 0;
}

void kloom_carriers_exit(void)
{
	preempt_notifier_dec();
	kloom_work_exit();
	/* The last task work may have been preempted between its module_put() and its return. */
	synchronize_rcu_tasks();
}

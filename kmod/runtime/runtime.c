// SPDX-License-Identifier: GPL-2.0-only
/* A runtime, from the open of the device to the last reference. */
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/time_namespace.h>
#include <linux/vmalloc.h>

#include "base/compat.h"
#include "runtime/identity.h"
#include "runtime/runtime.h"
#include "runtime/users.h"
#include "sched/class.h"
#include "sched/executor.h"
#include "sched/tick.h"
#include "wait/wait.h"

struct kloom_runtime *kloom_runtime_new(void)
{
	struct kloom_runtime *runtime;
	struct kloom_user *user;

	if (!current->mm)
		return ERR_PTR(-EINVAL);
	user = kloom_user_charge();
	if (IS_ERR(user))
		return ERR_CAST(user);
	runtime = kzalloc(sizeof(*runtime), GFP_KERNEL_ACCOUNT);
	if (!runtime) {
		kloom_user_uncharge(user);
		return ERR_PTR(-ENOMEM);
	}

	runtime->user = user;
	runtime->owner = task_tgid_nr(current);
	runtime->files = current->files;
	runtime->mm = current->mm;
	mmgrab(runtime->mm);
	kref_init(&runtime->refs);
	mutex_init(&runtime->setup_lock);
	kloom_tasks_init(&runtime->tasks);
	kloom_classes_init(&runtime->classes);
	kloom_watches_init(&runtime->watches);
	kloom_spares_init(&runtime->spares);
	return runtime;
}

static bool setup_is_valid(const struct kloom_ioc_setup *setup)
{
	return !(setup->flags & ~(KLOOM_SETUP_COOPERATIVE | KLOOM_SETUP_PIN)) &&
	       setup->executors && setup->executors <= KLOOM_MAX_EXECUTORS &&
	       setup->max_carriers && setup->max_carriers <= KLOOM_MAX_CARRIERS &&
	       setup->min_spares && setup->min_spares <= KLOOM_MAX_CARRIERS &&
	       setup->slice >= KLOOM_SLICE_MIN && setup->slice <= KLOOM_SLICE_MAX &&
	       (!setup->preempt_signal ||
		(setup->preempt_signal >= SIGRTMIN && setup->preempt_signal <= SIGRTMAX)) &&
	       !setup->reserved;
}

static int configure(struct kloom_runtime *runtime, const struct kloom_ioc_setup *setup)
{
	bool cooperative = setup->flags & KLOOM_SETUP_COOPERATIVE;
	struct timespec64 offset = {};

	lockdep_assert_held(&runtime->setup_lock);
	if (runtime->ready)
		return -EBUSY;
	runtime->executors =
		kvcalloc(setup->executors, sizeof(*runtime->executors), GFP_KERNEL_ACCOUNT);
	if (!runtime->executors)
		return -ENOMEM;
	runtime->mailboxes = __vmalloc(setup->executors * sizeof(*runtime->mailboxes),
				       GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!runtime->mailboxes) {
		kvfree(runtime->executors);
		runtime->executors = NULL;
		return -ENOMEM;
	}

	timens_add_monotonic(&offset);
	runtime->clock_offset = timespec64_to_ns(&offset);
	runtime->nr_executors = setup->executors;
	runtime->preempt_signal = setup->preempt_signal ?: SIGURG;
	runtime->pinned = setup->flags & KLOOM_SETUP_PIN;
	runtime->spares.max_carriers = setup->max_carriers;
	runtime->spares.min = setup->min_spares;
	runtime->spares.retire_above = setup->executors + setup->min_spares;
	for (unsigned int i = 0; i < setup->executors; i++) {
		kloom_executor_init(runtime, i, cooperative, setup->slice);
		kloom_tick_init(&runtime->executors[i]);
		kloom_timers_init(&runtime->executors[i].timers);
	}
	if (cooperative && runtime->nr_executors == 1)
		kloom_timers_keep_order(runtime->executors, &runtime->timer_phase);

	/* Pairs with kloom_runtime_is_ready(). */
	smp_store_release(&runtime->ready, true);
	return 0;
}

int kloom_runtime_setup(struct kloom_runtime *runtime, const struct kloom_ioc_setup *setup)
{
	int error;

	if (!setup_is_valid(setup))
		return -EINVAL;
	if (kloom_has_shadow_stack())
		return -EOPNOTSUPP;

	mutex_lock(&runtime->setup_lock);
	error = configure(runtime, setup);
	mutex_unlock(&runtime->setup_lock);
	return error;
}

/*
 * A watched socket may have the device's own descriptor in flight. The runtime then holds the
 * socket and the socket holds the runtime, so neither would ever be released. To break that cycle,
 * the watches drop their files once the owner has closed the device and the last carrier has left.
 * Those two may happen in either order; the lock makes whichever comes second see the first.
 */
void kloom_runtime_break_cycles(struct kloom_runtime *runtime)
{
	bool is_unused;

	raw_spin_lock_irq(&runtime->spares.lock);
	is_unused = !runtime->spares.nr_carriers && READ_ONCE(runtime->closed_by_owner);
	raw_spin_unlock_irq(&runtime->spares.lock);
	if (is_unused)
		kloom_watches_shut_all(&runtime->watches);
}

/* A late hand_off() may still look at the executors, so they are freed after a grace period. */
static void free_after_interrupts(struct rcu_head *rcu)
{
	struct kloom_runtime *runtime = container_of(rcu, struct kloom_runtime, rcu);

	kloom_classes_free(&runtime->classes);
	vfree(runtime->mailboxes);
	kvfree(runtime->executors);
	kfree(runtime);
}

/*
 * Disconnects the tasks from signals and from I/O completions. Either would wake a task, and so
 * might start a tick again after the ticks have been cancelled.
 */
static void cut_off_wakers(struct kloom_runtime *runtime)
{
	for (u32 slot = 0; kloom_task_next(&runtime->tasks, &slot); slot++) {
		struct kloom_task *task = kloom_task_in(&runtime->tasks, slot);

		if (task->identity)
			kloom_identity_drop(runtime, task);
		if ((task->wait & ~KLOOM_WAITS_ABANDONED) == KLOOM_WAITS_STORAGE)
			kloom_wait_finish(task);
	}
}

/* With no carrier left, nothing arms a timer, makes a watch or ends a task again. */
static void runtime_free(struct kref *refs)
{
	struct kloom_runtime *runtime = container_of(refs, struct kloom_runtime, refs);

	cancel_delayed_work_sync(&runtime->tasks.sweep);
	cancel_delayed_work_sync(&runtime->watches.sweep);
	cut_off_wakers(runtime);
	kloom_watches_shut_all(&runtime->watches);
	for (unsigned int i = 0; i < runtime->nr_executors; i++) {
		hrtimer_cancel(&runtime->executors[i].tick);
		hrtimer_cancel(&runtime->executors[i].timers.hrtimer);
	}

	/*
	 * Finishing one task's wait may wake another task, so no record is freed until all are
	 * done.
	 */
	for (u32 slot = 0; kloom_task_next(&runtime->tasks, &slot); slot++)
		kloom_wait_finish(kloom_task_in(&runtime->tasks, slot));
	kloom_tasks_free(&runtime->tasks);

	xa_destroy(&runtime->watches.by_fd);
	mmdrop(runtime->mm);
	kloom_user_uncharge(runtime->user);
	mutex_destroy(&runtime->setup_lock);
	call_rcu(&runtime->rcu, free_after_interrupts);
}

void kloom_runtime_put(struct kloom_runtime *runtime)
{
	might_sleep();
	kref_put(&runtime->refs, runtime_free);
}

// SPDX-License-Identifier: GPL-2.0-only
/* A runtime, from the open of the device to the last reference. */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/time_namespace.h>

#include "base/compat.h"
#include "sched/executor.h"
#include "wait/wait.h"

/* Exists while its user has a runtime. */
struct kloom_user {
	struct hlist_node link;
	kuid_t uid;
	unsigned int nr_runtimes;
};

static DEFINE_MUTEX(users_lock);
static DEFINE_HASHTABLE(users, 6);

static struct kloom_user *find_or_add_user(kuid_t uid)
{
	struct kloom_user *user;

	lockdep_assert_held(&users_lock);
	hash_for_each_possible(users, user, link, __kuid_val(uid))
		if (uid_eq(user->uid, uid))
			return user;

	user = kzalloc(sizeof(*user), GFP_KERNEL);
	if (user) {
		user->uid = uid;
		hash_add(users, &user->link, __kuid_val(uid));
	}
	return user;
}

static struct kloom_user *charge_user(void)
{
	struct kloom_user *user;

	mutex_lock(&users_lock);
	user = find_or_add_user(current_uid());
	if (!user)
		user = ERR_PTR(-ENOMEM);
	else if (user->nr_runtimes == KLOOM_MAX_RUNTIMES)
		user = ERR_PTR(-EUSERS);
	else
		user->nr_runtimes++;
	mutex_unlock(&users_lock);
	return user;
}

static void uncharge_user(struct kloom_user *user)
{
	mutex_lock(&users_lock);
	if (!--user->nr_runtimes) {
		hash_del(&user->link);
		kfree(user);
	}
	mutex_unlock(&users_lock);
}

struct kloom_runtime *kloom_runtime_new(void)
{
	struct kloom_runtime *runtime;
	struct kloom_user *user;

	if (!current->mm)
		return ERR_PTR(-EINVAL);
	user = charge_user();
	if (IS_ERR(user))
		return ERR_CAST(user);
	runtime = kzalloc(sizeof(*runtime), GFP_KERNEL_ACCOUNT);
	if (!runtime) {
		uncharge_user(user);
		return ERR_PTR(-ENOMEM);
	}

	runtime->user = user;
	runtime->owner = task_tgid_nr(current);
	runtime->files = current->files;
	runtime->mm = current->mm;
	mmgrab(runtime->mm);
	kref_init(&runtime->refs);
	mutex_init(&runtime->setup_lock);
	xa_init_flags(&runtime->task_blocks, XA_FLAGS_ACCOUNT);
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
	       setup->slice >= KLOOM_SLICE_MIN && setup->slice <= KLOOM_SLICE_MAX;
}

static int configure(struct kloom_runtime *runtime, const struct kloom_ioc_setup *setup)
{
	struct timespec64 offset = {};

	lockdep_assert_held(&runtime->setup_lock);
	if (runtime->ready)
		return -EBUSY;
	runtime->executors =
		kvcalloc(setup->executors, sizeof(*runtime->executors), GFP_KERNEL_ACCOUNT);
	if (!runtime->executors)
		return -ENOMEM;

	timens_add_monotonic(&offset);
	runtime->clock_offset = timespec64_to_ns(&offset);
	runtime->nr_executors = setup->executors;
	runtime->cooperative = setup->flags & KLOOM_SETUP_COOPERATIVE;
	runtime->pinned = setup->flags & KLOOM_SETUP_PIN;
	runtime->slice = setup->slice;
	runtime->spares.max_carriers = setup->max_carriers;
	runtime->spares.min = setup->min_spares;
	runtime->spares.kept = setup->executors + setup->min_spares;
	for (unsigned int i = 0; i < setup->executors; i++)
		kloom_executor_init(runtime, i);
	if (runtime->cooperative && runtime->nr_executors == 1)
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
 * A watched socket may carry the device's own descriptor, and then neither would ever be released.
 * So the files go once the owner has closed the device and the last carrier has left, in either
 * order: the lock makes whichever comes second see the first.
 */
void kloom_runtime_break_cycles(struct kloom_runtime *runtime)
{
	bool deserted;

	raw_spin_lock_irq(&runtime->spares.lock);
	deserted = !runtime->spares.nr_carriers && READ_ONCE(runtime->closed_by_owner);
	raw_spin_unlock_irq(&runtime->spares.lock);
	if (deserted)
		kloom_watches_shut_all(&runtime->watches);
}

/* A late hand-off may still look at the executors, though it finds nothing to do. */
static void free_after_interrupts(struct rcu_head *rcu)
{
	struct kloom_runtime *runtime = container_of(rcu, struct kloom_runtime, rcu);

	kvfree(runtime->executors);
	kfree(runtime);
}

/* With no carrier left, nothing arms a timer or makes a watch again. */
static void runtime_free(struct kref *refs)
{
	struct kloom_runtime *runtime = container_of(refs, struct kloom_runtime, refs);
	struct kloom_task *task;

	kloom_watches_shut_all(&runtime->watches);
	for (unsigned int i = 0; i < runtime->nr_executors; i++)
		kloom_executor_stop(&runtime->executors[i]);

	/* Ending one wait may touch any other task, so none is freed before all have ended. */
	for (u32 slot = 0; (task = kloom_task_next(runtime, &slot)); slot++)
		kloom_wait_finish(task);
	kloom_tasks_free(runtime);

	xa_destroy(&runtime->watches.by_fd);
	mmdrop(runtime->mm);
	uncharge_user(runtime->user);
	mutex_destroy(&runtime->setup_lock);
	call_rcu(&runtime->rcu, free_after_interrupts);
}

void kloom_runtime_put(struct kloom_runtime *runtime)
{
	might_sleep();
	kref_put(&runtime->refs, runtime_free);
}

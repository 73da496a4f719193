// SPDX-License-Identifier: GPL-2.0-only
/*
 * Spare carriers sleep here until an executor needs a thread. The manager waits here too, and is
 * woken to make another carrier when there are too few spares.
 */
#include <linux/sched/signal.h>

#include "base/compat.h"
#include "sched/executor.h"

#define RETIRE_AFTER (3 * HZ)

void kloom_spares_init(struct kloom_spares *spares)
{
	raw_spin_lock_init(&spares->lock);
	INIT_LIST_HEAD(&spares->list);
}

/*
 * Whether every thread that the manager has started has become a spare. Threads that are still on
 * their way are not counted as spares, so until then the manager would be asked for them twice.
 */
static bool all_have_arrived(const struct kloom_spares *spares)
{
	return spares->arrivals >= spares->manager_started;
}

static bool have_room(const struct kloom_spares *spares)
{
	return spares->nr_carriers - spares->nr_tied < spares->max_carriers;
}

static bool are_short(const struct kloom_spares *spares)
{
	return spares->count < spares->min && have_room(spares);
}

static bool in_demand(const struct kloom_spares *spares)
{
	lockdep_assert_held(&spares->lock);
	return spares->manager_takes_demand && all_have_arrived(spares) && are_short(spares);
}

static void wake_manager(struct kloom_spares *spares)
{
	lockdep_assert_held(&spares->lock);
	if (spares->manager)
		wake_up_process(spares->manager);
}

/*
 * When the runtime finishes, each spare that leaves wakes the next. So the lock is held only
 * briefly, however many spares there are.
 */
static void wake_first(struct kloom_spares *spares)
{
	struct kloom_carrier *first;

	lockdep_assert_held(&spares->lock);
	first = list_first_entry_or_null(&spares->list, struct kloom_carrier, link);
	if (first)
		wake_up_process(first->thread);
}

void kloom_spares_finish(struct kloom_spares *spares)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&spares->lock, flags);
	WRITE_ONCE(spares->finished, true);
	wake_first(spares);
	wake_manager(spares);
	raw_spin_unlock_irqrestore(&spares->lock, flags);
}

int kloom_spares_add_carrier(struct kloom_spares *spares)
{
	int error = -EAGAIN;

	raw_spin_lock_irq(&spares->lock);
	if (have_room(spares)) {
		spares->nr_carriers++;
		error = 0;
	}
	raw_spin_unlock_irq(&spares->lock);
	return error;
}

/*
 * Binds the carrier's task to the thread until both end. A task is tied for what it does as it
 * runs, so no spawn could have refused it. Tied carriers therefore do not count against
 * max_carriers, or such tasks could take every thread. If the manager had stopped at that limit, it
 * is told that there is room again.
 */
void kloom_carrier_tie(struct kloom_carrier *carrier)
{
	struct kloom_spares *spares = &carrier->runtime->spares;
	bool was_full;

	carrier->task->bound = true;
	if (carrier->is_tied)
		return;
	carrier->is_tied = true;
	raw_spin_lock_irq(&spares->lock);
	was_full = !have_room(spares) || !spares->manager_takes_demand;
	WRITE_ONCE(spares->nr_tied, spares->nr_tied + 1);
	raw_spin_unlock_irq(&spares->lock);
	if (was_full)
		kloom_manager_notify(spares);
}

void kloom_spares_remove_carrier(const struct kloom_carrier *carrier)
{
	struct kloom_spares *spares = &carrier->runtime->spares;

	raw_spin_lock_irq(&spares->lock);
	spares->nr_carriers--;
	WRITE_ONCE(spares->nr_tied, spares->nr_tied - carrier->is_tied);
	if (in_demand(spares))
		wake_manager(spares);
	raw_spin_unlock_irq(&spares->lock);
}

static void withdraw(struct kloom_spares *spares, struct kloom_carrier *carrier)
{
	lockdep_assert_held(&spares->lock);
	if (carrier->executor->last_spare == carrier)
		carrier->executor->last_spare = NULL;
	list_del(&carrier->link);
	WRITE_ONCE(spares->count, spares->count - 1);
	if (in_demand(spares))
		wake_manager(spares);
}

/*
 * Puts the carrier on the list of spares. The caller must go on to kloom_spare_sleep(), so that a
 * thread in user space is never on the list.
 */
void kloom_spare_offer(struct kloom_carrier *carrier)
{
	struct kloom_spares *spares = &carrier->runtime->spares;

	raw_spin_lock_irq(&spares->lock);
	list_add(&carrier->link, &spares->list);
	carrier->executor->last_spare = carrier;
	kloom_carrier_enter(carrier, KLOOM_CARRIER_SPARE);
	WRITE_ONCE(spares->count, spares->count + 1);
	carrier->may_retire = spares->count > spares->retire_above;
	WRITE_ONCE(carrier->recalled, false);
	if (unlikely(!carrier->has_arrived)) {
		carrier->has_arrived = true;
		spares->arrivals++;
		wake_manager(spares);
	}
	raw_spin_unlock_irq(&spares->lock);
}

/*
 * Takes a spare for the executor, or returns NULL. The spare that last had this executor is
 * preferred, since it probably last ran on the right CPU.
 */
struct kloom_carrier *kloom_spare_take(struct kloom_executor *executor)
{
	struct kloom_spares *spares = &executor->runtime->spares;
	struct kloom_carrier *carrier;

	lockdep_assert_held(&executor->lock);
	raw_spin_lock(&spares->lock);
	carrier = executor->last_spare ?:
			  list_first_entry_or_null(&spares->list, struct kloom_carrier, link);
	if (carrier) {
		withdraw(spares, carrier);
		carrier->executor = executor;
		kloom_carrier_enter(carrier, KLOOM_CARRIER_CALLED);
	}
	if (unlikely(spares->notify_at_work)) {
		spares->notify_at_work = false;
		spares->notified = true;
		wake_manager(spares);
	}
	raw_spin_unlock(&spares->lock);
	return carrier;
}

static int stop_being_spare(struct kloom_carrier *carrier, bool timed_out)
{
	struct kloom_spares *spares = &carrier->runtime->spares;
	int result = 0;

	raw_spin_lock_irq(&spares->lock);
	if (kloom_carrier_is(carrier, KLOOM_CARRIER_SPARE)) {
		bool retires =
			spares->finished || (timed_out && spares->count > spares->retire_above);

		result = retires ? KLOOM_RUN_RETIRE : -EINTR;
		withdraw(spares, carrier);
		kloom_carrier_enter(carrier, KLOOM_CARRIER_HOME);
	}
	if (spares->finished)
		wake_first(spares);
	raw_spin_unlock_irq(&spares->lock);
	return result;
}

/* Returns 0 once the carrier has an executor, or else what KLOOM_IOC_RUN is to return. */
int kloom_spare_sleep(struct kloom_carrier *carrier)
{
	long timeout = carrier->may_retire ? RETIRE_AFTER : MAX_SCHEDULE_TIMEOUT;

	for (;;) {
		set_current_state(TASK_INTERRUPTIBLE);
		/* Pairs with the release in kloom_carrier_enter(). */
		if (smp_load_acquire(&carrier->state) == KLOOM_CARRIER_CALLED) {
			__set_current_state(TASK_RUNNING);
			return 0;
		}
		if (!timeout || signal_pending(current) || READ_ONCE(carrier->recalled) ||
		    READ_ONCE(carrier->runtime->spares.finished))
			break;
		timeout = schedule_timeout(timeout);
		if (!timeout && kloom_thread_would_be_missed())
			timeout = RETIRE_AFTER;
	}
	__set_current_state(TASK_RUNNING);
	return stop_being_spare(carrier, !timeout);
}

void kloom_manager_notify(struct kloom_spares *spares)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&spares->lock, flags);
	spares->notified = true;
	wake_manager(spares);
	raw_spin_unlock_irqrestore(&spares->lock, flags);
}

/* Has the spares and the manager return to user space once, as a signal would. */
void kloom_spares_recall(struct kloom_spares *spares)
{
	struct kloom_carrier *carrier;

	raw_spin_lock_irq(&spares->lock);
	list_for_each_entry(carrier, &spares->list, link) {
		WRITE_ONCE(carrier->recalled, true);
		wake_up_process(carrier->thread);
	}
	raw_spin_unlock_irq(&spares->lock);
	kloom_manager_notify(spares);
}

/* Notifies the manager as soon as an executor is busy, which may be now. */
void kloom_manager_notify_at_work(struct kloom_runtime *runtime)
{
	struct kloom_spares *spares = &runtime->spares;

	raw_spin_lock_irq(&spares->lock);
	if (bitmap_full(runtime->vacant, runtime->nr_executors))
		spares->notify_at_work = true;
	else
		spares->notified = true;
	raw_spin_unlock_irq(&spares->lock);
}

/* Returns the result for KLOOM_IOC_MANAGE, or -EAGAIN if the manager is to go on waiting. */
static int news_for_manager(struct kloom_spares *spares, bool timed_out)
{
	lockdep_assert_held(&spares->lock);
	if (spares->finished)
		return KLOOM_MANAGE_FINISHED;
	if (spares->notified) {
		spares->notified = false;
		return 0;
	}
	if (in_demand(spares))
		return KLOOM_MANAGE_DEMAND;
	if (timed_out && all_have_arrived(spares))
		return 0;
	return signal_pending(current) ? -EINTR : -EAGAIN;
}

int kloom_manager_wait(struct kloom_spares *spares, u64 started, bool takes_demand,
		       ktime_t deadline)
{
	bool timed_out = deadline <= ktime_get();
	int result = -EBUSY;

	raw_spin_lock_irq(&spares->lock);
	if (spares->manager)
		goto unlock;
	spares->manager = current;
	spares->manager_started = started;
	spares->manager_takes_demand = takes_demand;
	while ((result = news_for_manager(spares, timed_out)) == -EAGAIN) {
		__set_current_state(TASK_INTERRUPTIBLE);
		raw_spin_unlock_irq(&spares->lock);
		if (timed_out || deadline == KTIME_MAX)
			schedule();
		else
			timed_out = !schedule_hrtimeout(&deadline, HRTIMER_MODE_ABS);
		raw_spin_lock_irq(&spares->lock);
	}
	spares->manager = NULL;
unlock:
	raw_spin_unlock_irq(&spares->lock);
	return result;
}

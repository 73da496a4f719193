// SPDX-License-Identifier: MIT
/*
 * Mutexes. An unlock with waiters does one of two things.
 *
 * Mostly it frees the mutex and wakes the first waiter to try again. Another task may take the
 * mutex first, which keeps it busy. The woken waiter keeps its place in the list, and until it has
 * run, later unlocks need only watch the clock.
 *
 * Otherwise it hands the mutex over to the first waiter, so that nobody can overtake it. That
 * bounds how long a waiter can be passed over.
 */
#include "mutex_line.h"
#include "mutex_loan.h"

#define SPINS 32

/*
 * The API promises a hand-over each millisecond. The period is shorter, because not every unlock
 * reads the clock.
 */
#define HAND_OVER_PERIOD_US 800
#define BRIEF_STRIDE_US 50
#define MAX_STRIDE 16

atomic_bool kloom__mutex_order_is_strict;

static uint32_t microseconds(void)
{
	return kloom_now() / KLOOM_MICROSECOND;
}

/* Locking */

/* An owner on another CPU is often done sooner than a wait would be. */
static bool take_by_spinning(struct kloom__mutex *mutex, const struct kloom__task *caller)
{
	for (int i = 0; i < SPINS; i++) {
		uint64_t owner = atomic_load_explicit(&mutex->owner, memory_order_relaxed);

		if (owner & KLOOM__MUTEX_CONTENDED)
			break;
		if (!owner && change_owner(mutex, 0, caller->id))
			return true;
		kloom__relax();
	}
	return false;
}

/*
 * One wait, with the inner lock held before and after. Gives 0 if the waiter was woken or handed
 * the mutex.
 */
static int block(struct kloom__mutex *mutex, struct waiter *waiter, int64_t deadline)
{
	struct kloom__task *caller = waiter->wait.task, *owner = kloom__mutex_lend(mutex);
	int error;

	kloom__wait_init(&waiter->wait, caller);
	/*
	 * KLOOM__WAIT_LOCK lets the task keep its turn. But where every unlock hands over, the next
	 * owner should run at once, as any woken light task does.
	 */
	if (!kloom__mutex_order_is_strict)
		waiter->wait.flags |= KLOOM__WAIT_LOCK;
	kloom__unlock(kloom__lock_of(mutex), caller);
	if (kloom__classes_are_used() && !kloom__is_plain(caller))
		kloom__mutex_lend_along_chain(owner, caller);
	error = kloom__wait_block(&waiter->wait, NULL, 0, deadline);
	kloom__lock(kloom__lock_of(mutex), caller);
	return error;
}

/*
 * Needs the inner lock, and the mutex marked as contended. The caller may own the mutex even after
 * an error: a woken waiter must not leave the mutex free, since nobody else would wake the next
 * waiter.
 */
static int wait_in_line(struct kloom__mutex *mutex, struct kloom__task *caller, int64_t deadline,
			bool *owns)
{
	struct waiter waiter = { .wait.task = caller };
	int error;

	/*
	 * Pairs with the load in kloom__mutex_lend_along_chain(). Either that function sees this
	 * wait, or this caller sees the class that it was lent.
	 */
	__atomic_store_n(&caller->waits_on, kloom__on(mutex, KLOOM__ON_MUTEX), __ATOMIC_SEQ_CST);
	if (!mutex->waiters.first)
		mutex->heaviest = caller->class;
	kloom__mutex_note_class(mutex, caller->class);
	kloom__waiter_add(&mutex->waiters, &waiter.waiter, &waiter.wait, 0);
	do {
		error = block(mutex, &waiter, deadline);
		*owns = waiter.owns || (!error && take_or_mark(mutex, caller));
		/* A kill may have come after the wake, while another task held the mutex. */
		if (!error && (kloom__pending(caller) & KLOOM__KILLED))
			error = -EOWNERDEAD;
	} while (!*owns && !error);

	kloom__list_remove(&waiter.waiter.link);
	caller->waits_on = NULL;
	atomic_store_explicit(&caller->needs_turn, false, memory_order_relaxed);
	mutex->heaviest = kloom__heaviest_waiter(&mutex->waiters, mutex->heaviest);
	if (*owns && mutex->waiters.first) {
		atomic_store(&mutex->owner, caller->id | KLOOM__MUTEX_CONTENDED);
		if (kloom__is_heavier(mutex->heaviest, caller->own_class))
			kloom__mutex_lend(mutex);
	}
	return error;
}

static int lock_contended(struct kloom__mutex *mutex, struct kloom__task *caller, int64_t deadline)
{
	bool owns = true;
	uint32_t earlier;
	int error = 0;

	if (deadline <= 0)
		return -ETIME;
	if (take_by_spinning(mutex, caller))
		return 0;
	earlier = kloom__set_interruptible(caller, kloom__ends_lock_wait(caller, deadline));
	kloom__lock(kloom__lock_of(mutex), caller);
	if (!take_or_mark(mutex, caller)) {
		if (!mutex->waiters.first)
			mutex->handed_at = mutex->looked_at = microseconds();
		error = wait_in_line(mutex, caller, deadline, &owns);
	}
	kloom__unlock(kloom__lock_of(mutex), caller);
	kloom__set_interruptible(caller, earlier);
	if (error && owns)
		kloom_mutex_unlock((struct kloom_mutex *)mutex);
	return kloom__die_if_killed(error);
}

int kloom_mutex_lock(struct kloom_mutex *mutex, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_wait_for_lock(caller, deadline);

	if (error)
		return error;
	if (!mutex)
		return -EINVAL;
	if (!change_owner((struct kloom__mutex *)mutex, 0, caller->id))
		error = kloom__mutex_is_owner(mutex, caller) ?
				-EDEADLK :
				lock_contended((struct kloom__mutex *)mutex, caller, deadline);
	if (!error)
		kloom__happens_after(mutex);
	return error;
}

void kloom__mutex_relock(struct kloom_mutex *mutex, struct kloom__task *caller)
{
	if (!change_owner((struct kloom__mutex *)mutex, 0, caller->id))
		lock_contended((struct kloom__mutex *)mutex, caller, KLOOM_NEVER);
	kloom__happens_after(mutex);
}

/* In the child of a fork the caller is alone, and the owner may be a task that is not there. */
void kloom_mutex_enter(struct kloom_mutex *mutex)
{
	struct kloom__task *caller = kloom__caller();

	if (!kloom__may_wait_for_lock(caller, KLOOM_NEVER) && mutex)
		kloom__mutex_relock(mutex, caller);
}

/* Unlocking */

/*
 * Gives the first waiter that can take the mutex, or NULL. *was_awake tells whether an earlier
 * unlock has woken it already. A task that has been cancelled or killed is passed over, or it could
 * be handed a mutex that it never uses.
 */
static struct waiter *claim_first(struct kloom__mutex *mutex, bool *was_awake)
{
	struct waiter *first;

	while ((first = waiter_at(mutex->waiters.first))) {
		*was_awake = !atomic_load(&first->wait.outcome);
		if (!kloom__pending(first->wait.task) &&
		    (*was_awake || kloom__wait_set_outcome(&first->wait, 0)))
			break;
		kloom__list_remove(&first->waiter.link);
	}
	return first;
}

/* The clock is read less often for as long as unlocks come quickly. */
static bool hand_over_is_due(struct kloom__mutex *mutex)
{
	uint32_t now = microseconds(), gap = now - mutex->looked_at;

	mutex->looked_at = now;
	if (gap >= BRIEF_STRIDE_US || !mutex->stride)
		mutex->stride = 1;
	else if (mutex->stride < MAX_STRIDE)
		mutex->stride *= 2;
	mutex->countdown = mutex->stride;
	return now - mutex->handed_at + gap >= HAND_OVER_PERIOD_US;
}

/*
 * If a heavy task waits and the mutex were freed, a light task could take it. No waiter would then
 * be running to lend that task its class.
 */
static bool must_hand_over(const struct kloom__mutex *mutex, const struct waiter *first,
			   const struct kloom__task *caller)
{
	return kloom__mutex_order_is_strict ||
	       kloom__is_heavier(mutex->heaviest, caller->own_class) ||
	       kloom__is_heavier(mutex->heaviest, first->wait.task->class);
}

static void hand_over(struct kloom__mutex *mutex, struct waiter *next_owner)
{
	uint64_t owner = next_owner->wait.task->id;

	give(next_owner);
	mutex->stride = 0;
	if (!mutex->waiters.first) {
		atomic_store_explicit(&mutex->owner, owner, memory_order_relaxed);
		return;
	}
	atomic_store_explicit(&mutex->owner, owner | KLOOM__MUTEX_CONTENDED, memory_order_relaxed);
	if (kloom__is_heavier(mutex->heaviest, next_owner->wait.task->own_class))
		kloom__mutex_lend(mutex);
}

static __attribute__((noinline)) void release(struct kloom__mutex *mutex,
					      struct kloom__task *caller, bool due)
{
	struct kloom__lock *lock = kloom__lock_of(mutex);
	bool was_awake = true, had_loan;
	struct waiter *first;

	kloom__lock(lock, caller);
	had_loan = mutex->lent;
	mutex->lent = false;
	first = claim_first(mutex, &was_awake);
	if (first && must_hand_over(mutex, first, caller)) {
		hand_over(mutex, first);
	} else if (first && (due || hand_over_is_due(mutex))) {
		mutex->handed_at = mutex->looked_at;
		/*
		 * Ask for a turn for the new owner. Otherwise every task that wants the mutex would
		 * stop until that turn came.
		 */
		first->wait.task->needs_turn = true;
		hand_over(mutex, first);
	} else {
		if (!first)
			mutex->stride = 0;
		atomic_store_explicit(&mutex->owner, 0, memory_order_release);
	}
	kloom__unlock_and_wake(lock, caller, first && !was_awake ? &first->waiter : NULL);
	if (had_loan)
		kloom__repay(caller);
}

int kloom_mutex_unlock(struct kloom_mutex *public)
{
	struct kloom__mutex *mutex = (struct kloom__mutex *)public;
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_use(mutex, caller);
	bool due;

	if (error)
		return error;
	if (!kloom__mutex_is_owner(public, caller))
		return -EPERM;
	kloom__happens_before(mutex);
	due = mutex->stride && !--mutex->countdown && hand_over_is_due(mutex);
	if (due || !change_owner(mutex, caller->id, 0))
		release(mutex, caller, due);
	return 0;
}

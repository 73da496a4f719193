// SPDX-License-Identifier: GPL-2.0-only
/*
 * Priority-inheriting futexes that a native pthread holds or wants. The word of such a lock holds
 * its owner's id. Linux does not know a pthread's id, and the id cannot be replaced with a
 * thread's, because glibc compares it to detect recursion. So these locks are served as plain
 * locks, in the module's futex table. While only real threads use the same lock, Linux still serves
 * it.
 */
#include "call/kinds.h"
#include "call/owned.h"

/*
 * When a thread dies with a robust lock, Linux wakes only the waiters in its own table. So a waiter
 * here that has no time-out checks the lock again this often.
 */
#define LOOK_PERIOD NSEC_PER_SEC

/*
 * Wakes every waiter. An unlock clears FUTEX_WAITERS, so the next owner would not know that others
 * still wait.
 */
void kloom_owned_lock_wake(struct kloom_futexes *futexes, const struct kloom_call *call)
{
	struct kloom_call wake = { __NR_futex, { call->args[0], FUTEX_WAKE, INT_MAX } };

	kloom_futex_wake(futexes, &wake);
}

static void turn_into_wait(struct kloom_call *call, u32 value)
{
	bool is_realtime =
		kloom_futex_command(call) == FUTEX_LOCK_PI || call->args[1] & FUTEX_CLOCK_REALTIME;

	call->args[1] = FUTEX_WAIT_BITSET | (is_realtime ? FUTEX_CLOCK_REALTIME : 0);
	call->args[2] = value;
	call->args[5] = FUTEX_BITSET_MATCH_ANY;
}

/*
 * Tries the lock or unlock for the caller with this id. If the result is KLOOM_MUST_WAIT, *call has
 * been turned into a plain futex wait.
 */
long kloom_owned_lock_try(struct kloom_futexes *futexes, struct kloom_call *call, pid_t caller)
{
	u32 __user *word = kloom_call_pointer(call, 0);
	int command = kloom_futex_command(call), error;
	u32 value, owner, new;

	if (get_user(value, word))
		return -EFAULT;
	owner = value & FUTEX_TID_MASK;
	if ((owner == caller) != (command == FUTEX_UNLOCK_PI))
		return owner == caller ? -EDEADLK : -EPERM;
	if (owner && command == FUTEX_TRYLOCK_PI)
		return -EAGAIN;

	new = owner == caller ? 0 : value | (owner ? FUTEX_WAITERS : caller);
	error = kloom_word_exchange(word, value, new);
	if (error)
		return error == -EAGAIN ? KLOOM_RETRY : error;
	if (!new)
		kloom_owned_lock_wake(futexes, call);
	if (!new || !owner)
		return 0;
	turn_into_wait(call, new);
	return KLOOM_MUST_WAIT;
}

/*
 * Turns the result of the plain wait into that of the lock call. A wake, a signal or the end of
 * LOOK_PERIOD has the program's own call made again, which tries the lock anew.
 */
static long conclude(const struct kloom_waiting *waiting, long result)
{
	if (result == KLOOM_MUST_WAIT || result == -EFAULT ||
	    (result == -ETIMEDOUT && waiting->call.args[3]))
		return result;
	return result == KLOOM_REAL ? -EINVAL : KLOOM_RETRY;
}

static long begin(struct kloom_waiting *waiting)
{
	if (!waiting->call.args[3])
		kloom_waiting_limit(waiting, LOOK_PERIOD);
	return conclude(waiting, kloom_futex_waits.begin(waiting));
}

static long resume(struct kloom_waiting *waiting)
{
	return conclude(waiting, kloom_futex_waits.resume(waiting));
}

static long give_up(struct kloom_waiting *waiting, int error)
{
	return conclude(waiting, kloom_futex_waits.give_up(waiting, error));
}

static long block(struct kloom_waiting *waiting)
{
	return conclude(waiting, kloom_futex_waits.block(waiting));
}

static void end(struct kloom_waiting *waiting)
{
	kloom_futex_waits.end(waiting);
}

const struct kloom_waiting_ops kloom_owned_lock_waits = {
	.cannot_fail = true,
	.begin = begin,
	.resume = resume,
	.give_up = give_up,
	.block = block,
	.end = end,
};

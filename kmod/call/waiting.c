// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the waits of all intercepted calls share: the deadline, a signal mask that applies during
 * the wait, and the cleaning up at the end.
 */
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>

#include "call/waiting.h"

static enum hrtimer_restart expire(struct hrtimer *timer)
{
	struct kloom_waiting *waiting = container_of(timer, struct kloom_waiting, timer);

	WRITE_ONCE(waiting->expired, true);
	kloom_waker_wake(&waiting->waker, NULL);
	return HRTIMER_NORESTART;
}

/*
 * Acts on the result of begin() or resume(), and starts the timer if the call has to wait. The wait
 * has its own hrtimer because an executor's timers know only the monotonic clock. This way the wait
 * also follows a clock that is set, and has the timer slack that it would have on a thread.
 */
static __always_inline long conclude(struct kloom_waiting *waiting, long result, bool expired)
{
	if (result != KLOOM_MUST_WAIT)
		return result;
	if (expired)
		return waiting->ops->give_up(waiting, -ETIME);
	if (unlikely(waiting->hooks.failed))
		return waiting->ops->block(waiting);
	if (waiting->deadline != KTIME_MAX && !waiting->timer_is_set) {
		waiting->timer_is_set = true;
		kloom_hrtimer_setup_on(&waiting->timer, expire, waiting->clock);
		hrtimer_start_range_ns(&waiting->timer, waiting->deadline, current->timer_slack_ns,
				       HRTIMER_MODE_ABS);
	}
	return KLOOM_MUST_WAIT;
}

long kloom_waiting_begin(struct kloom_waiting *waiting, const struct kloom_waiting_ops *ops,
			 const struct kloom_call *call)
{
	long result;

	waiting->ops = ops;
	waiting->call = *call;
	waiting->deadline = KTIME_MAX;
	waiting->clock = CLOCK_MONOTONIC;
	waiting->expired = false;
	waiting->hooks.failed = false;
	result = ops->begin(waiting);
	return conclude(waiting, result, waiting->expired);
}

/*
 * expired is read before the files are checked, so that an event which came before the deadline
 * wins over the time-out.
 */
long kloom_waiting_resume(struct kloom_waiting *waiting)
{
	bool expired = READ_ONCE(waiting->expired);

	kloom_hooks_rearm(&waiting->hooks);
	return conclude(waiting, waiting->ops->resume(waiting), expired);
}

/*
 * Releases all that the wait holds, but does not restore the signal mask. So any thread may call
 * this for a task that will never run again.
 */
void kloom_waiting_abandon(struct kloom_waiting *waiting)
{
	might_sleep();
	if (waiting->timer_is_set)
		hrtimer_cancel(&waiting->timer);
	kloom_hooks_remove(&waiting->hooks);
	if (waiting->ops->end)
		waiting->ops->end(waiting);
	if (waiting->file)
		fput(waiting->file);
	waiting->timer_is_set = false;
	waiting->file = NULL;
	WRITE_ONCE(waiting->ops, NULL);
}

void kloom_waiting_end(struct kloom_waiting *waiting)
{
	kloom_waiting_abandon(waiting);
	if (waiting->has_swapped_mask)
		sigprocmask(SIG_SETMASK, &waiting->own_mask, NULL);
	waiting->has_swapped_mask = false;
}

void kloom_waiting_limit(struct kloom_waiting *waiting, ktime_t duration)
{
	waiting->deadline = waiting->call.deadline ?: ktime_add_safe(ktime_get(), duration);
}

/* Limits the wait by a socket's SO_RCVTIMEO or SO_SNDTIMEO, given in jiffies. */
void kloom_waiting_limit_as_socket(struct kloom_waiting *waiting, long jiffies_left)
{
	if (jiffies_left < INT_MAX)
		kloom_waiting_limit(waiting, jiffies64_to_nsecs(jiffies_left));
}

static bool read_time(struct timespec64 *time, const void __user *from)
{
	return !get_timespec64(time, from) && timespec64_valid(time);
}

bool kloom_waiting_read_limit(struct kloom_waiting *waiting, const void __user *time)
{
	struct timespec64 duration;

	if (!read_time(&duration, time))
		return false;
	kloom_waiting_limit(waiting, timespec64_to_ktime(duration));
	waiting->expired = !duration.tv_sec && !duration.tv_nsec;
	return true;
}

bool kloom_waiting_read_deadline(struct kloom_waiting *waiting, const void __user *time,
				 clockid_t clock)
{
	struct timespec64 deadline, offset = {};

	if (!read_time(&deadline, time))
		return false;
	if (clock == CLOCK_MONOTONIC)
		timens_add_monotonic(&offset);
	else if (clock == CLOCK_BOOTTIME)
		timens_add_boottime(&offset);
	waiting->clock = clock;
	if (deadline.tv_sec < KTIME_SEC_MAX / 2)
		waiting->deadline =
			max(timespec64_to_ktime(deadline) - timespec64_to_ktime(offset), 0LL);
	return true;
}

bool kloom_waiting_swap_mask(struct kloom_waiting *waiting, const void __user *mask, size_t size)
{
	sigset_t blocked;

	if (!mask)
		return true;
	if (size != sizeof(blocked) || copy_from_user(&blocked, mask, size))
		return false;
	sigdelsetmask(&blocked, sigmask(SIGKILL) | sigmask(SIGSTOP));
	sigprocmask(SIG_SETMASK, &blocked, &waiting->own_mask);
	waiting->has_swapped_mask = true;
	return true;
}

ktime_t kloom_waiting_time_left(const struct kloom_waiting *waiting)
{
	ktime_t deadline = READ_ONCE(waiting->deadline);
	clockid_t clock = READ_ONCE(waiting->clock);

	if (deadline == KTIME_MAX)
		return deadline;
	if (clock == CLOCK_REALTIME)
		return max(deadline - ktime_get_real(), 0LL);
	return max(deadline - (clock == CLOCK_BOOTTIME ? ktime_get_boottime() : ktime_get()), 0LL);
}

/* These two give the real call the time that is left, in place of the program's argument. */
void kloom_waiting_pass_on_milliseconds(struct kloom_waiting *waiting, unsigned int index)
{
	if (waiting->deadline != KTIME_MAX)
		waiting->call.args[index] =
			DIV_ROUND_UP(kloom_waiting_time_left(waiting), NSEC_PER_MSEC);
}

/* If the user stack has no room for the copy, the real call waits for the whole time again. */
void kloom_waiting_pass_on_timespec(struct kloom_waiting *waiting, unsigned int index)
{
	struct timespec64 left = ktime_to_timespec64(kloom_waiting_time_left(waiting));

	if (waiting->deadline != KTIME_MAX)
		kloom_call_substitute(&waiting->call, index, &left, sizeof(left));
}

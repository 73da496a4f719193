// SPDX-License-Identifier: GPL-2.0-only
/* The calls that wait only for a time or a signal. */
#include "call/kinds.h"

/*
 * The index of the argument that points to a relative time, or -1 if there is none. The argument
 * after it points to where the remaining time is stored.
 */
static int duration_index(const struct kloom_call *call)
{
	if (call->nr == __NR_nanosleep)
		return 0;
	return call->nr == __NR_clock_nanosleep && !(call->args[1] & TIMER_ABSTIME) ? 2 : -1;
}

static bool would_wait(const struct kloom_call *call)
{
	clockid_t clock = call->args[0];

	if (call->nr != __NR_clock_nanosleep)
		return true;
	return clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME ||
	       (clock == CLOCK_BOOTTIME && duration_index(call) < 0);
}

static long begin(struct kloom_waiting *waiting)
{
	const struct kloom_call *call = &waiting->call;
	int index = duration_index(call);
	bool waits = true;

	if (index >= 0)
		waits = kloom_waiting_read_limit(waiting, kloom_call_pointer(call, index));
	else if (call->nr == __NR_clock_nanosleep)
		waits = kloom_waiting_read_deadline(waiting, kloom_call_pointer(call, 2),
						    call->args[0]);
	else if (call->nr == __NR_rt_sigsuspend)
		waits = call->args[0] &&
			kloom_waiting_swap_mask(waiting, kloom_call_pointer(call, 0),
						call->args[1]);
	/*
	 * A relative sleep always waits, so that even a sleep of no time lets other tasks run. A
	 * sleep until a time that has passed returns at once, so that a periodic loop which is late
	 * can catch up.
	 */
	waiting->expired = index < 0 && !kloom_waiting_time_left(waiting);
	return waits ? KLOOM_MUST_WAIT : KLOOM_REAL;
}

static long resume(struct kloom_waiting *waiting)
{
	return KLOOM_MUST_WAIT;
}

static long give_up(struct kloom_waiting *waiting, int error)
{
	int index = duration_index(&waiting->call);
	struct timespec64 left;

	if (error == -ETIME)
		return 0;
	left = ktime_to_timespec64(kloom_waiting_time_left(waiting));
	if (index < 0 || !waiting->call.args[index + 1])
		return error;
	return put_timespec64(&left, kloom_call_pointer(&waiting->call, index + 1)) ?: error;
}

static long block(struct kloom_waiting *waiting)
{
	int index = duration_index(&waiting->call);

	if (index >= 0)
		kloom_waiting_pass_on_timespec(waiting, index);
	return KLOOM_REAL;
}

const struct kloom_waiting_ops kloom_sleep_waits = {
	.would_wait = would_wait,
	.begin = begin,
	.resume = resume,
	.give_up = give_up,
	.block = block,
};

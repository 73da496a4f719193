// SPDX-License-Identifier: MIT
/*
 * Tasks wait in the library's table unless the word may be shared, so a wake goes to the kernel
 * and then to the table.
 */
#include <linux/futex.h>
#include <sys/param.h>
#include <unistd.h>

#include "futex.h"
#include "shared.h"
#include "word.h"

static long ask_kernel(const struct futex_call *call)
{
	return without_errno(LIBC(syscall)(SYS_futex, call->word, call->operation, call->value,
					   call->time, call->other, call->third));
}

static long wait_in_kernel(const struct futex_call *call, uint32_t bits, int64_t deadline)
{
	struct timespec until = timespec_of(deadline);
	struct futex_call rest = *call;

	rest.operation = FUTEX_WAIT_BITSET | (call->operation & FUTEX_PRIVATE_FLAG);
	rest.time = deadline == KLOOM_NEVER ? NULL : &until;
	rest.third = bits;
	return ask_kernel(&rest);
}

/* A requeue of nobody compares the word, and refuses what a wait would refuse of it. */
static long compare(const struct futex_call *call)
{
	return kloom__syscall(SYS_futex, call->word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, call->word,
			      call->value);
}

static long wait_as_task(const struct futex_call *call, uint32_t bits, int64_t deadline)
{
	long result = compare(call) ?:
				      wait_on_word_as_task(call->word, call->value, bits, deadline,
							   KLOOM__WAIT_AND_LOOK);

	if (result == -ETIME)
		return -ETIMEDOUT;
	if (result == -ERESTART && call->time)
		return -EINTR;
	if (result == -ERESTART || (result == -EAGAIN && !own_task()))
		return wait_in_kernel(call, bits, deadline);
	return result;
}

static long wait(const struct futex_call *call, uint32_t bits, bool is_relative)
{
	bool is_private = call->operation & FUTEX_PRIVATE_FLAG || !may_be_shared(call->word);
	clockid_t clock = call->operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
	const struct timespec *time = call->time;

	if (!task_that_may_wait() || !is_private || !bits ||
	    (is_relative && clock == CLOCK_REALTIME) ||
	    (time && (time->tv_sec < 0 || !is_valid_time(time))))
		return ask_kernel(call);
	if (!time)
		return wait_as_task(call, bits, KLOOM_NEVER);
	return wait_as_task(call, bits,
			    is_relative ?
				    deadline_after(nanoseconds_of(time)) :
				    deadline_for((struct moment){ clock, nanoseconds_of(time) }));
}

/* To the kernel, a count below 1 is 1. */
static long wake(const struct futex_call *call, uint32_t bits)
{
	int most = MAX((int)call->value, 1);
	long woken = ask_kernel(call);

	return woken < 0 ? woken : woken + wake_tasks(call->word, most - (int)woken, bits);
}

static long requeue(const struct futex_call *call)
{
	int wakes = (int)call->value, moves = (int)(intptr_t)call->time;
	long threads = ask_kernel(call), count = threads;

	if (threads < 0)
		return threads;
	count += wake_tasks(call->word, wakes - (int)MIN(threads, wakes), FUTEX_BITSET_MATCH_ANY);
	return count + move_tasks(call->word, moves - (int)MAX(threads - wakes, 0), call->other);
}

static int sign_extended(unsigned int twelve_bits)
{
	return (int)(twelve_bits << 20) >> 20;
}

/* Gives whether the comparison holds. The kernel would not tell. */
static bool operate(atomic_uint *word, unsigned int code)
{
	unsigned int operand = sign_extended(code >> 12), old = *word, new;
	int limit = sign_extended(code);

	if (code >> 28 & FUTEX_OP_OPARG_SHIFT)
		operand = 1U << operand % 32;
	do
		new = (unsigned int[]){ operand, old + operand, old | operand, old & ~operand,
					old ^ operand }[code >> 28 & 7];
	while (!atomic_compare_exchange_weak(word, &old, new));
	return (bool[]){ (int)old == limit, (int)old != limit,
			 (int)old<limit, (int)old <= limit, (int)old> limit,
			 (int)old >= limit }[code >> 24 & 15];
}

static bool is_usable(const struct futex_call *call)
{
	long result = compare(call);

	return !result || result == -EAGAIN;
}

static long operate_and_wake(const struct futex_call *call)
{
	int operation = FUTEX_WAKE | (call->operation & FUTEX_PRIVATE_FLAG);
	const struct futex_call first = { call->word, operation, .value = call->value };
	const struct futex_call second = { call->other, operation, .value = (uintptr_t)call->time };
	bool holds;

	if (!services || !is_usable(&first) || !is_usable(&second) ||
	    (call->third >> 28 & 7) > FUTEX_OP_XOR || (call->third >> 24 & 15) > FUTEX_OP_CMP_GE)
		return ask_kernel(call);
	holds = operate(call->other, call->third);
	return wake(&first, FUTEX_BITSET_MATCH_ANY) +
	       (holds ? wake(&second, FUTEX_BITSET_MATCH_ANY) : 0);
}

long call_futex(const struct futex_call *call)
{
	switch (call->operation & FUTEX_CMD_MASK) {
	case FUTEX_WAIT:
		return wait(call, FUTEX_BITSET_MATCH_ANY, true);
	case FUTEX_WAIT_BITSET:
		return wait(call, call->third, false);
	case FUTEX_WAKE:
		return wake(call, FUTEX_BITSET_MATCH_ANY);
	case FUTEX_WAKE_BITSET:
		return wake(call, call->third);
	case FUTEX_REQUEUE:
	case FUTEX_CMP_REQUEUE:
		return requeue(call);
	case FUTEX_WAKE_OP:
		return operate_and_wake(call);
	}
	/* The rest inherit priority, from an owner whose id the kernel must know. */
	return own_tid() >= KLOOM__FIRST_OWN_TID ? -ENOSYS : ask_kernel(call);
}

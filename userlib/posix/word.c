// SPDX-License-Identifier: MIT
/* Counts the threads that wait, so that a wake for tasks alone need not ask the kernel. */
#include <linux/futex.h>
#include <unistd.h>

#include "userlib/base/lock.h"
#include "word.h"

#define COUNT_BITS 10
#define AWAITED (1U << 31)

/* A wait that is left by a jump leaves its count too high, which costs only time. */
static atomic_uint waiting_threads[1 << COUNT_BITS];

static atomic_uint *threads_on(const atomic_uint *word)
{
	return &waiting_threads[kloom__hash((uintptr_t)word, COUNT_BITS)];
}

static uint32_t line_of(uint32_t flags)
{
	return flags & WAIT_IN_SECOND_LINE ? SECOND_LINE : FIRST_LINE;
}

/* Through libc, where a guest in a coroutine can be made to settle. */
static int wait_as_thread(atomic_uint *word, unsigned int expected, struct moment until,
			  uint32_t flags)
{
	int operation = FUTEX_WAIT_BITSET_PRIVATE, type, result;
	struct timespec time = timespec_of(until.time);

	if (until.clock == CLOCK_REALTIME)
		operation |= FUTEX_CLOCK_REALTIME;
	++*threads_on(word);
	if (flags & WAIT_CANCELLABLE)
		pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	result = (int)without_errno(LIBC(syscall)(SYS_futex, word, operation, expected,
						  until.time == KLOOM_NEVER ? NULL : &time, NULL,
						  line_of(flags)));
	if (flags & WAIT_CANCELLABLE)
		pthread_setcanceltype(type, NULL);
	--*threads_on(word);
	return result == -ETIMEDOUT || result == -EINTR ? result : 0;
}

int wait_on_word_as_task(atomic_uint *word, unsigned int expected, uint32_t bits, int64_t deadline,
			 uint32_t flags)
{
	if (this_guest_task())
		flags |= KLOOM__CANCELLED;
	return (int)after_wait(services->address_wait(word, expected, bits, deadline, flags));
}

int wait_on_word(atomic_uint *word, unsigned int expected, struct moment until, uint32_t flags)
{
	int result;

	if (!task_that_may_wait())
		return wait_as_thread(word, expected, until, flags);
	result = wait_on_word_as_task(word, expected, line_of(flags), deadline_for(until),
				      flags & KLOOM__WAIT_LOCK);
	if (result == -ETIME)
		return has_come(until) ? -ETIMEDOUT : 0;
	return result == -EINTR || (result == -ERESTART && until.time != KLOOM_NEVER) ? -EINTR : 0;
}

/*
 * A handler may post a semaphore, or stop its thread for long, so none runs under the table's locks.
 * Gives the mask to put back, or one that no thread has.
 */
static uint64_t hold_handlers_off(void)
{
	if (this_guest() && own_task())
		return UINT64_MAX;
	return change_real_mask(SIG_BLOCK, CARRIERS_MASK | SIGNAL_BIT(__SIGRTMIN));
}

static int let_handlers_run(uint64_t mask, int result)
{
	if (mask != UINT64_MAX)
		change_real_mask(SIG_SETMASK, mask);
	return result;
}

static bool may_have_tasks(const atomic_uint *word, int most)
{
	return most > 0 && services && services->address_may_be_awaited(word);
}

int wake_tasks(atomic_uint *word, int most, uint32_t bits)
{
	uint64_t mask;

	if (!may_have_tasks(word, most))
		return 0;
	mask = hold_handlers_off();
	return let_handlers_run(mask, services->address_wake(word, most, bits));
}

int move_tasks(atomic_uint *word, int most, atomic_uint *other)
{
	uint64_t mask;

	if (!may_have_tasks(word, most))
		return 0;
	mask = hold_handlers_off();
	return let_handlers_run(mask, services->address_move(word, most, other));
}

void wake_line(atomic_uint *word, int most, uint32_t line)
{
	wake_tasks(word, most, line);
	if (*threads_on(word))
		kloom__syscall(SYS_futex, word, FUTEX_WAKE_BITSET_PRIVATE, most, NULL, NULL, line);
}

void leave_object(atomic_uint *users)
{
	if (--*users == AWAITED)
		wake_word(users, INT_MAX);
}

void await_no_users(atomic_uint *users)
{
	unsigned int now;

	while (*users && (now = *users |= AWAITED) != AWAITED)
		wait_on_word(users, now, NEVER, 0);
	*users = 0;
}

// SPDX-License-Identifier: MIT
/*
 * Keeps a system call from blocking for long, where no flag can.
 *
 * A poll promises nothing about a descriptor that other processes use too, and O_NONBLOCK would
 * affect all of them. But a signal ends any interruptible sleep in the kernel. So a timer, the
 * alarm, is armed for the length of one call. The call then either does some work or gives EINTR.
 */
#include <time.h>

#include "alarm.h"
#include "objects.h"
#include "userlib/base/arch.h"
#include "userlib/base/futex.h"
#include "userlib/base/thread.h"

/* The signal's value is this mark combined with the number of the system call. */
#define MARK ((uintptr_t)0x6b6c6f6d << 32)
#define NUMBER_MASK ((uintptr_t)UINT32_MAX)

/*
 * The alarm repeats, since its first signal may come before the call has begun, or while another
 * handler runs.
 */
#define REPEAT (10 * KLOOM_MILLISECOND)

static int set_alarm(int *timer, long number, int64_t alarm_delay)
{
	const struct itimerspec times = { kloom__timespec(REPEAT), kloom__timespec(alarm_delay) };
	struct sigevent event = {
		.sigev_value.sival_ptr = (void *)(MARK | number),
		.sigev_signo = SIGURG,
		.sigev_notify = SIGEV_THREAD_ID,
		._sigev_un._tid = (pid_t)kloom__syscall(SYS_gettid),
	};
	int error = (int)kloom__syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, timer);

	if (!error)
		kloom__syscall(SYS_timer_settime, *timer, 0, &times, NULL);
	return error;
}

static long call_with_alarm(int64_t alarm_delay, long number, long a, long b, long c, long d)
{
	const uint64_t signal = 1ULL << (SIGURG - 1);
	uint64_t mask = 0;
	long result;
	int timer = 0;

	/* The call seldom blocks, so it is better made without a timer than not at all. */
	if (set_alarm(&timer, number, alarm_delay))
		return kloom__syscall(number, a, b, c, d);
	kloom__syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &signal, &mask, KLOOM__SIGSET_SIZE);
	result = kloom__syscall(number, a, b, c, d);
	/*
	 * A signal that is on its way is delivered before timer_delete() returns, so it interrupts
	 * no later call.
	 */
	kloom__syscall(SYS_timer_delete, timer);
	if (mask & signal)
		kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, &signal, NULL, KLOOM__SIGSET_SIZE);
	return result;
}

/* The timer signals one thread. If a preemption moved the task to another, nothing would end the call. */
long kloom__syscall_with_alarm(int64_t alarm_delay, long number, long a, long b, long c, long d)
{
	long result;

	kloom__thread.keeps_thread++;
	result = call_with_alarm(alarm_delay, number, a, b, c, d);
	kloom__thread.keeps_thread--;
	return result;
}

/*
 * The handler has SA_RESTART, so the kernel has set the interrupted call up to be made again. This
 * skips that, and makes it give -EINTR.
 */
bool kloom__handle_alarm(const siginfo_t *info, void *context)
{
	uintptr_t value = (uintptr_t)info->si_value.sival_ptr;

	if (info->si_code != SI_TIMER || (value & ~NUMBER_MASK) != MARK)
		return false;
	if (kloom__is_library_code(kloom__context_pc(context)) &&
	    kloom__context_next_syscall(context) == (long)(value & NUMBER_MASK))
		kloom__context_skip_syscall(context, -EINTR);
	return true;
}

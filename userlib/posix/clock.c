// SPDX-License-Identifier: MIT
/* A guest's CPU time, which the module measures while it is a task; and timers for one thread. */
#include "guests.h"
#include "wait.h"

/* The kernel's name for the clock of a thread's running time. */
#define CLOCK_KIND_BITS 3
#define THREAD_CLOCK 6

static pid_t tid_in(clockid_t clock)
{
	if (clock == CLOCK_THREAD_CPUTIME_ID)
		return own_tid();
	return clock < 0 && (clock & 7) == THREAD_CLOCK ? ~(clock >> CLOCK_KIND_BITS) : 0;
}

static clockid_t clock_of(pid_t tid)
{
	return (clockid_t)(~(unsigned int)tid << CLOCK_KIND_BITS | THREAD_CLOCK);
}

INTERCEPT int pthread_getcpuclockid(pthread_t thread, clockid_t *clock)
{
	const struct guest *guest = guest_of(thread);

	if (!guest)
		return LIBC(pthread_getcpuclockid)(thread, clock);
	*clock = clock_of(kloom__own_tid(guest->id));
	return guest->state == ENDED ? ESRCH : 0;
}

/* One that is settling just now is unknown to both. */
static int64_t cpu_time_of(const struct guest *guest)
{
	struct timespec threads;

	while (guest->state == AS_TASK) {
		int64_t time = backend()->hosting->cpu_time(guest->id);

		if (time >= 0)
			return time;
		kloom__syscall(SYS_sched_yield);
	}
	if (guest->state == ENDED ||
	    kloom__syscall(SYS_clock_gettime, clock_of(guest->real_tid), &threads))
		return -EINVAL;
	return guest->earlier_cpu_time + nanoseconds_of(&threads);
}

static __attribute__((noinline)) int read_other_clock(clockid_t clock, struct timespec *time)
{
	struct guest *guest = guest_with_tid(tid_in(clock));
	int64_t nanoseconds;

	if (!guest)
		return LIBC(clock_gettime)(clock, time);
	nanoseconds = cpu_time_of(guest);
	put_guest(guest);
	if (nanoseconds < 0)
		return (int)with_errno(nanoseconds);
	*time = timespec_of(nanoseconds);
	return 0;
}

INTERCEPT int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (__builtin_expect(clock < 0 || clock == CLOCK_THREAD_CPUTIME_ID, 0))
		return read_other_clock(clock, time);
	return LIBC(clock_gettime)(clock, time);
}

INTERCEPT int clock_getres(clockid_t clock, struct timespec *resolution)
{
	bool is_guests = clock < 0 && tid_in(clock) >= KLOOM__FIRST_OWN_TID;

	return LIBC(clock_getres)(is_guests ? CLOCK_THREAD_CPUTIME_ID : clock, resolution);
}

static pid_t tid_of_thread(pid_t tid)
{
	struct guest *guest = guest_with_tid(tid);

	if (!guest)
		return tid;
	make_settle(guest, NULL, "timer_create");
	tid = guest->state == SETTLED ? guest->real_tid : tid;
	put_guest(guest);
	return tid;
}

INTERCEPT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
	struct sigevent copy;

	if (tid_in(clock) >= KLOOM__FIRST_OWN_TID)
		clock = clock_of(tid_of_thread(tid_in(clock)));
	if (event && event->sigev_notify == SIGEV_THREAD_ID) {
		copy = *event;
		copy._sigev_un._tid = tid_of_thread(event->_sigev_un._tid);
		event = &copy;
	}
	return LIBC(timer_create)(clock, event, timer);
}

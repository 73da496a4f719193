// SPDX-License-Identifier: GPL-2.0-only
/* Condition variables. */
#include "posix.h"

static struct monitor {
	pthread_mutex_t mutex;
	pthread_cond_t condition;
	int waiting, tickets, turn;
} fixed = { PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, PTHREAD_COND_INITIALIZER, 0, 0, 0 },
  *m = &fixed;

static void enter(void)
{
	CHECK_OK(pthread_mutex_lock(&m->mutex));
}

static void leave(void)
{
	CHECK_OK(pthread_mutex_unlock(&m->mutex));
}

static void leave_on_cancel(void *unused)
{
	leave();
}

static void *take_ticket(void *unused)
{
	enter();
	pthread_cleanup_push(leave_on_cancel, NULL);
	m->waiting++;
	while (!m->tickets)
		CHECK_OK(pthread_cond_wait(&m->condition, &m->mutex));
	m->tickets--;
	m->waiting--;
	pthread_cleanup_pop(1);
	return NULL;
}

/* Returns with the mutex, when that many are in their waits. */
static void enter_with_waiters(int count)
{
	enter();
	AWAIT_WITH((leave(), nap(), enter()), m->waiting == count);
	await_waiters();
}

static void set_up(clockid_t clock, int shared)
{
	pthread_condattr_t attr;

	CHECK_OK(pthread_condattr_init(&attr));
	CHECK_OK(pthread_condattr_setclock(&attr, clock));
	CHECK_OK(pthread_condattr_setpshared(&attr, shared));
	CHECK_OK(pthread_cond_init(&m->condition, &attr));
}

THREAD_TEST(each_signal_wakes_a_waiter)
{
	pthread_t threads[CROWD];

	start_crowd(threads, take_ticket);
	for (int left = CROWD; left; left--) {
		enter_with_waiters(left);
		m->tickets++;
		CHECK_OK(pthread_cond_signal(&m->condition));
		leave();
	}
	finish_crowd(threads);
}

THREAD_TEST(signals_in_a_row_without_the_mutex_wake_as_many)
{
	pthread_t threads[CROWD];

	start_crowd(threads, take_ticket);
	enter_with_waiters(CROWD);
	m->tickets = CROWD;
	leave();
	for (int i = 0; i < CROWD; i++)
		CHECK_OK(pthread_cond_signal(&m->condition));
	finish_crowd(threads);
}

static void *broadcast_and_destroy(void *count)
{
	enter_with_waiters((int)(intptr_t)count);
	m->tickets = m->waiting;
	CHECK_OK(pthread_cond_broadcast(&m->condition));
	CHECK_OK(pthread_cond_destroy(&m->condition));
	memset(&m->condition, 0xa5, sizeof(m->condition));
	leave();
	return NULL;
}

TEST(a_broadcast_wakes_all_and_the_variable_can_go_at_once)
{
	pthread_t threads[CROWD], waker = start_thread(broadcast_and_destroy, as_ptr(CROWD + 1));

	start_crowd(threads, take_ticket);
	take_ticket(NULL);
	finish_crowd(threads);
	join_thread(waker);
	for (size_t i = 0; i < sizeof(m->condition); i++)
		CHECK_EQ(((unsigned char *)&m->condition)[i], 0xa5);
}

/* A wake-up for no reason is allowed, so the call is repeated. */
#define UNTIL_ERROR(call)                  \
	({                                 \
		int error_;                \
                                           \
		while (!(error_ = (call))) \
			;                  \
		error_;                    \
	})

static void time_out(clockid_t clock)
{
	CHECK_TIMES_OUT(clock,
			UNTIL_ERROR(pthread_cond_timedwait(&m->condition, &m->mutex, deadline)),
			ETIMEDOUT);
}

THREAD_TEST(a_wait_times_out_on_the_variables_clock_with_the_mutex_held)
{
	enter();
	time_out(CLOCK_REALTIME);
	set_up(CLOCK_MONOTONIC, PTHREAD_PROCESS_PRIVATE);
	time_out(CLOCK_MONOTONIC);
	leave();
}

THREAD_TEST(clockwait_overrides_the_variables_clock)
{
	enter();
	CHECK_TIMES_OUT(CLOCK_MONOTONIC,
			UNTIL_ERROR(pthread_cond_clockwait(&m->condition, &m->mutex,
							   CLOCK_MONOTONIC, deadline)),
			ETIMEDOUT);
	set_up(CLOCK_MONOTONIC, PTHREAD_PROCESS_PRIVATE);
	CHECK_TIMES_OUT(CLOCK_REALTIME,
			UNTIL_ERROR(pthread_cond_clockwait(&m->condition, &m->mutex, CLOCK_REALTIME,
							   deadline)),
			ETIMEDOUT);
	leave();
}

THREAD_TEST(a_bad_or_past_time_returns_with_the_mutex_held)
{
	enter();
	CHECK_EQ(pthread_cond_timedwait(&m->condition, &m->mutex, &bad_time), EINVAL);
	CHECK_EQ(pthread_cond_clockwait(&m->condition, &m->mutex, CLOCK_THREAD_CPUTIME_ID, span(0)),
		 EINVAL);
	CHECK_EQ(pthread_cond_timedwait(&m->condition, &m->mutex, span(0)), ETIMEDOUT);
	CHECK_EQ(pthread_cond_timedwait(&m->condition, &m->mutex,
					&(struct timespec){ .tv_sec = -1 }),
		 ETIMEDOUT);
	leave();
}

THREAD_TEST(a_wait_without_the_mutex_is_refused)
{
	CHECK_EQ(pthread_cond_wait(&m->condition, &m->mutex), EPERM);
	CHECK_OK(pthread_cond_destroy(&m->condition));
}

THREAD_TEST(a_waiter_that_timed_out_takes_no_later_signal)
{
	pthread_t thread;

	enter();
	time_out(CLOCK_REALTIME);
	leave();
	thread = start_thread(take_ticket, NULL);
	enter_with_waiters(1);
	m->tickets = 1;
	CHECK_OK(pthread_cond_signal(&m->condition));
	leave();
	join_thread(thread);
}

THREAD_TEST(a_cancelled_waiter_takes_the_mutex_before_its_cleanup)
{
	pthread_t thread = start_thread(take_ticket, NULL);

	enter_with_waiters(1);
	CHECK_OK(pthread_cancel(thread));
	await_waiters();
	CHECK_EQ(pthread_tryjoin_np(thread, NULL), EBUSY);
	leave();
	CHECK_EQ(join_thread(thread), PTHREAD_CANCELED);
	CHECK_OK(pthread_cond_destroy(&m->condition));
}

THREAD_TEST(a_cancelled_waiter_does_not_swallow_a_signal)
{
	for (int round = 0; round < 5; round++) {
		pthread_t cancelled = start_thread(take_ticket, NULL),
			  other = start_thread(take_ticket, NULL);

		enter_with_waiters(2);
		m->tickets = 1;
		CHECK_OK(pthread_cancel(cancelled));
		CHECK_OK(pthread_cond_signal(&m->condition));
		leave();
		if (join_thread(cancelled) != as_int(PTHREAD_CANCELED))
			CHECK_OK(pthread_cancel(other));
		join_thread(other);
		CHECK_EQ(m->tickets, 0);
		m->waiting = 0;
	}
}

static void *take_turns(void *side)
{
	enter();
	for (int i = 0; i < 100; i++) {
		while (m->turn % 2 != (intptr_t)side)
			CHECK_OK(pthread_cond_wait(&m->condition, &m->mutex));
		m->turn++;
		CHECK_OK(pthread_cond_signal(&m->condition));
	}
	leave();
	return NULL;
}

static void play_both_sides(void)
{
	pthread_t thread = start_thread(take_turns, as_ptr(1));

	take_turns(as_ptr(0));
	join_thread(thread);
	CHECK_EQ(m->turn, 200);
}

static void set_up_mutex(int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attr;

	CHECK_OK(pthread_mutexattr_init(&attr));
	CHECK_OK(set(&attr, value));
	CHECK_OK(pthread_mutex_init(&m->mutex, &attr));
}

TEST(main_and_a_thread_take_turns)
{
	set_up_mutex(pthread_mutexattr_settype, PTHREAD_MUTEX_NORMAL);
	play_both_sides();
}

THREAD_TEST(threads_take_turns_with_a_recursive_mutex)
{
	set_up_mutex(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
	play_both_sides();
}

THREAD_TEST(threads_take_turns_with_a_robust_mutex)
{
	set_up_mutex(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
	play_both_sides();
}

THREAD_TEST(threads_take_turns_with_an_inheriting_mutex)
{
	set_up_mutex(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
	play_both_sides();
}

TEST(processes_take_turns)
{
	pid_t child;

	m = shared_memory(sizeof(*m));
	set_up_mutex(pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
	set_up(CLOCK_REALTIME, PTHREAD_PROCESS_SHARED);
	child = start_process_thread(take_turns, as_ptr(1));
	in_thread(take_turns, as_ptr(0));
	CHECK_OK(wait_child(child));
	CHECK_EQ(m->turn, 200);
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* Mutexes of every type and protocol. */
#include "posix.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int flag, held;

struct kind {
	int type, protocol, robust, shared;
};

static void make(pthread_mutex_t *made, struct kind kind)
{
	pthread_mutexattr_t attr;

	CHECK_OK(pthread_mutexattr_init(&attr));
	CHECK_OK(pthread_mutexattr_settype(&attr, kind.type));
	CHECK_OK(pthread_mutexattr_setprotocol(&attr, kind.protocol));
	CHECK_OK(pthread_mutexattr_setrobust(&attr, kind.robust));
	CHECK_OK(pthread_mutexattr_setpshared(&attr, kind.shared));
	CHECK_OK(pthread_mutexattr_setprioceiling(&attr, 5));
	CHECK_OK(pthread_mutex_init(made, &attr));
}

#define MAKE(made, ...) make(made, (struct kind){ __VA_ARGS__ })

static void *try_it(void *which)
{
	int error = pthread_mutex_trylock(which);

	if (!error)
		CHECK_OK(pthread_mutex_unlock(which));
	return as_ptr(error);
}

static void *lock_it(void *which)
{
	return as_ptr(pthread_mutex_lock(which));
}

static void *unlock_it(void *which)
{
	return as_ptr(pthread_mutex_unlock(which));
}

#define ROUNDS 40

struct counter {
	pthread_mutex_t mutex;
	volatile int total;
};

static struct counter *counter;

static void *add_up(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		int seen;

		CHECK_OK(pthread_mutex_lock(&counter->mutex));
		seen = counter->total;
		if (i % 16)
			sched_yield();
		else
			usleep(1);
		counter->total = seen + 1;
		CHECK_OK(pthread_mutex_unlock(&counter->mutex));
	}
	return NULL;
}

static void check_exclusion(struct kind kind)
{
	pthread_t first, second;
	pid_t child = 0;

	counter = shared_memory(sizeof(*counter));
	make(&counter->mutex, kind);
	if (kind.shared)
		child = start_process_thread(add_up, NULL);
	first = start_thread(add_up, NULL);
	second = start_thread(add_up, NULL);
	add_up(NULL);
	join_thread(first);
	join_thread(second);
	if (child)
		CHECK_OK(wait_child(child));
	CHECK_EQ(counter->total, (child ? 4 : 3) * ROUNDS);
	CHECK_OK(pthread_mutex_destroy(&counter->mutex));
}

#define EXCLUDES(name, ...)                                    \
	TEST(name##_mutex_excludes)                            \
	{                                                      \
		check_exclusion((struct kind){ __VA_ARGS__ }); \
	}

EXCLUDES(a_normal, .type = PTHREAD_MUTEX_NORMAL)
EXCLUDES(a_recursive, .type = PTHREAD_MUTEX_RECURSIVE)
EXCLUDES(an_error_checking, .type = PTHREAD_MUTEX_ERRORCHECK)
EXCLUDES(an_adaptive, .type = PTHREAD_MUTEX_ADAPTIVE_NP)
EXCLUDES(a_robust, .robust = PTHREAD_MUTEX_ROBUST)
EXCLUDES(an_inheriting, .protocol = PTHREAD_PRIO_INHERIT)
EXCLUDES(a_shared, .shared = PTHREAD_PROCESS_SHARED)
EXCLUDES(a_shared_recursive, .type = PTHREAD_MUTEX_RECURSIVE, .shared = PTHREAD_PROCESS_SHARED)
EXCLUDES(a_shared_robust, .robust = PTHREAD_MUTEX_ROBUST, .shared = PTHREAD_PROCESS_SHARED)

THREAD_TEST(a_held_mutex_is_busy)
{
	CHECK_OK(pthread_mutex_lock(&mutex));
	CHECK_EQ(try_it(&mutex), EBUSY);
	CHECK_EQ(in_thread(try_it, &mutex), EBUSY);
	CHECK_EQ(pthread_mutex_destroy(&mutex), EBUSY);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	CHECK_OK(in_thread(try_it, &mutex));
	CHECK_OK(pthread_mutex_destroy(&mutex));
}

static void check_recursion(pthread_mutex_t *which)
{
	CHECK_OK(pthread_mutex_lock(which));
	CHECK_OK(pthread_mutex_trylock(which));
	nap();
	CHECK_OK(pthread_mutex_timedlock(which, span(0)));
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(in_thread(try_it, which), EBUSY);
		CHECK_EQ(in_thread(unlock_it, which), EPERM);
		CHECK_OK(pthread_mutex_unlock(which));
	}
	CHECK_EQ(pthread_mutex_unlock(which), EPERM);
	CHECK_OK(in_thread(try_it, which));
}

THREAD_TEST(a_recursive_mutex_counts_for_its_owner_alone)
{
	static pthread_mutex_t fixed = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

	check_recursion(&fixed);
	MAKE(&mutex, .type = PTHREAD_MUTEX_RECURSIVE);
	check_recursion(&mutex);
}

THREAD_TEST(a_recursive_inheriting_mutex_counts_too)
{
	MAKE(&mutex, .type = PTHREAD_MUTEX_RECURSIVE, .protocol = PTHREAD_PRIO_INHERIT);
	check_recursion(&mutex);
}

static void check_errors(pthread_mutex_t *which)
{
	CHECK_EQ(pthread_mutex_unlock(which), EPERM);
	CHECK_OK(pthread_mutex_lock(which));
	nap();
	CHECK_EQ(pthread_mutex_lock(which), EDEADLK);
	CHECK_EQ(pthread_mutex_timedlock(which, after(CLOCK_REALTIME, AGES)), EDEADLK);
	CHECK_EQ(pthread_mutex_trylock(which), EBUSY);
	CHECK_EQ(in_thread(unlock_it, which), EPERM);
	CHECK_OK(pthread_mutex_unlock(which));
}

THREAD_TEST(an_error_checking_mutex_knows_its_owner)
{
	static pthread_mutex_t fixed = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

	check_errors(&fixed);
	MAKE(&mutex, .type = PTHREAD_MUTEX_ERRORCHECK);
	check_errors(&mutex);
}

THREAD_TEST(a_later_thread_does_not_own_what_an_ended_one_held)
{
	MAKE(&mutex, .type = PTHREAD_MUTEX_RECURSIVE);
	CHECK_OK(in_thread(lock_it, &mutex));
	CHECK_EQ(in_thread(try_it, &mutex), EBUSY);
}

static void *hold_until_told(void *which)
{
	CHECK_OK(pthread_mutex_lock(which));
	held = 1;
	stay_until(&flag);
	return unlock_it(which);
}

static void *time_out(void *which)
{
	CHECK_TIMES_OUT(CLOCK_REALTIME, pthread_mutex_timedlock(which, deadline), ETIMEDOUT);
	return NULL;
}

THREAD_TEST(a_timed_lock_gives_up_on_either_clock)
{
	start_thread(hold_until_told, &mutex);
	AWAIT(held);
	time_out(&mutex);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, deadline),
			ETIMEDOUT);
	CHECK_EQ(pthread_mutex_timedlock(&mutex, span(0)), ETIMEDOUT);
	CHECK_EQ(pthread_mutex_timedlock(&mutex, &(struct timespec){ .tv_sec = -1 }), ETIMEDOUT);
	CHECK_EQ(pthread_mutex_timedlock(&mutex, &bad_time), EINVAL);
	CHECK_EQ(pthread_mutex_clocklock(&mutex, CLOCK_PROCESS_CPUTIME_ID, span(0)), EINVAL);
	flag = 1;
	CHECK_OK(pthread_mutex_timedlock(&mutex, &(struct timespec){ .tv_sec = LONG_MAX }));
}

THREAD_TEST(a_free_mutex_is_taken_whatever_the_time)
{
	CHECK_OK(pthread_mutex_timedlock(&mutex, span(0)));
	time_out(&mutex);
}

THREAD_TEST(a_waiter_that_gave_up_does_not_strand_the_others)
{
	pthread_t patient;

	flag = 1;
	CHECK_OK(pthread_mutex_lock(&mutex));
	patient = start_thread(hold_until_told, &mutex);
	in_thread(time_out, &mutex);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	CHECK_OK(join_thread(patient));
}

THREAD_TEST(an_inheriting_mutex_times_out)
{
	MAKE(&mutex, .protocol = PTHREAD_PRIO_INHERIT);
	CHECK_OK(pthread_mutex_lock(&mutex));
	in_thread(time_out, &mutex);
	CHECK_OK(pthread_mutex_unlock(&mutex));
}

static void *rise_to_the_ceiling(void *unused)
{
	struct sched_param param = { .sched_priority = 1 };

	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &param) == EPERM)
		return as_ptr(EPERM);
	CHECK_OK(pthread_mutex_lock(&mutex));
	nap();
	CHECK_SYS(sched_getparam(0, &param));
	CHECK_EQ(param.sched_priority, 5);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	CHECK_OK(pthread_setschedprio(pthread_self(), 6));
	CHECK_EQ(pthread_mutex_lock(&mutex), EINVAL);
	return NULL;
}

TEST(a_protecting_mutex_lifts_its_owner_to_the_ceiling)
{
	MAKE(&mutex, .protocol = PTHREAD_PRIO_PROTECT);
	if (in_thread(rise_to_the_ceiling, NULL))
		SKIP(return, "needs CAP_SYS_NICE");
}

THREAD_TEST(a_robust_mutex_reports_its_owners_end_and_can_be_mended)
{
	MAKE(&mutex, .robust = PTHREAD_MUTEX_ROBUST);
	CHECK_OK(in_thread(lock_it, &mutex));
	CHECK_EQ(pthread_mutex_lock(&mutex), EOWNERDEAD);
	CHECK_OK(pthread_mutex_consistent(&mutex));
	CHECK_OK(pthread_mutex_unlock(&mutex));
	CHECK_OK(in_thread(try_it, &mutex));
}

THREAD_TEST(a_robust_mutex_that_is_not_mended_is_lost)
{
	MAKE(&mutex, .robust = PTHREAD_MUTEX_ROBUST);
	CHECK_OK(in_thread(lock_it, &mutex));
	CHECK_EQ(pthread_mutex_trylock(&mutex), EOWNERDEAD);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	CHECK_EQ(in_thread(lock_it, &mutex), ENOTRECOVERABLE);
}

/* Gives the waiter. */
static void *end_with_a_waiter(void *which)
{
	pthread_t waiter;

	CHECK_OK(pthread_mutex_lock(which));
	waiter = start_thread(lock_it, which);
	await_waiters();
	return as_ptr(waiter);
}

TEST(the_end_of_a_robust_mutexs_owner_wakes_a_waiter)
{
	MAKE(&mutex, .robust = PTHREAD_MUTEX_ROBUST);
	CHECK_EQ(join_thread((pthread_t)in_thread(end_with_a_waiter, &mutex)), EOWNERDEAD);
}

static void *die_holding(void *which)
{
	CHECK_OK(pthread_mutex_lock(which));
	return as_ptr(kill(getpid(), SIGKILL));
}

TEST(a_robust_mutex_reports_the_death_of_a_process)
{
	pthread_mutex_t *shared = shared_memory(sizeof(*shared));

	MAKE(shared, .robust = PTHREAD_MUTEX_ROBUST, .shared = PTHREAD_PROCESS_SHARED);
	CHECK_EQ(wait_child(start_process_thread(die_holding, shared)), 128 + SIGKILL);
	CHECK_EQ(in_thread(lock_it, shared), EOWNERDEAD);
}

static void *hold_while_stopped(void *which)
{
	CHECK_OK(pthread_mutex_lock(which));
	CHECK_SYS(kill(getpid(), SIGSTOP));
	return stay_until(&flag);
}

TEST(the_first_threads_of_two_processes_are_different_owners)
{
	pthread_mutex_t *shared = shared_memory(sizeof(*shared));
	pid_t child;

	MAKE(shared, .type = PTHREAD_MUTEX_RECURSIVE, .shared = PTHREAD_PROCESS_SHARED);
	child = start_process_thread(hold_while_stopped, shared);
	CHECK_SYS(waitpid(child, NULL, WUNTRACED));
	CHECK_EQ(in_thread(try_it, shared), EBUSY);
	CHECK_SYS(kill(child, SIGKILL));
}

TEST_HARNESS_MAIN

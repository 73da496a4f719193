// SPDX-License-Identifier: GPL-2.0-only
/* C11's threads, which glibc does not build on the exported pthread functions. */
#include <threads.h>

#include "posix.h"

static mtx_t mutex;
static cnd_t condition;
static atomic_int count;
static int turn;

static thrd_t launch(thrd_start_t fn, void *arg)
{
	thrd_t thread;

	CHECK_EQ(thrd_create(&thread, fn, arg), thrd_success);
	return thread;
}

static int result_of(thrd_t thread)
{
	int result;

	CHECK_EQ(thrd_join(thread, &result), thrd_success);
	return result;
}

static int end_with(void *result)
{
	count++;
	if ((intptr_t)result < 0)
		thrd_exit((int)(intptr_t)result);
	return (int)(intptr_t)result;
}

THREAD_TEST(a_thread_returns_exits_or_is_detached)
{
	CHECK_EQ(result_of(launch(end_with, as_ptr(3))), 3);
	CHECK_EQ(result_of(launch(end_with, as_ptr(-4))), -4);
	CHECK_EQ(thrd_detach(launch(end_with, NULL)), thrd_success);
	AWAIT(count == 3);
}

static int fail_to_lock(void *unused)
{
	CHECK_EQ(mtx_trylock(&mutex), thrd_busy);
	CHECK_TIMES_OUT(CLOCK_REALTIME, mtx_timedlock(&mutex, deadline), thrd_timedout);
	return 0;
}

THREAD_TEST(a_recursive_timed_mutex_excludes_others)
{
	CHECK_EQ(mtx_init(&mutex, mtx_timed | mtx_recursive), thrd_success);
	CHECK_EQ(mtx_lock(&mutex), thrd_success);
	CHECK_EQ(mtx_lock(&mutex), thrd_success);
	CHECK_EQ(mtx_unlock(&mutex), thrd_success);
	CHECK_OK(result_of(launch(fail_to_lock, NULL)));
}

static int take_turns(void *seat)
{
	CHECK_EQ(mtx_lock(&mutex), thrd_success);
	for (int i = 0; i < 30; i++) {
		while (turn % 3 != (intptr_t)seat)
			CHECK_EQ(cnd_wait(&condition, &mutex), thrd_success);
		turn++;
		CHECK_EQ(cnd_broadcast(&condition), thrd_success);
	}
	return mtx_unlock(&mutex);
}

static void *take_turns_as_pthread(void *seat)
{
	return as_ptr(take_turns(seat));
}

TEST(main_a_pthread_and_a_c11_thread_take_turns)
{
	pthread_t first;
	thrd_t second;

	CHECK_EQ(mtx_init(&mutex, mtx_plain), thrd_success);
	CHECK_EQ(cnd_init(&condition), thrd_success);
	first = start_thread(take_turns_as_pthread, as_ptr(1));
	second = launch(take_turns, as_ptr(2));
	CHECK_EQ(take_turns(as_ptr(0)), thrd_success);
	CHECK_EQ(join_thread(first), thrd_success);
	CHECK_EQ(result_of(second), thrd_success);
	CHECK_EQ(turn, 90);
	cnd_destroy(&condition);
	mtx_destroy(&mutex);
}

THREAD_TEST(waits_and_sleeps_last_their_time)
{
	CHECK_EQ(mtx_init(&mutex, mtx_plain), thrd_success);
	CHECK_EQ(cnd_init(&condition), thrd_success);
	CHECK_EQ(mtx_lock(&mutex), thrd_success);
	CHECK_TIMES_OUT(CLOCK_REALTIME, cnd_timedwait(&condition, &mutex, deadline), thrd_timedout);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, thrd_sleep(span(BRIEF), NULL), 0);
	CHECK_LT(thrd_sleep(&bad_time, NULL), -1);
}

static tss_t key;

static void make_key(void)
{
	CHECK_EQ(tss_create(&key, count_up), thrd_success);
}

static int use_key(void *unused)
{
	static once_flag once = ONCE_FLAG_INIT;

	call_once(&once, make_key);
	CHECK(!tss_get(key));
	CHECK_EQ(tss_set(key, &count), thrd_success);
	thrd_yield();
	return thrd_equal(thrd_current(), pthread_self());
}

THREAD_TEST(storage_is_fresh_and_destroyed_in_each_thread)
{
	for (int i = 1; i <= 3; i++) {
		CHECK(result_of(launch(use_key, NULL)));
		CHECK_EQ(count, i);
	}
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* How threads start, end, and are joined or detached. */
#include "posix.h"

static atomic_int flag, count;

THREAD_TEST(join_gives_the_result)
{
	CHECK_EQ(in_thread(give_back, as_ptr(42)), 42);
	CHECK_OK(pthread_join(start_thread(give_back, NULL), NULL));
}

static void *give_self(void *unused)
{
	return as_ptr(pthread_self());
}

THREAD_TEST(create_and_self_agree_on_the_id)
{
	pthread_t thread = start_thread(give_self, NULL);

	CHECK(!pthread_equal(thread, pthread_self()));
	CHECK_EQ(join_thread(thread), thread);
}

static void *keep_id(void *unused)
{
	pthread_t (*volatile self)(void) = pthread_self;
	pthread_t first = self();

	for (int i = 0; i < 5; i++) {
		nap();
		CHECK(pthread_equal(self(), first));
	}
	return NULL;
}

TEST(an_id_lasts_across_waits)
{
	in_crowd(keep_id);
}

THREAD_TEST(ended_threads_keep_distinct_ids_until_joined)
{
	pthread_t threads[CROWD];

	for (int i = 0; i < CROWD; i++) {
		threads[i] = start_thread(give_back, as_ptr(i));
		await_waiters();
		for (int j = 0; j < i; j++)
			CHECK(!pthread_equal(threads[i], threads[j]));
	}
	for (int i = 0; i < CROWD; i++)
		CHECK_EQ(join_thread(threads[i]), i);
}

static void *exit_with(void *result)
{
	pthread_exit(result);
}

THREAD_TEST(exit_gives_the_result)
{
	CHECK_EQ(in_thread(exit_with, as_ptr(7)), 7);
}

static void must_not_run(void)
{
	FAIL("an atexit handler ran");
}

THREAD_TEST(a_thread_that_ends_leaves_the_process_alone)
{
	int fds[2];

	CHECK_OK(atexit(must_not_run));
	open_pipe(fds);
	in_thread(exit_with, NULL);
	put_byte(fds[1], 'x');
}

THREAD_TEST(joining_oneself_is_a_deadlock)
{
	CHECK_EQ(pthread_join(pthread_self(), NULL), EDEADLK);
}

THREAD_TEST(tryjoin_is_busy_until_the_end)
{
	pthread_t thread = start_thread(stay_until, &flag);
	void *result;
	int error;

	CHECK_EQ(pthread_tryjoin_np(thread, &result), EBUSY);
	flag = 1;
	AWAIT((error = pthread_tryjoin_np(thread, &result)) != EBUSY);
	CHECK_OK(error);
	CHECK_EQ(result, &flag);
}

static void check_timed_joins(void)
{
	pthread_t thread = start_thread(stay_until, &flag);
	void *result;

	CHECK_TIMES_OUT(CLOCK_REALTIME, pthread_timedjoin_np(thread, NULL, deadline), ETIMEDOUT);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC,
			pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, deadline), ETIMEDOUT);
	CHECK_EQ(pthread_clockjoin_np(thread, NULL, CLOCK_THREAD_CPUTIME_ID, span(0)), EINVAL);
	flag = 1;
	CHECK_OK(pthread_timedjoin_np(thread, &result, after(CLOCK_REALTIME, AGES)));
	CHECK_EQ(result, &flag);
}

THREAD_TEST(a_join_that_timed_out_can_be_repeated)
{
	check_timed_joins();
}

TEST(a_join_by_main_that_timed_out_can_be_repeated)
{
	check_timed_joins();
}

THREAD_TEST(a_detached_thread_cannot_be_joined_or_detached)
{
	pthread_t thread = start_thread(stay_until, &flag);

	CHECK_OK(pthread_detach(thread));
	CHECK_EQ(pthread_join(thread, NULL), EINVAL);
	CHECK_EQ(pthread_detach(thread), EINVAL);
}

static void *count_one(void *unused)
{
	count++;
	return NULL;
}

static void *detach_and_count(void *unused)
{
	CHECK_OK(pthread_detach(pthread_self()));
	return count_one(NULL);
}

THREAD_TEST(a_thread_can_be_detached_at_any_time)
{
	pthread_t ended = start_thread(count_one, NULL);

	AWAIT(count == 1);
	await_waiters();
	CHECK_OK(pthread_detach(ended));
	for (int i = 0; i < 20; i++) {
		CHECK_OK(pthread_detach(start_thread(count_one, NULL)));
		start_thread(detach_and_count, NULL);
	}
	AWAIT(count == 41);
}

static long mapped_pages(void)
{
	return read_field("/proc/self/statm", "");
}

THREAD_TEST(ended_threads_give_their_stacks_back)
{
	long before = mapped_pages();
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	CHECK_OK(pthread_attr_setstacksize(&attr, 64 << 20));
	for (int i = 1; i <= 50; i++) {
		join_thread(start_thread_with(&attr, give_back, NULL));
		start_thread_with(&attr, detach_and_count, NULL);
		AWAIT(count == i);
	}
	CHECK_LT((mapped_pages() - before) * getpagesize(), 40L * (64 << 20));
}

static void *nest(void *depth)
{
	return depth ? as_ptr((intptr_t)in_thread(nest, as_ptr((intptr_t)depth - 1)) + 1) : NULL;
}

TEST(threads_create_threads)
{
	CHECK_EQ(nest(as_ptr(20)), 20);
}

static void *start_orphan(void *unused)
{
	return as_ptr(start_thread(stay_until, &flag));
}

THREAD_TEST(a_thread_outlives_its_creator_and_another_joins_it)
{
	pthread_t orphan = (pthread_t)in_thread(start_orphan, NULL);

	flag = 1;
	CHECK_EQ(join_thread(orphan), &flag);
}

static void *answer_spinner(void *unused)
{
	count++;
	SPIN_UNTIL(count == CROWD);
	return NULL;
}

TEST(threads_that_never_wait_all_run)
{
	in_crowd(answer_spinner);
}

static void *compute_and_wait(void *unused)
{
	SPIN_UNTIL(clock_ns(CLOCK_THREAD_CPUTIME_ID) >= 20 * MSEC);
	flag = 1;
	return as_ptr(sleep(3600));
}

/* Many cases rely on this helper. As a task, the other pthread is queued while the helper looks. */
THREAD_TEST(await_waiters_outlasts_a_thread_that_computes)
{
	start_thread(compute_and_wait, NULL);
	await_waiters();
	CHECK(flag);
}

static pthread_t main_thread;
static int *exit_handlers_run;

static void note_exit(void)
{
	*exit_handlers_run += 1 + flag;
}

static void *join_main(void *unused)
{
	CHECK_EQ(join_thread(main_thread), 5);
	nap();
	flag = 1;
	return as_ptr(9);
}

static void *leave_main(void *unused)
{
	main_thread = pthread_self();
	CHECK_OK(atexit(note_exit));
	start_thread(join_main, NULL);
	pthread_exit(as_ptr(5));
}

TEST(after_main_exits_the_last_thread_ends_the_process_with_zero)
{
	exit_handlers_run = shared_memory(sizeof(int));
	CHECK_EQ(wait_child(start_process(leave_main, NULL)), 0);
	CHECK_EQ(*exit_handlers_run, 2);
}

static void *leave_main_last(void *unused)
{
	in_thread(give_back, NULL);
	CHECK_OK(atexit(note_exit));
	pthread_exit(as_ptr(5));
}

TEST(main_as_the_last_thread_ends_the_process_with_zero)
{
	exit_handlers_run = shared_memory(sizeof(int));
	CHECK_EQ(wait_child(start_process(leave_main_last, NULL)), 0);
	CHECK_EQ(*exit_handlers_run, 1);
}

TEST_HARNESS_MAIN

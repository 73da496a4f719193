// SPDX-License-Identifier: GPL-2.0-only
/* How threads start, end, and are joined or detached. */
#include "posix.h"

static atomic_int flag, count;

THREAD_TEST(join_gives_the_result)
{
	CHECK_EQ(in_thread(give_back, NUMBER(42)), 42);
	CHECK_OK(pthread_join(start(give_back, NULL), NULL));
}

static void *give_self(void *unused)
{
	return NUMBER(pthread_self());
}

THREAD_TEST(create_and_self_agree_on_the_id)
{
	pthread_t thread = start(give_self, NULL);

	CHECK(!pthread_equal(thread, pthread_self()));
	CHECK_EQ(finish(thread), thread);
}

static void *keep_id(void *unused)
{
	pthread_t (*volatile self)(void) = pthread_self;
	pthread_t first = self();

	for (int i = 0; i < 5; i++) {
		settle();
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
		threads[i] = start(give_back, NUMBER(i));
		settle();
		for (int j = 0; j < i; j++)
			CHECK(!pthread_equal(threads[i], threads[j]));
	}
	for (int i = 0; i < CROWD; i++)
		CHECK_EQ(finish(threads[i]), i);
}

static void *exit_with(void *result)
{
	pthread_exit(result);
}

THREAD_TEST(exit_gives_the_result)
{
	CHECK_EQ(in_thread(exit_with, NUMBER(7)), 7);
}

static void must_not_run(void)
{
	FAIL("an atexit handler ran");
}

THREAD_TEST(a_thread_that_ends_leaves_the_process_alone)
{
	int fds[2];

	CHECK_OK(atexit(must_not_run));
	CHECK_SYS(pipe(fds));
	in_thread(exit_with, NULL);
	poke(fds[1]);
}

THREAD_TEST(joining_oneself_is_a_deadlock)
{
	CHECK_EQ(pthread_join(pthread_self(), NULL), EDEADLK);
}

THREAD_TEST(tryjoin_is_busy_until_the_end)
{
	pthread_t thread = start(stay_until, &flag);
	void *result;
	int error;

	CHECK_EQ(pthread_tryjoin_np(thread, &result), EBUSY);
	flag = 1;
	UNTIL((error = pthread_tryjoin_np(thread, &result)) != EBUSY);
	CHECK_OK(error);
	CHECK_EQ(result, &flag);
}

static void check_timed_joins(void)
{
	pthread_t thread = start(stay_until, &flag);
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
	pthread_t thread = start(stay_until, &flag);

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
	pthread_t ended = start(count_one, NULL);

	UNTIL(count == 1);
	settle();
	CHECK_OK(pthread_detach(ended));
	for (int i = 0; i < 20; i++) {
		CHECK_OK(pthread_detach(start(count_one, NULL)));
		start(detach_and_count, NULL);
	}
	UNTIL(count == 41);
}

static long mapped_pages(void)
{
	char text[64] = "";
	int fd = CHECK_SYS(open("/proc/self/statm", O_RDONLY));

	CHECK_SYS(read(fd, text, sizeof(text) - 1));
	close(fd);
	return atol(text);
}

THREAD_TEST(ended_threads_give_their_stacks_back)
{
	long before = mapped_pages();
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	CHECK_OK(pthread_attr_setstacksize(&attr, 64 << 20));
	for (int i = 1; i <= 50; i++) {
		finish(start_with(&attr, give_back, NULL));
		start_with(&attr, detach_and_count, NULL);
		UNTIL(count == i);
	}
	CHECK_LT((mapped_pages() - before) * getpagesize(), 40L * (64 << 20));
}

static void *nest(void *depth)
{
	return depth ? NUMBER((intptr_t)in_thread(nest, NUMBER((intptr_t)depth - 1)) + 1) : NULL;
}

TEST(threads_create_threads)
{
	CHECK_EQ(nest(NUMBER(20)), 20);
}

static void *start_orphan(void *unused)
{
	return NUMBER(start(stay_until, &flag));
}

THREAD_TEST(a_thread_outlives_its_creator_and_another_joins_it)
{
	pthread_t orphan = (pthread_t)in_thread(start_orphan, NULL);

	flag = 1;
	CHECK_EQ(finish(orphan), &flag);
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

static pthread_t main_thread;
static int *exit_handlers_run;

static void note_exit(void)
{
	*exit_handlers_run += 1 + flag;
}

static void *join_main(void *unused)
{
	CHECK_EQ(finish(main_thread), 5);
	settle();
	flag = 1;
	return NUMBER(9);
}

static void *leave_main(void *unused)
{
	main_thread = pthread_self();
	CHECK_OK(atexit(note_exit));
	start(join_main, NULL);
	pthread_exit(NUMBER(5));
}

TEST(after_main_exits_the_last_thread_ends_the_process_with_zero)
{
	exit_handlers_run = shared_memory(sizeof(int));
	CHECK_EQ(finish_process(start_process(leave_main, NULL)), 0);
	CHECK_EQ(*exit_handlers_run, 2);
}

static void *leave_main_last(void *unused)
{
	in_thread(give_back, NULL);
	CHECK_OK(atexit(note_exit));
	pthread_exit(NUMBER(5));
}

TEST(main_as_the_last_thread_ends_the_process_with_zero)
{
	exit_handlers_run = shared_memory(sizeof(int));
	CHECK_EQ(finish_process(start_process(leave_main_last, NULL)), 0);
	CHECK_EQ(*exit_handlers_run, 1);
}

POSIX_MAIN

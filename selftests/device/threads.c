// SPDX-License-Identifier: GPL-2.0-only
/* Spare threads come and go, and a shortage of them makes things slower but not stuck. */
#include "lib/system.h"
#include "lib/tasks.h"

/* Besides those that carry tasks. */
#define OTHER_THREADS 4

static int pipe_ends[2];

static void *block_on_pipe(void *unused)
{
	(void)unused;
	return block_for_byte(as_ptr(pipe_ends[0]));
}

TASK_TEST(thousand_tasks_block_at_once_and_then_their_threads_retire, ONE_EXECUTOR)
{
	int count = scaled(1000), before = count_threads();
	kloom_task_t *tasks;

	CHECK_SYS(pipe(pipe_ends));
	tasks = spawn_many(count, block_on_pipe);
	AWAIT(started == count);
	AWAIT(count_threads_in_state(getpid(), 'S') > count);
	tick(10);
	CHECK_EQ(finished, 0);
	for (int i = 0; i < count; i++)
		put_byte(pipe_ends[1], 1);
	CHECK_EQ(join_all(tasks, count), count);
	AWAIT(count_threads() <= before + OTHER_THREADS);
	CHECK_EQ(stats().thread_failures, 0);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void check_cap(int max_threads)
{
	CHECK_LE(stats().threads, max_threads);
	CHECK_LE(count_threads(), max_threads + OTHER_THREADS);
}

static void *pass_through_mutex(void *unused)
{
	started++;
	CHECK_OK(pthread_mutex_lock(&mutex));
	check_cap(4);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	return give_back(unused);
}

TASK_TEST(bound_task_runs_though_all_other_threads_wait_for_its_lock, ONE_EXECUTOR,
	  .max_threads = 4, .flags = KLOOM_SHARED_TLS)
{
	kloom_task_t *tasks;

	CHECK_OK(kloom_bind());
	CHECK_OK(pthread_mutex_lock(&mutex));
	tasks = spawn_many(20, pass_through_mutex);
	AWAIT(started == 3);
	tick(20);
	CHECK_EQ(started, 3);
	CHECK_GT(stats().thread_shortages, 0);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	kloom_unbind();
	join_all(tasks, 20);
}

static void *compute_under_mutex(void *unused)
{
	CHECK_OK(pthread_mutex_lock(&mutex));
	compute(3 * MSEC);
	check_cap(3);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	return unused;
}

TASK_TEST(preempted_task_runs_though_all_other_threads_wait_for_its_lock, ONE_EXECUTOR,
	  .max_threads = 3, .flags = KLOOM_SHARED_TLS)
{
	join_all(spawn_many(20, compute_under_mutex), 20);
	CHECK_GT(stats().thread_shortages, 0);
}

static void *block_and_compute(void *max_threads)
{
	block_thread(1000);
	compute(2 * MSEC);
	tick(1);
	check_cap((int)as_int(max_threads));
	return give_back(NULL);
}

static void *crowd_the_threads(void *max_threads)
{
	for (int i = 0; i < 20; i++)
		spawn(block_and_compute, max_threads);
	return NULL;
}

TEST(tasks_finish_under_any_cap)
{
	for (unsigned int cap = 1; cap <= 3; cap++) {
		run(CONFIG(ONE_EXECUTOR, .max_threads = cap), crowd_the_threads, as_ptr(cap));
		run(CONFIG(.max_threads = cap), crowd_the_threads, as_ptr(cap));
	}
	CHECK_EQ(finished, 6 * 20);
}

CGROUP_FIXTURE(pids, "+pids");

static void *sleep_in_libc(void *unused)
{
	block_thread(5000);
	return unused;
}

static void *sleep_beyond_the_limit(void *unused)
{
	join_all(spawn_many(100, sleep_in_libc), 100);
	CHECK_GT(stats().thread_failures, 0);
	CHECK_GT(stats().thread_shortages, 0);

	/* Once the system gives threads again, so many tasks can block at once. */
	write_file(CGROUP "/pids.max", "max");
	CHECK_SYS(pipe(pipe_ends));
	spawn_many(20, block_on_pipe);
	AWAIT(started == 20);
	for (int i = 0; i < 20; i++)
		put_byte(pipe_ends[1], 1);
	return unused;
}

TEST_F(pids, tasks_finish_when_the_system_refuses_threads)
{
	cgroup_enter();
	write_file(CGROUP "/pids.max", "6");
	run(CONFIG(ONE_EXECUTOR), sleep_beyond_the_limit, NULL);
}

TEST_F(pids, run_fails_cleanly_without_any_thread)
{
	int descriptors = count_descriptors();

	cgroup_enter();
	write_file(CGROUP "/pids.max", "1");
	CHECK_EQ(kloom_run(NULL, give_back, NULL, NULL), -EAGAIN);
	CHECK_EQ(finished, 0);
	CHECK_EQ(count_descriptors(), descriptors);
	write_file(CGROUP "/pids.max", "max");
	run(NULL, give_back, NULL);
}

TEST_HARNESS_MAIN

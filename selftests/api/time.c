// SPDX-License-Identifier: GPL-2.0-only
/* The clock and sleeps. */
#include "lib/tasks.h"

TEST(now_is_the_monotonic_clock)
{
	int64_t before = clock_ns(CLOCK_MONOTONIC);
	int64_t now = kloom_now();

	CHECK_GE(now, before);
	CHECK_LE(now, clock_ns(CLOCK_MONOTONIC));
}

static void *sleep_random_times(void *index)
{
	unsigned int seed = random_seed(as_int(index));

	for (int i = 0; i < scaled(100); i++) {
		int64_t duration = random_below(&seed, 2 * MSEC);
		int64_t start = kloom_now();

		CHECK_OK(kloom_sleep(duration));
		CHECK_GE(kloom_now() - start, duration);
	}
	return NULL;
}

TASK_TEST(sleep_never_ends_early, TWO_EXECUTORS)
{
	join_all(spawn_many(20, sleep_random_times), 20);
}

TASK_TEST(sleep_into_the_past_gives_zero, STEPWISE)
{
	static const int64_t past[] = { 0, -1, INT64_MIN };

	for (size_t i = 0; i < ARRAY_SIZE(past); i++) {
		CHECK_OK(kloom_sleep(past[i]));
		CHECK_OK(kloom_sleep_until(past[i]));
	}
	CHECK_OK(kloom_sleep_until(kloom_now()));
}

static void *sleep_for(void *duration)
{
	return as_ptr(kloom_sleep(as_int(duration)));
}

static void *sleep_until(void *deadline)
{
	return as_ptr(kloom_sleep_until(as_int(deadline)));
}

static void check_huge_sleeps(void)
{
	const kloom_task_t tasks[] = {
		spawn(sleep_for, as_ptr(INT64_MAX)),
		spawn(sleep_for, as_ptr(INT64_MAX - 1)),
		spawn(sleep_for, as_ptr(INT64_MAX - kloom_now())),
		spawn(sleep_until, as_ptr(INT64_MAX - 1)),
	};

	tick(5);
	cancel_all(tasks, ARRAY_SIZE(tasks));
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		CHECK_EQ(join(tasks[i]), -ECANCELED);
}

TASK_TEST(huge_sleep_lasts_until_cancelled, STEPWISE)
{
	check_huge_sleeps();
}

TASK_TEST(lateness_does_not_add_up, ONE_EXECUTOR)
{
	int64_t due = kloom_now();

	for (int i = 0; i < 1000; i++) {
		due += MSEC;
		CHECK_OK(kloom_sleep_until(due));
		CHECK_GE(kloom_now(), due);
	}

	/* Ticks that are overdue cost no time, so the series catches up after a delay. */
	usleep(50 * 1000);
	for (int64_t give_up = patience(); due <= kloom_now(); due += MSEC * slowdown()) {
		CHECK_OK(kloom_sleep_until(due));
		CHECK_LT(kloom_now(), give_up);
	}
}

TASK_TEST(earlier_timer_overtakes_a_later_one, STEPWISE)
{
	kloom_task_t later = spawn_eager(sleep_for, as_ptr(3600 * SEC));

	tick(3);
	CHECK_OK(kloom_cancel(later));
	CHECK_EQ(join(later), -ECANCELED);
}

static void *read_then_sleep(void *fd)
{
	int64_t deadline = kloom_now() + 20 * MSEC;

	read_byte((int)as_int(fd), deadline);
	CHECK_OK(kloom_sleep_until(deadline + 20 * MSEC));
	CHECK_GE(kloom_now(), deadline + 20 * MSEC);
	return NULL;
}

TASK_TEST(deadline_of_a_finished_wait_does_not_end_the_next, STEPWISE)
{
	kloom_task_t task;
	int fds[2];

	unix_pair(fds);
	task = spawn_eager(read_then_sleep, as_ptr(fds[0]));
	put_byte(fds[1], 'x');
	join(task);
}

static void *sleep_in_namespace(void *unused)
{
	int64_t deadline = kloom_now() + 20 * MSEC;

	CHECK_OK(kloom_sleep_until(deadline));
	CHECK_GE(clock_ns(CLOCK_MONOTONIC), deadline);
	CHECK_OK(kloom_sleep_until(INT64_MIN));
	sleep_random_times(unused);
	check_huge_sleeps();
	return NULL;
}

static void check_time_namespace(const char *offsets)
{
	pid_t child;

	be_root_of_own_world();
	CHECK_SYS(unshare(CLONE_NEWTIME));
	write_file("/proc/self/timens_offsets", offsets);
	child = fork_child();
	if (!child)
		_exit((int)as_int(run(NULL, sleep_in_namespace, NULL)));
	CHECK_EQ(wait_child(child), 0);
}

TEST(deadlines_follow_a_time_namespace_that_is_ahead)
{
	check_time_namespace("monotonic 1000000 0");
}

TEST(deadlines_follow_a_time_namespace_that_is_behind)
{
	check_time_namespace("monotonic -1 0");
}

TEST_HARNESS_MAIN

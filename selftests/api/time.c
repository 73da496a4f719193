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

TASK_TEST(sleep_into_the_past_gives_zero, ONE_COOPERATIVE)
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

TASK_TEST(huge_sleep_lasts_until_cancelled, ONE_COOPERATIVE)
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

#define TIMERS 500

static int64_t deadlines[TIMERS];
static int fired[TIMERS];

static void *note_firing(void *index)
{
	CHECK_OK(kloom_sleep_until(deadlines[as_int(index)]));
	fired[finished++] = (int)as_int(index);
	return NULL;
}

/* Gives false if the first timer was due before the last was set, which proves nothing. */
static bool check_timer_order(int64_t lead, bool overdue)
{
	int64_t first = kloom_now() + lead;
	unsigned int seed = random_seed(0);
	int count = TIMERS / (slowdown() > 1 ? 5 : 1);
	kloom_task_t *tasks;
	bool in_time;

	finished = 0;
	for (int i = 0; i < count; i++)
		deadlines[i] = first + random_below(&seed, 20) * 100 * USEC;
	tasks = spawn_many(count, note_firing);
	CHECK_OK(kloom_yield());
	in_time = kloom_now() < first;
	while (overdue && kloom_now() < first + 5 * MSEC)
		;
	join_all(tasks, count);

	for (int i = 1; in_time && i < count; i++) {
		CHECK_LE(deadlines[fired[i - 1]], deadlines[fired[i]]);
		if (deadlines[fired[i - 1]] == deadlines[fired[i]])
			CHECK_LT(fired[i - 1], fired[i]);
	}
	return in_time;
}

TASK_TEST(timers_fire_by_deadline_and_then_as_set, ONE_COOPERATIVE)
{
	for (int64_t lead = 100 * MSEC; !check_timer_order(lead, false);)
		lead *= 2;
}

TASK_TEST(overdue_timers_keep_their_order, ONE_COOPERATIVE)
{
	for (int64_t lead = 100 * MSEC; !check_timer_order(lead, true);)
		lead *= 2;
}

TASK_TEST(timers_set_in_the_past_fire_by_deadline, ONE_COOPERATIVE)
{
	deadlines[0] = kloom_now() + 2 * MSEC;
	deadlines[1] = deadlines[0] + 1;
	spawn_eager(note_firing, as_ptr(0));
	while (kloom_now() <= deadlines[1])
		;
	join(spawn_eager(note_firing, as_ptr(1)));
	AWAIT(finished == 2);
	CHECK_EQ(fired[0], 0);
}

TASK_TEST(earlier_timer_overtakes_a_later_one, ONE_COOPERATIVE)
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

TASK_TEST(deadline_of_a_finished_wait_does_not_end_the_next, ONE_COOPERATIVE)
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

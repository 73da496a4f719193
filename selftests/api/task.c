// SPDX-License-Identifier: GPL-2.0-only
/* Spawn, join, detach and yield. */
#include "lib/tasks.h"

static void *count_around_wait(void *unused)
{
	count_to(1000000);
	return sleep_for_ever(unused);
}

TASK_TEST(spawner_of_an_eager_task_goes_on_at_its_first_wait_or_end, STEPWISE)
{
	for (int i = 1; i <= 10; i++) {
		kloom_task_t task = spawn_eager(count_around_wait, NULL);

		CHECK_EQ(started, i);
		CHECK_OK(kloom_join(spawn_eager(give_back, NULL), NULL, 0));
		CHECK_OK(kloom_cancel(task));
		CHECK_EQ(join(task), -ECANCELED);
	}
}

TASK_TEST(eager_task_runs_before_spawn_returns_on_any_executor, TWO_EXECUTORS)
{
	kloom_task_t task = spawn_eager(spin, NULL);

	/* The task never waits, so only a preemption can have let the spawner go on. */
	AWAIT(started);
	released = true;
	join(task);
	for (int i = 0; i < scaled(1000); i++)
		CHECK_EQ(join(spawn_eager(give_back, as_ptr(i))), i);
}

static void *check_own_handle(void *handle)
{
	CHECK_NE(kloom_self(), 0);
	CHECK_EQ(*(kloom_task_t *)handle, kloom_self());
	return NULL;
}

TASK_TEST(handle_is_set_before_the_task_runs, TWO_EXECUTORS)
{
	for (int i = 0; i < scaled(1000); i++) {
		kloom_task_t task = 0;

		CHECK_OK(kloom_spawn(&task, ATTR(.flags = i % 2 ? KLOOM_EAGER : 0),
				     check_own_handle, &task));
		join(task);
	}
}

static void check_stale(kloom_task_t task)
{
	CHECK_EQ(kloom_join(task, NULL, KLOOM_NEVER), -ESRCH);
	CHECK_EQ(kloom_detach(task), -ESRCH);
	CHECK_EQ(kloom_cancel(task), -ESRCH);
	CHECK_EQ(kloom_kill(task), -ESRCH);
}

TASK_TEST(handle_lasts_until_it_is_joined, STEPWISE)
{
	kloom_task_t task = spawn_eager(give_back, as_ptr(7));

	join_all(spawn_many(100, give_back), 100);
	CHECK_OK(kloom_cancel(task));
	CHECK_OK(kloom_kill(task));
	CHECK_EQ(join(task), 7);
	check_stale(task);
}

TASK_TEST(stale_handle_never_names_a_newer_task, STEPWISE)
{
	kloom_task_t old = spawn(give_back, NULL);

	join(old);
	for (int i = 0; i < scaled(1000); i++) {
		kloom_task_t task = spawn(give_back, as_ptr(i));

		check_stale(old);
		CHECK_EQ(join(task), i);
	}
}

TASK_TEST(made_up_handles_are_stale, STEPWISE)
{
	check_stale(0);
	check_stale(UINT64_MAX);
	for (int bit = 0; bit < 64; bit++)
		check_stale(kloom_self() ^ UINT64_C(1) << bit);
}

TASK_TEST(detach_ends_the_handle_but_not_the_task, STEPWISE)
{
	kloom_task_t fresh = spawn(give_back, NULL);
	kloom_task_t ended = spawn_eager(give_back, NULL);

	CHECK_OK(kloom_detach(fresh));
	CHECK_OK(kloom_detach(ended));
	CHECK_EQ(kloom_join(fresh, NULL, KLOOM_NEVER), -ESRCH);
	CHECK_EQ(kloom_detach(fresh), -ESRCH);
	AWAIT(finished == 2);
	check_stale(fresh);
	check_stale(ended);
}

static void *join_for_ever(void *task)
{
	return as_ptr(kloom_join(as_int(task), NULL, KLOOM_NEVER));
}

TASK_TEST(join_can_be_repeated_after_a_deadline_or_cancel, STEPWISE)
{
	kloom_task_t task = spawn(sleep_for_ever, NULL);
	kloom_task_t joiner;
	void *result = &task;

	CHECK_EQ(kloom_join(task, &result, 0), -ETIME);
	CHECK_EQ(kloom_join(task, &result, soon()), -ETIME);
	CHECK_EQ(result, &task);
	joiner = spawn_eager(join_for_ever, as_ptr((intptr_t)task));
	CHECK_OK(kloom_cancel(joiner));
	CHECK_EQ(join(joiner), -ECANCELED);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
}

TASK_TEST(join_with_a_past_deadline_tries_once, STEPWISE)
{
	CHECK_OK(kloom_join(spawn_eager(give_back, NULL), NULL, INT64_MIN));
}

TASK_TEST(only_one_of_two_joiners_succeeds, STEPWISE)
{
	kloom_task_t task = spawn(sleep_for_ever, NULL);
	kloom_task_t first = spawn_eager(join_for_ever, as_ptr((intptr_t)task));
	kloom_task_t second = spawn_eager(join_for_ever, as_ptr((intptr_t)task));

	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(first) + join(second), 0 + -ESRCH);
}

TASK_TEST(task_cannot_join_itself, DEFAULT_CONFIG)
{
	CHECK_EQ(kloom_join(kloom_self(), NULL, KLOOM_NEVER), -EDEADLK);
}

TASK_TEST(spawn_refuses_bad_options, DEFAULT_CONFIG)
{
	kloom_task_t task;

	CHECK_EQ(kloom_spawn(&task, NULL, NULL, NULL), -EINVAL);
	CHECK_EQ(kloom_spawn(&task, ATTR(.flags = 1U << 31), give_back, NULL), -EINVAL);
	CHECK_EQ(kloom_spawn(&task, ATTR(.flags = KLOOM_PIN), give_back, NULL), -EINVAL);
	CHECK_EQ(kloom_spawn(&task, ATTR(.stack_size = SIZE_MAX), give_back, NULL), -EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(ATTR()->reserved); i++) {
		struct kloom_attr attr = { 0 };

		attr.reserved[i] = 1;
		CHECK_EQ(kloom_spawn(&task, &attr, give_back, NULL), -EINVAL);
	}
	CHECK_EQ(stats().tasks, 1);
	CHECK_EQ(finished, 0);
}

static void *fibonacci(void *arg)
{
	intptr_t n = as_int(arg);
	kloom_task_t left, right;

	if (n < 2)
		return arg;
	left = spawn(fibonacci, as_ptr(n - 1));
	right = spawn_eager(fibonacci, as_ptr(n - 2));
	return as_ptr(join(left) + join(right));
}

TASK_TEST(tree_of_tasks_adds_up, .executors = 4)
{
	CHECK_EQ(fibonacci(as_ptr(15)), 610);
}

static void *release(void *unused)
{
	released = true;
	return unused;
}

static void *yield_until_released(void *unused)
{
	while (!released)
		CHECK_OK(kloom_yield());
	return unused;
}

TASK_TEST(yielding_tasks_starve_neither_timers_nor_sockets, STEPWISE)
{
	kloom_task_t *yielders = spawn_many(2, yield_until_released);
	kloom_task_t reader;
	int fds[2];

	tcp_pair(fds);
	reader = spawn_eager(await_byte, as_ptr(fds[0]));
	tick(3);
	put_byte(fds[1], 'x');
	CHECK_EQ(join(reader), 'x');
	released = true;
	join_all(yielders, 2);
}

static void *drive_tasks(void *unused)
{
	for (int i = 0; i < scaled(100); i++) {
		kloom_task_t sleeper = spawn(sleep_for_ever, NULL);

		CHECK_EQ(kloom_join(sleeper, NULL, kloom_now() + 100 * USEC), -ETIME);
		CHECK_OK(kloom_cancel(sleeper));
		CHECK_EQ(join(sleeper), -ECANCELED);
		CHECK_EQ(join(spawn_eager(give_back, as_ptr(i))), i);
	}
	return release(unused);
}

TASK_TEST(plain_thread_spawns_cancels_and_joins, STEPWISE)
{
	pthread_t thread = start_thread(drive_tasks, NULL);

	AWAIT(released);
	join_thread(thread);
}

static atomic_int accepted;

static void *spawn_until_released(void *flags)
{
	unsigned int seed = random_seed(0);

	while (!released) {
		int error = kloom_spawn(NULL, ATTR(.flags = as_int(flags)), give_back, NULL);

		if (error)
			CHECK_EQ(error, -EPERM);
		accepted += !error;
		/*
		 * This leaves gaps in which the runtime has no task. Without them the runtime would
		 * never end.
		 */
		do
			usleep(random_below(&seed, 300) * slowdown());
		while (finished < accepted);
	}
	return NULL;
}

static void *give_arg(void *arg)
{
	return arg;
}

TEST(spawn_that_races_with_the_start_or_end_either_runs_or_fails)
{
	for (intptr_t flags = 0; flags <= KLOOM_BOUND; flags += KLOOM_BOUND) {
		pthread_t thread = start_thread(spawn_until_released, as_ptr(flags));

		for (int i = 0; i < scaled(40) || !accepted; i++)
			CHECK_EQ(run(NULL, give_arg, &thread), &thread);
		released = true;
		join_thread(thread);
		CHECK_EQ(finished, accepted);
		released = false;
		finished = accepted = 0;
	}
}

TEST_HARNESS_MAIN

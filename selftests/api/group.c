// SPDX-License-Identifier: GPL-2.0-only
/* Groups. */
#include <malloc.h>

#include "lib/sync.h"

static atomic_int running, cancelled;

static int give(void *result)
{
	return as_int(result);
}

/* Waits for a cancel, and then takes a while to end. */
static int linger(void *unused)
{
	int error;

	(void)unused;
	running++;
	error = kloom_sleep_until(KLOOM_NEVER);
	cancelled++;
	nap();
	running--;
	return error;
}

static struct kloom_group *lingering_group(const struct kloom_group_config *config)
{
	struct kloom_group *group = new_group(config);

	for (int i = 0; i < 3; i++)
		CHECK_OK(kloom_group_spawn(group, ATTR(.flags = KLOOM_EAGER), linger, NULL, 0));
	return group;
}

static int nap_and_mark(void *letter)
{
	nap();
	mark(as_int(letter));
	return 1;
}

static int mark_when_released(void *letter)
{
	AWAIT(released);
	return nap_and_mark(letter);
}

TASK_TEST(wait_returns_when_all_have_ended_and_may_be_repeated, STEPWISE)
{
	struct kloom_group *group = new_group(NULL);

	CHECK_OK(kloom_group_wait(group, 0));
	add_member(group, mark_when_released, as_ptr('a'));
	add_member(group, mark_when_released, as_ptr('a'));
	CHECK_EQ(kloom_group_wait(group, 0), -ETIME);
	released = true;
	CHECK_OK(kloom_group_wait(group, patience()));
	add_member(group, nap_and_mark, as_ptr('b'));
	CHECK_OK(kloom_group_wait(group, patience()));
	CHECK_STREQ(trail, "aab");
	CHECK_OK(kloom_group_free(group));
}

TASK_TEST(the_first_failure_cancels_the_rest, TWO_EXECUTORS)
{
	struct kloom_group *group = lingering_group(NULL);

	add_member(group, give, as_ptr(-EIO));
	CHECK_EQ(kloom_group_wait(group, patience()), -EIO);
	CHECK(cancelled == 3 && running == 0);
	CHECK_EQ(kloom_group_spawn(group, NULL, give, NULL, 0), -ECANCELED);
	CHECK_EQ(kloom_group_wait(group, 0), -EIO);
}

TASK_TEST(keep_going_only_reports_a_failure, STEPWISE)
{
	struct kloom_group *group = lingering_group(GROUP(.flags = KLOOM_KEEP_GOING));

	add_member(group, give, as_ptr(-EOWNERDEAD));
	CHECK_OK(kloom_group_wait_first(group, NULL, NULL, patience()));
	CHECK_EQ(kloom_group_wait(group, soon()), -ETIME);
	CHECK_EQ(cancelled, 0);
	CHECK_OK(kloom_group_cancel(group));
	CHECK_EQ(kloom_group_wait(group, patience()), -EOWNERDEAD);
}

TASK_TEST(the_deadline_cancels_though_nobody_waits, STEPWISE)
{
	struct kloom_group *group =
		new_group(GROUP(.deadline = kloom_now() + 200 * MSEC * slowdown()));
	int error = kloom_group_spawn(group, NULL, linger, NULL, 0);

	/* On a very slow machine the deadline may have come first. */
	AWAIT(error || cancelled);
	CHECK_EQ(kloom_group_wait(group, patience()), -ETIME);
	CHECK_EQ(running, 0);
}

TASK_TEST(a_deadline_fails_only_work_that_it_stops, STEPWISE)
{
	struct kloom_group *group = new_group(GROUP(.deadline = 1));

	CHECK_OK(kloom_group_wait(group, 0));
	CHECK_EQ(kloom_group_spawn(group, NULL, give, NULL, 0), -ECANCELED);
	CHECK_EQ(kloom_group_wait(group, 0), -ETIME);
}

TASK_TEST(a_far_deadline_does_not_keep_the_runtime_going, STEPWISE)
{
	CHECK_OK(kloom_group_free(new_group(GROUP(.deadline = KLOOM_NEVER - 1))));
	new_group(GROUP(.deadline = KLOOM_NEVER - 1));
}

TASK_TEST(wait_first_names_the_winner_and_free_ends_the_rest, STEPWISE)
{
	struct kloom_group *group = lingering_group(NULL);
	void *arg;
	int result;

	CHECK_EQ(kloom_group_wait_first(new_group(NULL), NULL, NULL, KLOOM_NEVER), -ECHILD);
	CHECK_EQ(kloom_group_wait_first(group, &arg, &result, soon()), -ETIME);
	add_member(group, nap_and_mark, as_ptr('a'));
	CHECK_OK(kloom_group_wait_first(group, &arg, &result, patience()));
	CHECK(as_int(arg) == 'a' && result == 1 && running == 3);
	CHECK_OK(kloom_group_free(group));
	CHECK_EQ(running, 0);
}

static int count_company(void *limit)
{
	int company = ++running;

	CHECK_LE(company, as_int(limit));
	if (company == as_int(limit))
		released = true;
	AWAIT(released);
	nap();
	running--;
	return 0;
}

TASK_TEST(the_limit_is_reached_and_never_passed, STEPWISE)
{
	struct kloom_group *group = new_group(GROUP(.limit = 3));

	for (int i = 0; i < 20; i++)
		add_member(group, count_company, as_ptr(3));
	CHECK_OK(kloom_group_wait(group, patience()));
}

static void *spawn_into(void *group)
{
	return as_ptr(kloom_group_spawn(group, NULL, nap_and_mark, as_ptr('a'), KLOOM_NEVER));
}

TASK_TEST(a_cancel_turns_waiting_spawners_away, STEPWISE)
{
	struct kloom_group *group = lingering_group(GROUP(.limit = 3));
	kloom_task_t first = spawn_eager(spawn_into, group);
	kloom_task_t second = spawn_eager(spawn_into, group);

	CHECK_EQ(kloom_group_spawn(group, NULL, give, NULL, soon()), -ETIME);
	CHECK_OK(kloom_group_cancel(group));
	CHECK_EQ(join(first), -ECANCELED);
	CHECK_EQ(join(second), -ECANCELED);
	CHECK_EQ(kloom_group_wait(group, patience()), -ECANCELED);
	CHECK_STREQ(trail, "");
}

TASK_TEST(a_spawn_that_fails_gives_its_place_back, STEPWISE)
{
	struct kloom_group *group = new_group(GROUP(.limit = 1));

	CHECK_EQ(kloom_group_spawn(group, ATTR(.flags = 1U << 31), give, NULL, 0), -EINVAL);
	CHECK_EQ(kloom_group_spawn(group, NULL, NULL, NULL, 0), -EINVAL);
	CHECK_OK(kloom_group_spawn(group, NULL, give, NULL, 0));
	CHECK_OK(kloom_group_wait(group, patience()));
	CHECK_EQ(kloom_group_new(&group, GROUP(.flags = KLOOM_EAGER)), -EINVAL);
	CHECK_EQ(kloom_group_new(&group, GROUP(.reserved[11] = 1)), -EINVAL);
}

static void *own_and_wait(void *unused)
{
	int error = kloom_group_wait(lingering_group(NULL), KLOOM_NEVER);

	(void)unused;
	CHECK_EQ(running, 0);
	return as_ptr(error);
}

TASK_TEST(a_cancelled_owner_still_waits_for_its_members, TWO_EXECUTORS)
{
	kloom_task_t owner = spawn(own_and_wait, NULL);

	AWAIT(running == 3);
	CHECK_OK(kloom_cancel(owner));
	CHECK_EQ(join(owner), -ECANCELED);
}

static void *own_and_leave(void *unused)
{
	(void)unused;
	return lingering_group(NULL);
}

TASK_TEST(no_member_outlives_the_owner, TWO_EXECUTORS)
{
	join(spawn(own_and_leave, NULL));
	CHECK(cancelled == 3 && running == 0);
}

/* Ignores its cancel, so that only the chain of groups can pass it down. */
static int nest(void *depth)
{
	struct kloom_group *group = new_group(NULL);

	add_member(group, depth ? nest : linger, as_ptr(as_int(depth) - 1));
	AWAIT(released);
	return kloom_group_free(group);
}

TASK_TEST(a_cancel_reaches_nested_groups_at_once, TWO_EXECUTORS)
{
	struct kloom_group *group = new_group(NULL);

	add_member(group, nest, as_ptr(5));
	add_member(group, nest, as_ptr(2));
	AWAIT(running == 2);
	CHECK_OK(kloom_group_cancel(group));
	AWAIT(cancelled == 2);
	released = true;
	CHECK_EQ(kloom_group_wait(group, patience()), -ECANCELED);
}

static int tidy_up_in_a_group(void *unused)
{
	struct kloom_group *doomed, *safe;

	(void)unused;
	AWAIT(kloom_cancelled());
	doomed = new_group(NULL);
	kloom_shield();
	CHECK_EQ(kloom_group_spawn(doomed, NULL, give, NULL, 0), -ECANCELED);
	safe = new_group(NULL);
	add_member(safe, nap_and_mark, as_ptr('a'));
	CHECK_OK(kloom_group_wait(safe, patience()));
	kloom_unshield();
	return 0;
}

TASK_TEST(only_a_shielded_group_escapes_an_earlier_cancel, STEPWISE)
{
	struct kloom_group *group = new_group(NULL);

	add_member(group, tidy_up_in_a_group, NULL);
	CHECK_OK(kloom_group_free(group));
	CHECK_STREQ(trail, "a");
}

static int spin_as_member(void *unused)
{
	started++;
	while (!released)
		expose_to_kill();
	return as_int(unused);
}

static void *own_a_spinner(void *unused)
{
	struct kloom_group *group = new_group(NULL);

	(void)unused;
	add_member(group, spin_as_member, NULL);
	return as_ptr(kloom_group_free(group));
}

TASK_TEST(killing_the_owner_kills_the_members, ONE_EXECUTOR)
{
	kloom_task_t owner = spawn(own_a_spinner, NULL);

	AWAIT(started);
	kill_and_join(owner);
}

static void *leave_a_spinner(void *unused)
{
	add_member(new_group(NULL), spin_as_member, NULL);
	AWAIT(started);
	return unused;
}

TASK_TEST(killing_an_owner_that_has_returned_kills_its_members, ONE_EXECUTOR)
{
	kloom_task_t owner = spawn(leave_a_spinner, NULL);

	AWAIT(started);
	for (int i = 0; i < 10; i++)
		nap();
	CHECK_OK(kloom_kill(owner));
	/* Either result: the kill may still have come before the return. */
	CHECK_NE(kloom_join(owner, NULL, patience()), -ETIME);
}

static struct kloom_group *watched;

static int end_when_released(void *unused)
{
	linger(unused);
	AWAIT(released);
	return 7;
}

static void *new_block(size_t size)
{
	void *block = malloc(size);

	CHECK_OK(kloom_cleanup_push(free, block));
	return block;
}

static void *own_and_sleep(void *unused)
{
	watched = new_group(NULL);
	add_member(watched, end_when_released, NULL);
	sleep_for_ever(unused);
	CHECK_OK(kloom_group_free(watched));
	/* Had the waiters not kept the group, this would overwrite it. */
	for (size_t size = 16; size < 512; size += 16)
		explicit_bzero(new_block(size), size);
	return NULL;
}

static void *watch(void *first)
{
	int result, error;

	if (!first)
		return as_ptr(kloom_group_wait(watched, patience()));
	error = kloom_group_wait_first(watched, NULL, &result, patience());
	return as_ptr(error ? error : result);
}

TASK_TEST(a_wait_may_outlast_the_owner, STEPWISE)
{
	kloom_task_t owner = spawn(own_and_sleep, NULL), all, first;

	AWAIT(started);
	CHECK_OK(kloom_cancel(owner));
	/* The owner is first in the queue, so it frees the group before the others wake. */
	AWAIT(cancelled);
	all = spawn_eager(watch, NULL);
	first = spawn_eager(watch, as_ptr(true));
	released = true;
	CHECK_EQ(join(all), -ECANCELED);
	CHECK_EQ(join(first), 7);
	CHECK(!join(owner));
}

static int exit_thread(void *unused)
{
	lingering_group(NULL);
	pthread_exit(unused);
}

TASK_TEST(a_member_that_exits_its_thread_has_failed, TWO_EXECUTORS)
{
	struct kloom_group *group = new_group(NULL);

	add_member(group, exit_thread, NULL);
	CHECK_EQ(kloom_group_wait(group, patience()), -EOWNERDEAD);
	CHECK(cancelled == 3 && running == 0);
}

static int misuse(void *group)
{
	CHECK_EQ(kloom_group_wait(group, KLOOM_NEVER), -EDEADLK);
	CHECK_EQ(kloom_group_free(group), -EPERM);
	return 0;
}

static int misuse_from_below(void *outer)
{
	struct kloom_group *inner = new_group(NULL);

	add_member(inner, misuse, outer);
	return kloom_group_wait(inner, patience());
}

TASK_TEST(a_member_can_neither_await_nor_free_its_group, STEPWISE)
{
	struct kloom_group *group = new_group(NULL);

	add_member(group, misuse, group);
	add_member(group, misuse_from_below, group);
	CHECK_OK(kloom_group_wait(group, patience()));
}

static int misuse_from_behind_a_shield(void *outer)
{
	kloom_shield();
	return misuse_from_below(outer);
}

TASK_TEST(a_member_of_a_shielded_inner_group_can_neither_await_nor_free_the_outer, STEPWISE)
{
	struct kloom_group *group = new_group(NULL);

	add_member(group, misuse_from_behind_a_shield, group);
	CHECK_OK(kloom_group_wait(group, patience()));
}

static void *wait_for_all(void *group)
{
	started++;
	return as_ptr(kloom_group_wait(group, KLOOM_NEVER));
}

static void *wait_for_first(void *group)
{
	started++;
	return as_ptr(kloom_group_wait_first(group, NULL, NULL, KLOOM_NEVER));
}

TASK_TEST(the_last_members_end_wakes_every_task_and_thread, STEPWISE)
{
	for (int thread_is_last = 0; thread_is_last < 2; thread_is_last++) {
		struct kloom_group *group = new_group(NULL);
		kloom_task_t tasks[3];
		pthread_t thread;

		released = false;
		started = 0;
		add_member(group, mark_when_released, as_ptr('a'));
		for (int i = 0; i < 3; i++)
			tasks[i] = spawn_eager(i ? wait_for_all : wait_for_first, group);
		thread = start_thread(thread_is_last ? wait_for_all : wait_for_first, group);
		AWAIT(started == 4);
		released = true;
		for (int i = 0; i < 3; i++)
			CHECK_OK(join(tasks[i]));
		CHECK_OK(join_thread(thread));
	}
}

static int leave_things_behind(void *unused)
{
	static const struct kloom_local key = { .destroy = free };

	add_member(new_group(GROUP(.deadline = KLOOM_NEVER - 1)), give, unused);
	CHECK_OK(kloom_cleanup_push(free, malloc(1)));
	return kloom_local_set(&key, malloc(1));
}

TASK_TEST(nothing_is_kept_of_members_that_have_ended, STEPWISE)
{
	struct kloom_group *group = new_group(GROUP(.limit = 4));
	size_t before, in_use = 0;
	int rounds = 0;

	/* Caches and pools fill up in the first rounds, but a leak would show in each. */
	do {
		CHECK_LT(rounds++, 20);
		before = in_use;
		for (int i = 0; i < 200; i++)
			add_member(group, leave_things_behind, NULL);
		CHECK_OK(kloom_group_wait(group, patience()));
		AWAIT(stats().tasks == 1 && (!on_threads() || stats().threads == 1));
		in_use = mallinfo2().uordblks;
	} while (in_use >= before + 200 * 8);
}

static void *use_from_a_thread(void *group)
{
	struct kloom_group *own;

	CHECK_EQ(kloom_group_new(&own, NULL), -EPERM);
	add_member(group, linger, NULL);
	CHECK_OK(kloom_group_cancel(group));
	return as_ptr(kloom_group_wait(group, patience()));
}

TASK_TEST(a_thread_may_spawn_cancel_and_wait, DEFAULT_CONFIG)
{
	CHECK_EQ(join_thread(start_thread(use_from_a_thread, new_group(NULL))), -ECANCELED);
	CHECK_EQ(cancelled, 1);
}

TEST_HARNESS_MAIN

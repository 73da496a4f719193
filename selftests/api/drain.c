// SPDX-License-Identifier: GPL-2.0-only
/* Draining a group. */
#include "lib/sync.h"

static int await_closing(int64_t deadline)
{
	struct kloom_case closing = kloom_on_closing();
	int chosen = kloom_select(&closing, 1, deadline);

	return chosen < 0 ? chosen : closing.result;
}

static int idle(void *result)
{
	started++;
	CHECK_OK(await_closing(KLOOM_NEVER));
	CHECK(kloom_closing() && !kloom_cancelled());
	finished++;
	return as_int(result);
}

static int stubborn(void *unused)
{
	(void)unused;
	started++;
	CHECK_EQ(kloom_sleep_until(KLOOM_NEVER), -ECANCELED);
	CHECK(kloom_closing());
	AWAIT(released);
	finished++;
	return 0;
}

static void *drain(void *group)
{
	return as_ptr(kloom_group_drain(group, KLOOM_NEVER));
}

static int read_request(void *fd)
{
	CHECK(!kloom_closing());
	CHECK_EQ(await_closing(soon()), -ETIME);
	started++;
	CHECK_EQ(read_byte(as_int(fd), KLOOM_NEVER), 'x');
	CHECK(kloom_closing());
	CHECK_OK(kloom_sleep(MSEC));
	return 0;
}

TASK_TEST(idle_members_leave_and_busy_ones_finish_undisturbed, TWO_EXECUTORS)
{
	struct kloom_group *group = new_group(NULL);
	kloom_task_t drainer;
	int fds[2];

	unix_pair(fds);
	add_member(group, read_request, as_ptr(fds[0]));
	for (int i = 0; i < 50; i++)
		add_member(group, idle, NULL);
	AWAIT(started == 51);
	drainer = spawn(drain, group);
	AWAIT(finished == 50);
	CHECK_EQ(kloom_join(drainer, NULL, soon()), -ETIME);

	/* Work in flight may need more tasks. */
	add_member(group, idle, NULL);
	AWAIT(finished == 51);
	put_byte(fds[1], 'x');
	CHECK_OK(join(drainer));
	CHECK_OK(kloom_group_wait(group, 0));
	CHECK_EQ(kloom_group_spawn(group, NULL, idle, NULL, 0), -ECANCELED);
}

TASK_TEST(the_deadline_cancels_the_rest_and_does_not_wait_for_them, TWO_EXECUTORS)
{
	struct kloom_group *group = new_group(NULL);
	int64_t deadline = soon();

	add_member(group, stubborn, NULL);
	CHECK_EQ(kloom_group_drain(group, deadline), -ETIME);
	CHECK_GE(kloom_now(), deadline);
	released = true;
	CHECK_EQ(kloom_group_wait(group, patience()), -ETIME);
	CHECK_EQ(finished, 1);
}

TASK_TEST(a_cancel_of_the_caller_cuts_it_short, TWO_EXECUTORS)
{
	struct kloom_group *group = new_group(NULL);
	kloom_task_t drainer;

	released = true;
	add_member(group, stubborn, NULL);
	add_member(group, idle, NULL);
	drainer = spawn(drain, group);
	AWAIT(finished == 1);
	CHECK_OK(kloom_cancel(drainer));
	CHECK_EQ(join(drainer), -ECANCELED);
	CHECK_EQ(kloom_group_wait(group, patience()), -ECANCELED);
}

TASK_TEST(it_reports_a_failure_to_a_plain_thread, TWO_EXECUTORS)
{
	struct kloom_group *group = new_group(NULL);
	pthread_t thread;

	add_member(group, idle, as_ptr(-EIO));
	thread = start_thread(drain, group);
	CHECK_EQ(kloom_group_wait(group, patience()), -EIO);
	CHECK_EQ(join_thread(thread), -EIO);
}

static int nest(void *depth)
{
	struct kloom_group *inner = new_group(NULL);

	add_member(inner, as_int(depth) ? nest : idle, as_int(depth) ? (char *)depth - 1 : NULL);
	return kloom_group_wait(inner, KLOOM_NEVER);
}

static int nest_once_closing(void *depth)
{
	return await_closing(KLOOM_NEVER) ?: nest(depth);
}

TASK_TEST(nested_groups_close_too_even_if_made_later, TWO_EXECUTORS)
{
	struct kloom_group *group = new_group(NULL);

	for (int i = 0; i < 5; i++)
		add_member(group, nest, as_ptr(i));
	add_member(group, nest_once_closing, as_ptr(2));
	AWAIT(started == 5);
	CHECK_OK(kloom_group_drain(group, patience()));
	CHECK_EQ(finished, 6);
}

/* This task blocks, so only the outer group can pass the cancel on. */
static int own_a_stubborn_member(void *late)
{
	if (late)
		CHECK_OK(await_closing(KLOOM_NEVER));
	add_member(new_group(NULL), stubborn, NULL);
	AWAIT(finished == 2);
	return 0;
}

TASK_TEST(a_cancel_still_reaches_nested_groups_that_are_closing, TWO_EXECUTORS)
{
	struct kloom_group *group = new_group(NULL);
	kloom_task_t drainer;

	released = true;
	add_member(group, own_a_stubborn_member, NULL);
	add_member(group, own_a_stubborn_member, group);
	AWAIT(started == 1);
	drainer = spawn(drain, group);
	AWAIT(started == 2);
	CHECK_EQ(kloom_group_drain(group, 0), -ETIME);
	CHECK_EQ(join(drainer), -ETIME);
}

static int check_not_closing(void *unused)
{
	(void)unused;
	CHECK(!kloom_closing());
	CHECK_EQ(await_closing(0), -ETIME);
	return 0;
}

static int nest_behind_a_shield(void *unused)
{
	struct kloom_group *inner;

	CHECK_OK(await_closing(KLOOM_NEVER));
	kloom_shield();
	inner = new_group(NULL);
	kloom_unshield();
	add_member(inner, check_not_closing, unused);
	return kloom_group_wait(inner, patience());
}

TASK_TEST(it_reaches_neither_the_owner_nor_a_group_made_behind_a_shield, DEFAULT_CONFIG)
{
	struct kloom_group *group = new_group(NULL);

	add_member(group, nest_behind_a_shield, NULL);
	CHECK_OK(kloom_group_drain(group, patience()));
	check_not_closing(NULL);
	CHECK_OK(kloom_cancel(kloom_self()));
	CHECK(kloom_closing());
}

static int use_up_what_has_come(void *unused)
{
	struct kloom_chan *chan = new_chan(20);
	int fds[2], chosen, taken = 0;

	(void)unused;
	unix_pair(fds);
	for (int i = 0; i < 20; i++) {
		send_int(chan, i);
		put_byte(fds[1], 'x');
	}
	CHECK_OK(await_closing(KLOOM_NEVER));

	struct kloom_case cases[] = { kloom_on_closing(), kloom_on_recv(chan, NULL),
				      kloom_on_fd(fds[0], POLLIN), kloom_on_closing() };

	while ((chosen = kloom_select(cases, 4, patience())) == 1 || chosen == 2) {
		if (chosen == 2)
			get_byte(fds[0]);
		taken++;
	}
	CHECK(chosen == 0 || chosen == 3);
	CHECK_EQ(taken, 40);
	kloom_chan_free(chan);
	return 0;
}

TASK_TEST(work_that_is_ready_wins_over_closing, DEFAULT_CONFIG)
{
	struct kloom_group *group = new_group(NULL);

	add_member(group, use_up_what_has_come, NULL);
	CHECK_OK(kloom_group_drain(group, patience()));
}

static int idle_behind_a_shield(void *unused)
{
	(void)unused;
	kloom_shield();
	return await_closing(patience()) ?: ++finished;
}

TASK_TEST(a_cancelled_group_is_closing, DEFAULT_CONFIG)
{
	struct kloom_group *group = new_group(NULL);

	add_member(group, idle_behind_a_shield, NULL);
	CHECK_OK(kloom_group_free(group));
	CHECK_EQ(finished, 1);
}

static int drain_own_group(void *group)
{
	CHECK_EQ(kloom_group_drain(group, 0), -EDEADLK);
	return check_not_closing(NULL);
}

TASK_TEST(a_member_cannot_drain_its_own_group, DEFAULT_CONFIG)
{
	struct kloom_group *group = new_group(NULL);

	CHECK_EQ(kloom_group_drain(NULL, 0), -EINVAL);
	add_member(group, drain_own_group, group);
	CHECK_OK(kloom_group_wait(group, patience()));
	CHECK_OK(kloom_group_drain(group, 0));
}

TASK_TEST(no_member_misses_a_drain_that_races_with_its_start, TWO_EXECUTORS)
{
	for (int round = 0; round < scaled(100); round++) {
		struct kloom_group *group = new_group(NULL);

		for (int i = 0; i < 3; i++)
			add_member(group, nest, as_ptr(i));
		for (int i = 0; i < round % 8; i++)
			kloom_yield();
		CHECK_OK(kloom_group_drain(group, patience()));
		CHECK_OK(kloom_group_free(group));
		CHECK_EQ(finished, 3 * (round + 1));
	}
}

TEST_HARNESS_MAIN

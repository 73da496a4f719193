// SPDX-License-Identifier: GPL-2.0-only
/* The order in which new tasks start when many are queued. */
/* quick: 6.1/1 6.12/2 */
#include "helpers.h"

#define FAN_OUT 10
#define BACKLOG 400

/* With no tick to step in, the order is the same on every run. */
#define NO_TICKS ONE_EXECUTOR, .slice = 3600 * KLOOM_SECOND

static atomic_int alive, most_alive, started;

static void *grow(void *depth)
{
	kloom_task_t children[FAN_OUT];

	if (as_int(depth)) {
		if ((alive += FAN_OUT) > most_alive)
			most_alive = alive;
		for (int i = 0; i < FAN_OUT; i++)
			CHECK_OK(kloom_spawn(&children[i], NULL, grow, as_ptr(as_int(depth) - 1)));
		for (int i = 0; i < FAN_OUT; i++)
			CHECK_OK(kloom_join(children[i], NULL, KLOOM_NEVER));
		alive -= FAN_OUT;
	}
	return NULL;
}

TASK_TEST(a_tree_of_spawns_stays_narrow, NO_TICKS)
{
	grow(as_ptr(4));
	/* Breadth first, it would be 11,110. */
	CHECK_LE(most_alive, 1500);
}

static void *count_start(void *position)
{
	CHECK_EQ(started++, as_int(position));
	return NULL;
}

static void spawn_backlog(void)
{
	for (int i = 0; i < BACKLOG; i++)
		CHECK_OK(kloom_spawn(NULL, NULL, count_start, as_ptr(i)));
}

TASK_TEST(one_tasks_children_start_in_order, NO_TICKS)
{
	spawn_backlog();
	CHECK_OK(kloom_yield());
	CHECK_EQ(started, BACKLOG);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void *spawn_leaf(void *unused)
{
	CHECK_OK(kloom_spawn(NULL, NULL, do_nothing, NULL));
	return unused;
}

/*
 * Each generation spawns two tasks that spawn in turn, so a rule that acted on every nth parent
 * would always meet the same one of the two.
 */
static void *continue_line(void *generation)
{
	CHECK_LE(as_int(generation), 5000);
	if (!started) {
		CHECK_OK(kloom_spawn(NULL, NULL, continue_line, as_ptr(as_int(generation) + 1)));
		CHECK_OK(kloom_spawn(NULL, NULL, spawn_leaf, NULL));
	}
	return NULL;
}

TASK_TEST(an_endless_line_of_spawns_lets_the_backlog_run, NO_TICKS)
{
	CHECK_OK(kloom_spawn(NULL, NULL, continue_line, as_ptr(0)));
	spawn_backlog();
	CHECK_OK(kloom_yield());
	CHECK_EQ(started, BACKLOG);
}

TEST_HARNESS_MAIN

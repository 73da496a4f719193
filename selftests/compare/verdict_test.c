// SPDX-License-Identifier: GPL-2.0-only
/* The verdicts on made-up figures. A unit costs 100 us, so 2,000 of them fill a CPU. */
#include "kselftest_harness.h"
#include "verdict.h"

static struct load load = {
	.cpus = 1,
	.count = 3,
	.groups = { { .kind = TICKER, .count = 1, .rest = MS },
		    { .kind = COMPUTE, .count = 1 },
		    { .kind = YIELD, .count = 1 } },
};
static struct figures threads[] = { { .units = 200, .cost = US },
				    { .cost = 100 * US },
				    { .cost = 100 * US } };
static struct figures tasks[3] = { { .units = 200 } };

/* Whether the first group misses, given its units and the other's, on threads and then as tasks. */
static bool misses(long first_had, long other_had, long first_has, long other_has)
{
	threads[1].units = first_had;
	threads[2].units = other_had;
	tasks[1].units = first_has;
	tasks[2].units = other_has;
	return judge(&load, threads, tasks, 1).little_work;
}

static bool is_late(int group, long on_threads, long as_tasks)
{
	threads[group].units = 200;
	threads[group].p99 = on_threads;
	tasks[group].p99 = as_tasks;
	return judge(&load, threads, tasks, group).late;
}

TEST(under_half_the_work_is_a_miss)
{
	ASSERT_FALSE(misses(1000, 1000, 500, 1000));
	ASSERT_TRUE(misses(1000, 1000, 499, 1000));
}

TEST(a_handful_of_units_is_not_judged)
{
	ASSERT_FALSE(misses(HANDFUL - 1, 1000, 0, 1000));
	ASSERT_TRUE(misses(HANDFUL, 1000, 0, 1000));
}

TEST(work_may_go_only_to_a_starved_group)
{
	ASSERT_FALSE(misses(1510, 490, 700, 1300));
	ASSERT_TRUE(misses(1490, 510, 700, 1300));
}

TEST(the_starved_group_must_gain_about_what_was_lost)
{
	ASSERT_FALSE(misses(1900, 100, 900, 950));
	ASSERT_TRUE(misses(1900, 100, 900, 800));
}

TEST(a_share_is_for_each_runnable_worker)
{
	load.groups[2].count = 8;
	ASSERT_FALSE(misses(1400, 600, 200, 1800));
	load.groups[2] = (struct group){ .kind = PIPELINE, .count = 8, .size = 1 };
	ASSERT_TRUE(misses(1400, 600, 200, 1800));
}

TEST(a_share_grows_with_the_cpus)
{
	ASSERT_TRUE(misses(1400, 600, 200, 1800));
	load.cpus = 4;
	ASSERT_FALSE(misses(1400, 600, 200, 1800));
}

TEST(a_group_that_gets_its_demand_is_not_starved)
{
	load.groups[2] = (struct group){ .kind = NAP, .count = 10, .rest = 10 * MS };
	ASSERT_TRUE(misses(150, 190, 50, 290));
	ASSERT_FALSE(misses(150, 90, 50, 190));
}

TEST(lateness_may_be_twice_that_on_threads_and_a_millisecond)
{
	ASSERT_FALSE(is_late(0, 3 * MS, 7 * MS));
	ASSERT_TRUE(is_late(0, 3 * MS, 7 * MS + 1));
}

TEST(only_brief_nappers_are_light)
{
	load.groups[2] = (struct group){ .kind = NAP, .count = 1, .work = 50 * US, .rest = MS };
	ASSERT_TRUE(is_late(2, 0, 2 * MS));
	load.groups[2].work = 200 * US;
	ASSERT_FALSE(is_late(2, 0, 2 * MS));
}

TEST_HARNESS_MAIN

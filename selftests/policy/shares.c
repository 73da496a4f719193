// SPDX-License-Identifier: GPL-2.0-only
/* How the default policy shares out time. */
#include <kselftest_harness.h>

#include "lib/check.h"
#include "policy/lib/world.h"

#define SPINNERS 12

static const struct habit spinning = { .burst = FOR_EVER };

TEST(spinners_share_evenly)
{
	struct world *world = world_new(false);
	const struct task *spinners = world_add(world, SPINNERS, spinning);

	world_run(world, 12 * SEC);
	for (int i = 0; i < SPINNERS; i++)
		CHECK_LT(llabs(spinners[i].cpu_time - SEC), SEC / 10);
}

TEST(a_woken_task_does_not_wait_for_spinners)
{
	struct world *world = world_new(false);
	const struct task *ticker = world_add(world, 1, (struct habit){ SEC, 5 * USEC, MSEC });

	world_add(world, SPINNERS, spinning);
	world_run(world, 2 * SEC);
	CHECK_GT(ticker->bursts, 900);
	CHECK_LE(ticker->worst_wait, 2 * MSEC);
}

TEST(spinners_keep_a_part_under_a_flood_of_woken_tasks)
{
	struct world *world = world_new(false);
	const struct task *spinners = world_add(world, SPINNERS, spinning);

	world_add(world, 50, (struct habit){ MSEC, 20 * USEC, USEC });
	world_run(world, SEC);
	CHECK_GT(total_cpu_time(spinners, SPINNERS), SEC / 5);
}

TEST(many_long_tasks_are_done_on_few_threads)
{
	struct world *world = world_new(false);
	const struct task *jobs = world_add(world, 10000, (struct habit){ 0, 5 * MSEC, FOR_EVER });

	world_run(world, 50 * SEC);
	CHECK_EQ(total_cpu_time(jobs, 10000), 50 * SEC);
	CHECK_LE(world->most_threads, 64);
}

TEST_HARNESS_MAIN

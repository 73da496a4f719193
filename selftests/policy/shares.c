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
	CHECK_LE(ticker->worst_wait, SLICE / 4);
}

TEST(spinners_keep_a_part_under_a_flood_of_woken_tasks)
{
	struct world *world = world_new(false);
	const struct task *spinners = world_add(world, SPINNERS, spinning);

	world_add(world, 50, (struct habit){ MSEC, 20 * USEC, USEC });
	world_run(world, SEC);
	CHECK_GT(total_cpu_time(spinners, SPINNERS), SEC * 32 / 100);
}

TEST(a_ticker_is_not_held_up_by_tasks_that_nap_just_inside_their_slice)
{
	struct world *world = world_new(false);
	struct task *ticker = world_add(world, 1, (struct habit){ MSEC, 5 * USEC, MSEC });

	world_add(world, 100, (struct habit){ 0, 900 * USEC, USEC });
	world_run(world, SEC);
	ticker->worst_wait = 0;
	world_run(world, SEC);
	CHECK_LE(worst_wait(world, ticker, 1), SLICE / 4);
}

TEST(a_ticker_waits_for_only_a_few_of_a_thousand_that_wake_and_turn_long)
{
	struct world *world = world_new(false);
	const struct task *ticker = world_add(world, 1, (struct habit){ MSEC, 5 * USEC, MSEC });

	world_add(world, 1000, (struct habit){ 0, FOR_EVER, 100 * MSEC, .light_bursts = 1 });
	world_run(world, SEC);
	CHECK_LE(worst_wait(world, ticker, 1), 5 * SLICE);
}

TEST(a_short_task_does_not_wait_for_all_the_spinners_spawned_before_it)
{
	struct world *world = world_new(false);
	const struct task *last;

	world_add(world, 300, spinning);
	last = world_add(world, 1, (struct habit){ 0, USEC, FOR_EVER });
	world_run(world, 10 * SLICE);
	CHECK_EQ(last->bursts, 1);
}

TEST(a_task_that_spawns_spinners_does_not_take_turns_with_them)
{
	struct world *world = world_new(false);
	const struct task *parent = world_add(
		world, 1,
		(struct habit){ 0, 12 * MSEC, FOR_EVER, .children = 300, .children_spin = true });

	world_run(world, 100 * MSEC);
	CHECK_EQ(parent->bursts, 1);
}

/* On each of the two levels, running every task once takes at least 200 ms. */
static struct world *world_with_medium_and_large_crowds(void)
{
	struct world *world = world_new(false);

	world_add(world, 1000, (struct habit){ 0, 200 * USEC, USEC });
	world_add(world, 400, (struct habit){ 0, 600 * USEC, USEC });
	world_run(world, 5 * SEC);
	return world;
}

TEST(a_listener_that_accepts_in_batches_does_not_wait_behind_heavy_tasks)
{
	for (int batch = 8; batch <= 512; batch *= 2) {
		struct world *world = world_with_medium_and_large_crowds();
		struct task *listener = world_add(
			world, 1,
			(struct habit){ 0, batch * 30 * USEC, 50 * MSEC, .children = batch });

		world_run(world, 5 * SEC);
		listener->worst_wait = 0;
		world_run(world, 5 * SEC);
		CHECK_LE(worst_wait(world, listener, 1), 20 * SLICE);
	}
}

TEST(a_task_that_spawns_does_not_wait_behind_a_crowd_of_new_ones)
{
	struct world *world = world_new(false);
	const struct task *parent =
		world_add(world, 1, (struct habit){ 0, 240 * USEC, MSEC, .children = 8 });

	world_run(world, 100 * MSEC);
	world_add(world, 1000, (struct habit){ 0, 100 * USEC, FOR_EVER });
	world_run(world, SEC);
	CHECK_LE(worst_wait(world, parent, 1), 2 * SLICE);
}

TEST(a_few_spawns_do_not_take_a_heavy_task_past_its_like)
{
	struct world *world = world_with_medium_and_large_crowds();
	const struct task *parent =
		world_add(world, 1, (struct habit){ 0, 600 * USEC, USEC, .children = 2 });

	world_run(world, 10 * SEC);
	CHECK_LE(parent->bursts, 20);
}

TEST(a_ticker_is_not_held_up_by_tasks_that_fan_out)
{
	struct world *world = world_new(false);
	struct task *ticker = world_add(world, 1, (struct habit){ MSEC, 5 * USEC, MSEC });

	world_add(world, 100, (struct habit){ 0, 200 * USEC, 50 * MSEC, .children = 50 });
	world_run(world, SEC);
	ticker->worst_wait = 0;
	world_run(world, SEC);
	CHECK_LE(worst_wait(world, ticker, 1), SLICE / 4);
}

/* Each of the eight spawners is a family of its own, so its bursts begin as new and then fall. */
TEST(tasks_that_keep_falling_to_a_level_do_not_starve_those_on_it)
{
	struct world *world = world_new(false);
	const struct task *large = world_add(world, 2, (struct habit){ 0, 1500 * USEC, USEC });

	for (int i = 0; i < 8; i++)
		world_add(world, 1, (struct habit){ 0, 3 * MSEC, MSEC, .children = 50 });
	world_run(world, 10 * SEC);
	CHECK_LE(worst_wait(world, large, 2), 200 * SLICE);
}

TEST(light_tasks_of_mixed_lengths_need_few_ticks)
{
	struct world *world = world_new(false);

	world_add(world, 20, (struct habit){ 0, 10 * USEC, 200 * USEC });
	world_add(world, 20, (struct habit){ 0, 100 * USEC, USEC });
	world_run(world, SEC);
	CHECK_LE(world->ticks, 2500);
}

TEST(a_request_in_a_heavy_class_hardly_notices_batch_work)
{
	struct world *world = world_new(false);
	const struct task *request;

	world_add(world, 32,
		  (struct habit){ .burst = FOR_EVER, .class = world_add_class(world, 10) });
	request = world_add(
		world, 1,
		(struct habit){ MSEC, 5 * MSEC, 15 * MSEC, world_add_class(world, 1000) });
	world_run(world, 10 * SEC);
	CHECK_LE(worst_wait(world, request, 1), SLICE);
	CHECK_GE(request->bursts, 10 * SEC / (21 * MSEC));
}

TEST(a_light_task_gets_a_lock_that_a_heavy_one_keeps_retaking)
{
	struct world *world = world_new(false);
	const struct task *light =
		world_add(world, 1, (struct habit){ MSEC, USEC, MSEC, .hold = USEC });

	world_add(world, 1, (struct habit){ .burst = FOR_EVER, .hold = 100 * USEC });
	world_run(world, SEC);
	CHECK_GE(light->bursts, 800);
}

TEST(a_light_task_that_is_taken_for_one_that_computes_waits_about_a_slice_for_each)
{
	struct world *world = world_new(false);
	const struct task *napper;

	world_add(world, 100, (struct habit){ .burst = FOR_EVER, .family = 1 });
	napper = world_add(world, 1, (struct habit){ 0, 20 * USEC, 10 * MSEC, .family = 1 });
	world_run(world, 2 * SEC);
	CHECK_LE(worst_wait(world, napper, 1), 200 * SLICE);
}

TEST(tasks_that_compute_lose_little_to_being_switched)
{
	struct world *world = world_new(false);
	const struct task *spinners = world_add(world, 32, spinning);

	world_run(world, 10 * SEC);
	CHECK_GE(total_work(spinners, 32), 10 * SEC * 98 / 100);
}

TEST_HARNESS_MAIN

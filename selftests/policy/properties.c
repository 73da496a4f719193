// SPDX-License-Identifier: GPL-2.0-only
/* What docs/scheduling.md promises, under generated loads. A failure names its seed. */
#include <kselftest_harness.h>

#include "lib/check.h"
#include "policy/lib/world.h"

#define SEEDS 60
#define MAX_KINDS 8

#define for_each_seed(seed) for (unsigned int seed = 1; seed <= SEEDS && (state = seed); seed++)

#define CHECK_AT_MOST(value, bound)                                                \
	((value) <= (bound) ? (void)0 :                                            \
			      FAIL("seed %u: %s is %lld, over %lld", seed, #value, \
				   (long long)(value), (long long)(bound)))

/* A group of tasks that have the same habit. */
struct kind {
	const struct task *tasks;
	int count;
};

static unsigned int state;

/* Picks a random number between the bounds. Each power of two is about as likely as any other. */
static s64 pick(s64 least, s64 most)
{
	s64 low = least << rand_r(&state) % fls64(most / least);

	return min(low + rand_r(&state) % low, most);
}

static struct habit any_habit(unsigned int class)
{
	struct habit habit = { .class = class, .light_bursts = rand_r(&state) % 5 };

	habit.start = rand_r(&state) % 2 ? pick(MSEC, 200 * MSEC) : 0;
	habit.burst = rand_r(&state) % 5 ? pick(8 * USEC, 20 * MSEC) : FOR_EVER;
	habit.sleep = rand_r(&state) % 5 ? pick(USEC, 50 * MSEC) : 0;
	habit.children = rand_r(&state) % 5 ? 0 : min(pick(1, 64), habit.burst / (50 * USEC));
	habit.hold = rand_r(&state) % 5 ? 0 : pick(4 * USEC, 500 * USEC);
	habit.blocks = !(rand_r(&state) % 4);
	habit.family = rand_r(&state) % 3;
	return habit;
}

static int add_any_load(struct world *world, unsigned int class, struct kind *kinds)
{
	int nr_kinds = 1 + rand_r(&state) % MAX_KINDS;

	for (int i = 0; i < nr_kinds; i++) {
		kinds[i].count = pick(1, 40);
		kinds[i].tasks = world_add(world, kinds[i].count, any_habit(class));
	}
	return nr_kinds;
}

static struct kind add_spinners(struct world *world, unsigned int class, int count)
{
	struct habit spinning = { .burst = FOR_EVER, .class = class };

	return (struct kind){ world_add(world, count, spinning), count };
}

static s64 time_of(const struct kind *kinds, int nr_kinds)
{
	s64 time = 0;

	for (int i = 0; i < nr_kinds; i++)
		time += total_cpu_time(kinds[i].tasks, kinds[i].count);
	return time;
}

static int count_of(const struct kind *kinds, int nr_kinds)
{
	int count = 0;

	for (int i = 0; i < nr_kinds; i++)
		count += kinds[i].count;
	return count;
}

TEST(no_task_starves)
{
	for_each_seed(seed)
	{
		struct world *world = world_new(false);
		struct kind kinds[MAX_KINDS];
		int nr_kinds = add_any_load(world, 0, kinds);
		s64 bound = 20 * (count_of(kinds, nr_kinds) + 2) * SLICE;

		world_run(world, 10 * SEC);
		for (int i = 0; i < nr_kinds; i++) {
			CHECK_AT_MOST(worst_wait(world, kinds[i].tasks, kinds[i].count), bound);
			/* The lock is not fair, so a task that uses it is promised no CPU time. */
			if (!kinds[i].tasks->habit.hold)
				CHECK_AT_MOST(1, kinds[i].tasks[kinds[i].count - 1].cpu_time);
		}
	}
}

TEST(a_level_does_not_pay_for_tasks_that_fall_to_it_and_are_slow_to_stop)
{
	for_each_seed(seed)
	{
		struct world *world = world_new(false);
		struct task *medium = world_add(world, 1, (struct habit){ 0, 300 * USEC, MSEC });
		struct habit falling = { .burst = FOR_EVER, .stop_time = pick(MSEC, 4 * MSEC) };

		world_run(world, 100 * MSEC);
		for (int i = 0; i < 300; i++)
			world_add(world, 1, falling);
		world_run(world, 2 * SEC);
		CHECK_AT_MOST(worst_wait(world, medium, 1), 20 * (SLICE + falling.stop_time));
	}
}

TEST(tasks_that_compute_share_evenly_and_each_does_a_third_of_an_equal_share)
{
	for_each_seed(seed)
	{
		struct world *world = world_new(false);
		struct kind spinners = add_spinners(world, 0, pick(1, 20)), others[MAX_KINDS];
		s64 time[20], work[20], least = FOR_EVER, most = 0;
		int nr_kinds, tasks;

		world_run(world, SEC);
		for (int i = 0; i < spinners.count; i++) {
			time[i] = spinners.tasks[i].cpu_time;
			work[i] = spinners.tasks[i].work;
		}
		nr_kinds = add_any_load(world, 0, others);
		tasks = spinners.count + count_of(others, nr_kinds);
		world_run(world, 5 * SEC);

		for (int i = 0; i < spinners.count; i++) {
			least = min(least, spinners.tasks[i].cpu_time - time[i]);
			most = max(most, spinners.tasks[i].cpu_time - time[i]);
			CHECK_AT_MOST(5 * SEC / 3 / tasks, spinners.tasks[i].work - work[i]);
		}
		CHECK_AT_MOST(most - least, 4 * SLICE);
	}
}

TEST(a_task_that_computes_does_half_its_work_beside_one_that_polls)
{
	for_each_seed(seed)
	{
		struct world *world = world_new(false);
		struct kind spinner = add_spinners(world, 0, 1);

		world_add(world, 1, (struct habit){ 0, pick(USEC, 8 * USEC), pick(USEC, MSEC) });
		world_run(world, SEC);
		CHECK_AT_MOST(SEC / 2, spinner.tasks->work);
	}
}

TEST(a_light_task_hardly_waits_for_any_number_that_compute_whatever_the_slice)
{
	for_each_seed(seed)
	{
		struct world *world = world_with_slice(pick(MSEC, SEC));
		struct habit light = { MSEC, pick(USEC, 25 * USEC), pick(200 * USEC, 20 * MSEC) };
		struct task *ticker = world_add(world, 1, light);

		world_run(world, 100 * MSEC);
		add_spinners(world, 0, pick(1, 500));
		world_run(world, 5 * SEC);
		CHECK_AT_MOST(worst_wait(world, ticker, 1), 40 * USEC);
	}
}

TEST(busy_classes_share_by_weight_whatever_their_tasks_do)
{
	for_each_seed(seed)
	{
		struct world *world = world_new(false);
		int nr_classes = 2 + rand_r(&state) % 4, nr_kinds[5];
		struct kind kinds[5][1 + MAX_KINDS];
		s64 weights[5], total = 0;

		for (int i = 0; i < nr_classes; i++) {
			unsigned int class = world_add_class(world, weights[i] = pick(1, 10000));

			total += weights[i];
			kinds[i][0] = add_spinners(world, class, pick(1, 40));
			nr_kinds[i] = 1 + add_any_load(world, class, &kinds[i][1]);
		}
		world_run(world, 5 * SEC);
		for (int i = 0; i < nr_classes; i++) {
			s64 due = 5 * SEC * weights[i] / total;

			CHECK_AT_MOST(llabs(time_of(kinds[i], nr_kinds[i]) - due),
				      due / 50 + 3 * SLICE);
		}
	}
}

TEST(an_idle_class_saves_nothing_up)
{
	for_each_seed(seed)
	{
		struct world *world = world_new(false);
		s64 busy_weight = pick(1, 10000), weight = pick(1, 10000);
		s64 due = 200 * MSEC * weight / (weight + busy_weight);
		struct kind late;

		add_spinners(world, world_add_class(world, busy_weight), pick(1, 10));
		world_run(world, pick(MSEC, 10 * SEC));
		late = add_spinners(world, world_add_class(world, weight), pick(1, 10));
		world_run(world, 200 * MSEC);
		CHECK_AT_MOST(llabs(time_of(&late, 1) - due), 3 * SLICE);
	}
}

TEST_HARNESS_MAIN

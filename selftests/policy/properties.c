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

struct kind {
	const struct task *tasks;
	int count;
};

static unsigned int state;

/* Each power of two is about as likely as any other. */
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

TEST(no_task_starves)
{
	for_each_seed(seed)
	{
		struct world *world = world_new(false);
		struct kind kinds[MAX_KINDS];
		int nr_kinds = add_any_load(world, 0, kinds);
		s64 tasks = 0, bound;

		for (int i = 0; i < nr_kinds; i++)
			tasks += kinds[i].count;
		world_run(world, 30 * SEC);
		/* Half of the promise, which allows for every task being passed. */
		bound = 13 * tasks * (4 + world->most_threads / 8) * SLICE;
		for (int i = 0; i < nr_kinds; i++) {
			CHECK_AT_MOST(worst_wait(world, kinds[i].tasks, kinds[i].count), bound);
			CHECK_AT_MOST(1, kinds[i].tasks[kinds[i].count - 1].cpu_time);
		}
	}
}

TEST(tasks_that_compute_share_evenly_and_keep_a_thirteenth)
{
	for_each_seed(seed)
	{
		struct world *world = world_new(false);
		struct kind spinners = add_spinners(world, 0, pick(1, 20)), others[MAX_KINDS];
		s64 before[20], least = FOR_EVER, most = 0, total = 0;
		int nr_kinds;

		world_run(world, SEC);
		for (int i = 0; i < spinners.count; i++)
			before[i] = spinners.tasks[i].cpu_time;
		nr_kinds = add_any_load(world, 0, others);
		world_run(world, 5 * SEC);

		for (int i = 0; i < spinners.count; i++) {
			least = min(least, spinners.tasks[i].cpu_time - before[i]);
			most = max(most, spinners.tasks[i].cpu_time - before[i]);
			total += spinners.tasks[i].cpu_time - before[i];
		}
		CHECK_AT_MOST(most - least, 4 * SLICE);
		for (int i = 0; i < nr_kinds; i++)
			if (others[i].tasks->habit.burst > 2 * SLICE)
				total += time_of(&others[i], 1);
		CHECK_AT_MOST(5 * SEC / 13, total);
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

TEST(jobs_of_n_slices_need_fewer_than_8n_threads)
{
	for_each_seed(seed)
	{
		struct world *world = world_new(false);
		s64 slices = pick(1, 40), burst = slices * SLICE;
		const struct task *jobs =
			world_add(world, 2000, (struct habit){ 0, burst, FOR_EVER });

		world_run(world, 2000 * burst);
		CHECK_AT_MOST(2000 * burst, total_cpu_time(jobs, 2000));
		CHECK_AT_MOST(world->most_threads, 8 * slices - 1);
	}
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* The histogram of waits for a CPU, against what tasks see. Time is counted in instructions. */
/* vm: --icount */
/* kernels: 6.1 6.12 */
#include "lib/tasks.h"

/* Counts the delays of at least 2^first microseconds. */
static uint64_t count_from(kloom_class_t class, int first)
{
	struct kloom_delays delays;
	uint64_t count = 0;

	CHECK_OK(kloom_class_delays(class, &delays));
	for (int i = first + 1; i < KLOOM_DELAYS_BUCKETS; i++)
		count += delays.counts[i];
	return count;
}

static uint64_t count_all(kloom_class_t class)
{
	return count_from(class, -1);
}

static uint64_t total(kloom_class_t class)
{
	struct kloom_delays delays;

	CHECK_OK(kloom_class_delays(class, &delays));
	return delays.total;
}

static struct kloom_attr in_new_class(void)
{
	struct kloom_attr attr = { 0 };

	CHECK_OK(kloom_class_new(&attr.class_id, NULL, 0));
	return attr;
}

static void keep_cpu_for(int64_t duration)
{
	for (int64_t end = kloom_now() + duration; kloom_now() < end;)
		;
}

static void *yield_until_released(void *unused)
{
	while (!released)
		kloom_yield();
	return unused;
}

TASK_TEST(each_delay_of_a_quiet_class_is_timed_beside_a_busy_one, ONE_COOPERATIVE)
{
	struct kloom_attr quiet = in_new_class(), idle = in_new_class();

	for (int round = 1; round <= 5; round++) {
		kloom_task_t task;

		for (int i = 0; i < 1000; i++)
			kloom_yield();
		task = spawn_with(&quiet, give_back, NULL);
		keep_cpu_for(3 * MSEC);
		join(task);
		CHECK_EQ(count_all(quiet.class_id), round);
		CHECK_EQ(count_from(quiet.class_id, 11), round);
		CHECK_EQ(count_from(quiet.class_id, 12), 0);
	}
	CHECK_GE(total(quiet.class_id), 15 * MSEC);
	CHECK_LT(total(quiet.class_id), 17 * MSEC);
	CHECK_EQ(count_all(idle.class_id), 0);
}

TASK_TEST(a_sleep_is_no_delay, ONE_EXECUTOR)
{
	tick(1);
	for (int i = 0; i < 5; i++)
		CHECK_OK(kloom_sleep(20 * MSEC));
	CHECK_GE(count_all(0), 5);
	CHECK_EQ(count_from(0, 14), 0);
}

/* If the module timed every nth delay, it would time either all of the long delays or none. */
TASK_TEST(samples_stand_for_all_though_delays_have_a_rhythm, ONE_COOPERATIVE)
{
	const int rounds = 40000;
	uint64_t slow = count_from(0, 4), switches;

	spawn(yield_until_released, NULL);
	for (int round = 0; round < rounds; round++) {
		keep_cpu_for(20 * USEC);
		kloom_yield();
		kloom_yield();
	}
	released = true;
	slow = count_from(0, 4) - slow;
	switches = stats().switches;
	CHECK_GT(slow, rounds * 3 / 4);
	CHECK_LT(slow, rounds * 5 / 4);
	CHECK_GT(count_all(0) + 64, switches);
	CHECK_LT(count_all(0), switches + 64);
}

TASK_TEST(a_preempted_task_is_delayed, ONE_EXECUTOR)
{
	struct kloom_attr batch = in_new_class();

	for (int i = 0; i < 4; i++) {
		spawn_with(&batch, spin, NULL);
		/*
		 * The tasks' first delays differ widely, so they must begin too far apart for one
		 * sample to stand for two.
		 */
		keep_cpu_for(300 * USEC);
	}
	CHECK_OK(kloom_sleep(100 * MSEC));
	/* Three of them wait at any time. */
	CHECK_GT(total(batch.class_id), 240 * MSEC);
	CHECK_LT(total(batch.class_id), 330 * MSEC);
	released = true;
}

static void *note_delay(void *spawned_at)
{
	return as_ptr(kloom_now() - as_int(spawned_at));
}

TASK_TEST(a_delay_goes_on_when_the_task_is_stolen, .executors = 2, .flags = KLOOM_COOPERATIVE)
{
	struct kloom_attr attr = in_new_class();
	kloom_task_t spinner = spawn(spin, NULL), task;
	int64_t delay;

	/*
	 * Neither executor is given up until the spinner ends. The spinner's executor then steals
	 * the task.
	 */
	while (!started)
		;
	task = spawn_with(&attr, note_delay, as_ptr(kloom_now()));
	keep_cpu_for(20 * MSEC);
	released = true;
	while (!count_all(attr.class_id))
		;
	delay = join(task);
	join(spinner);
	CHECK_GE(stats().steals, 2);
	CHECK_EQ(count_all(attr.class_id), 1);
	CHECK_GE(total(attr.class_id), 20 * MSEC);
	CHECK_LE(total(attr.class_id), delay);
}

TEST_HARNESS_MAIN

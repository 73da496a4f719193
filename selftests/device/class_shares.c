// SPDX-License-Identifier: GPL-2.0-only
/* Classes share the CPU by weight. Time is counted in instructions, so a busy host changes nothing. */
/* vm: --icount */
/* kernels: 6.1 6.12 */
#include "lib/look.h"
#include "lib/tasks.h"

#define MANY 8

static void start_spinners(kloom_task_t *tasks, int count, unsigned int weight)
{
	struct kloom_attr attr = { 0 };

	CHECK_OK(kloom_class_new(&attr.class_id, NULL, weight));
	for (int i = 0; i < count; i++)
		tasks[i] = spawn_with(&attr, spin, NULL);
}

static uint64_t cpu_time_of(const kloom_task_t *tasks, int count)
{
	uint64_t time = 0;

	for (int i = 0; i < count; i++)
		time += look_at(tasks[i]).cpu_time;
	return time;
}

TASK_TEST(weights_count_and_the_number_of_tasks_does_not, ONE_EXECUTOR)
{
	kloom_task_t many[MANY], one;
	uint64_t its, theirs;

	start_spinners(many, MANY, 10);
	start_spinners(&one, 1, 30);
	CHECK_OK(kloom_sleep(400 * MSEC));
	its = cpu_time_of(&one, 1);
	theirs = cpu_time_of(many, MANY);
	released = true;
	CHECK_GT(100 * its, 285 * theirs);
	CHECK_LT(100 * its, 315 * theirs);
}

TEST_HARNESS_MAIN

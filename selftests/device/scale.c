// SPDX-License-Identifier: GPL-2.0-only
/* Very many tasks. These cases are slow, so they run in one VM and on one stock kernel. */
/* vm: --cpus 4 --mem 4096 */
/* kernels: 6.12 debug */
/* quick: 6.12 */
#include <sys/eventfd.h>

#include "lib/overflow.h"

CGROUP_FIXTURE(scale, "+memory");

#define SCALE_TEST(name) TEST_F_TIMEOUT(scale, name, 120)

/* Each has run up to its first wait when this returns. */
static kloom_task_t *start_many(int count, kloom_fn fn, void *arg)
{
	kloom_task_t *tasks = calloc(count, sizeof(*tasks));

	CHECK(tasks);
	for (int i = 0; i < count; i++)
		tasks[i] = spawn_eager(fn, arg);
	AWAIT(started == count);
	return tasks;
}

static void *park_many_then_overflow(void *unused)
{
	free(start_many(scaled(200000), sleep_for_ever, NULL));
	CHECK_LT(count_mappings(), 200);
	spawn_with(ATTR(.name = "last one"), recurse_for_ever, NULL);
	return unused;
}

SCALE_TEST(parked_tasks_need_few_mappings_and_all_have_guards)
{
	check_overflow_is_reported(park_many_then_overflow, NULL, "last one");
}

static void *touch_stack_and_wait(void *fd)
{
	char area[16 * 1024];

	for (size_t i = 0; i < sizeof(area); i += 4096)
		((volatile char *)area)[i] = 1;
	return await_readable(fd);
}

static void *grow_and_shrink(void *unused)
{
	int count = scaled(100000), event = CHECK_SYS(eventfd(0, 0));
	long before = memory_in_use(), growth;
	kloom_task_t *tasks = start_many(count, touch_stack_and_wait, as_ptr(event));

	growth = memory_in_use() - before;
	CHECK_GT(growth, count * 16384L);
	CHECK_SYS(eventfd_write(event, 1));
	CHECK_EQ(join_all(tasks, count), count * POLLIN);
	AWAIT(memory_in_use() - before < growth / 10);
	return unused;
}

SCALE_TEST(waiters_on_one_eventfd_all_wake_and_give_their_memory_back)
{
	cgroup_enter();
	run(CONFIG(ONE_EXECUTOR), grow_and_shrink, NULL);
}

TEST_HARNESS_MAIN

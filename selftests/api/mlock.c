// SPDX-License-Identifier: GPL-2.0-only
/* Locking a task's stack in memory. */
/* quick: 6.1/1 6.12/2 debug/2 */
#include <sys/mman.h>

#include "lib/tasks.h"

#define SIZE ((size_t)64 << 10)

static size_t locked_size(void)
{
	return read_field("/proc/self/status", "VmLck:") * 1024;
}

/* The pages that are in memory and that reclaim may not take. */
static size_t held_size(void)
{
	return read_field("/proc/self/smaps_rollup", "Locked:") * 1024;
}

/* The caller's frames do not reach these pages. */
static char *stack_bottom(void)
{
	size_t size;
	void *low;

	CHECK_OK(kloom_stack_bounds(&low, &size));
	return low;
}

static void check_mlock(void)
{
	char *pages = stack_bottom();

	CHECK_SYS(mlock(pages, SIZE));
	CHECK_EQ(locked_size(), SIZE);
	CHECK_EQ(held_size(), SIZE);
	CHECK_SYS(munlock(pages, SIZE));
	CHECK_EQ(locked_size(), 0);
}

TASK_TEST(mlock_locks_a_stack, DEFAULT_CONFIG)
{
	check_mlock();
}

TASK_TEST(mlock_locks_the_stack_of_a_task_with_its_own_storage, .flags = KLOOM_OWN_TLS)
{
	check_mlock();
}

/* A page that has only been read is of another kind on the device, and is locked and freed too. */
TASK_TEST(mlock2_locks_each_page_as_it_is_touched, DEFAULT_CONFIG)
{
	volatile char *pages = stack_bottom();

	CHECK_EQ(pages[0], 0);
	CHECK_SYS(mlock2((void *)pages, 2 * SIZE, MLOCK_ONFAULT));
	CHECK_EQ(locked_size(), 2 * SIZE);
	CHECK_LT(held_size(), SIZE);
	for (size_t at = 0; at < 2 * SIZE; at += getpagesize())
		CHECK_EQ(pages[at], 0);
	memset((void *)pages, 1, SIZE);
	CHECK_GE(held_size(), SIZE);
}

TASK_TEST(mlock_fails_on_a_guard, DEFAULT_CONFIG)
{
	CHECK_EQ(mlock(stack_bottom() - 1, 2), -1);
	CHECK_EQ(errno, ENOMEM);
}

/* Linux refuses to drop pages that are locked. */
static void *check_own_stack_is_locked(void *unused)
{
	CHECK_EQ(madvise(stack_bottom(), SIZE, MADV_DONTNEED), -1);
	CHECK_EQ(errno, EINVAL);
	return unused;
}

TASK_TEST(mlockall_locks_present_and_future_stacks, ONE_EXECUTOR)
{
	if (mlockall(MCL_CURRENT | MCL_FUTURE | (on_threads() ? MCL_ONFAULT : 0)))
		skip("this user may not lock a whole process");
	check_own_stack_is_locked(NULL);
	join(spawn_with(ATTR(.stack_size = 2 * SIZE), check_own_stack_is_locked, NULL));
}

TEST_HARNESS_MAIN
